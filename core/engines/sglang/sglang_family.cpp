#include "engines/sglang/sglang_family.h"

#include "engines/sglang/flags/sglang_flags.h"
#include "engines/sglang/flags/sglang_launcher.h"
#include "engines/sglang/flags/sglang_settings.h"
#include "engines/sglang/log/sglang_log.h"
#include "engines/sglang/server/sglang_server.h"
#include "engines/sglang/sglang_engine.h"
#include "plan/family/change_steps.h"
#include "plan/family/releases.h"

#include <array>
#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

class SglangFamily final : public EngineFamily {
public:
    [[nodiscard]] std::string_view title() const override { return "SGLang"; }

    [[nodiscard]] std::span<const std::string_view> bareNames() const override {
        static constexpr std::array<std::string_view, 1> names = {"sglang"};
        return names;
    }

    [[nodiscard]] std::vector<Choice> choices() const override {
        std::vector<Choice> listed;
        for (const Version& version : listedVersions())
            listed.push_back({version.name, version.description});
        return withVerifiedCases(std::move(listed));
    }

    [[nodiscard]] std::unique_ptr<Engine> find(std::string_view name) const override {
        return std::make_unique<SglangEngine>(findVersion(name));
    }

    [[nodiscard]] std::vector<NamedChange> changes() const override {
        std::vector<NamedChange> named;
        for (const ChangeRow& row : changeRows()) {
            named.push_back({fmt::format("sglang-{}", row.since), changeName(row.identifier),
                             std::string(row.description), fmt::format("sglang/srt/{}", row.file)});
        }
        return named;
    }

    [[nodiscard]] bool models(Extra /*extra*/) const override { return false; }

    [[nodiscard]] const EngineFlags& flags() const override { return m_flags; }
    [[nodiscard]] const EngineSettings& settings() const override { return m_settings; }
    [[nodiscard]] const EngineLauncher& launcher() const override { return m_launcher; }
    [[nodiscard]] const EngineLog& log() const override { return m_log; }
    [[nodiscard]] const EngineServer& server() const override { return m_server; }

private:
    SglangFlags m_flags;
    SglangSettings m_settings;
    SglangLauncher m_launcher;
    SglangLog m_log;
    SglangServer m_server;
};

} // namespace

const EngineFamily& family() {
    static const SglangFamily sglang;
    return sglang;
}

} // namespace kvatlas::sglang
