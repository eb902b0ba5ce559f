#include "model/model_memo.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace kvatlas {

/// Passes the reader's questions on to an engine, and notes its answers.
class ModelMemo::Recorder final : public TargetEngine {
public:
    Recorder(const TargetEngine& engine, Answers& answers) : m_engine(engine), m_answers(answers) {}

    [[nodiscard]] EngineWords words() const override { return m_answers.words; }
    [[nodiscard]] Release release() const override { return m_answers.release.emplace(m_engine.release()); }
    [[nodiscard]] std::string_view familyTable() const override { return m_engine.familyTable(); }
    [[nodiscard]] bool isSince(Release first) const override {
        m_answers.release = m_engine.release();
        return m_engine.isSince(first);
    }
    [[nodiscard]] std::optional<bool> has(std::string_view change) const override {
        return m_answers.changes.emplace(change, m_engine.has(change)).first->second;
    }
    [[nodiscard]] ResolvedClass resolveClass(const ClassQuery& query) const override {
        return m_answers.classes.emplace_back(query, m_engine.resolveClass(query)).second;
    }

private:
    const TargetEngine& m_engine;
    Answers& m_answers;
};

bool ModelMemo::Answers::holdFor(const TargetEngine& engine) const {
    return words == engine.words() && (!release || release == engine.release()) &&
           std::ranges::all_of(changes, [&](const auto& asked) { return engine.has(asked.first) == asked.second; }) &&
           std::ranges::all_of(classes,
                               [&](const auto& asked) { return engine.resolveClass(asked.first) == asked.second; });
}

const ModelSpec& ModelMemo::read(const ModelConfig& config, const TargetEngine& engine, const ReadOptions& options) {
    for (const Reading& reading : m_readings) {
        // Each plan parses its overrides anew, so they are compared by value.
        ReadOptions known = reading.options;
        if (known.overrides && options.overrides && *known.overrides == *options.overrides)
            known.overrides = options.overrides;
        if (reading.config.values == config.values && known == options && reading.answers.holdFor(engine))
            return reading.model;
    }
    Answers answers{.words = engine.words()};
    ModelSpec model = readModel(config, Recorder(engine, answers), options);
    // The latest is the likeliest to be asked for again.
    return m_readings.emplace_front(Reading{config, options, std::move(answers), std::move(model)}).model;
}

const ModelConfig& ModelMemo::mistralConfig(const ModelConfig& config, MistralDefaults defaults) {
    for (const MistralReading& reading : m_mistralReadings) {
        if (reading.given.values == config.values && reading.defaults == defaults)
            return reading.config;
    }
    return m_mistralReadings.emplace_back(MistralReading{config, defaults, asMistralConfig(config, defaults)}).config;
}

} // namespace kvatlas
