#pragma once

#include "plan/family/flag_values.h"
#include "plan/scenario.h"

#include <span>
#include <variant>

// What several engines can be told, in the words of none.
namespace kvatlas {

struct PlanReport;

enum class CommonSetting {
    Split,
    PipelineStages,
    ContextParallel,
    Nodes,
    LayerPartition,
    MaxLength,
    AllowsLongerLength,
    ModelDtype,
    CacheDtype,
    StateDtype,
    Quantization,
    ConfigOverrides,
    Revision,
    RemoteCode,
    LanguageModelOnly,
    OffloadedWeights,
    Budget,
    BlockSize,
    MaxRunning,    ///< On one replica.
    BatchedTokens, ///< The same. 0 if prompts are not chunked.
    PrefixCaching,
    Eager,
    WindowsKeepAll,
    Speculation,
    // These serve one end in every engine, but a value does not mean the same.
    MemoryShare,
    PoolSize,
    Backend,
};

constexpr Names<27> namesOf(CommonSetting /*tag*/) {
    return {"parallelism",
            "pipeline stages",
            "context parallelism",
            "nodes",
            "layers of each stage",
            "longest request",
            "length beyond the config's",
            "dtype",
            "cache dtype",
            "state dtype",
            "quantization",
            "config overrides",
            "revision",
            "remote code",
            "language model only",
            "offloaded weights",
            "budget",
            "block size",
            "running requests",
            "batched tokens",
            "prefix caching",
            "no CUDA graphs",
            "windows keep every token",
            "speculation",
            "share of the card",
            "pool size",
            "attention backend"};
}

[[nodiscard]] constexpr bool meansTheSame(CommonSetting setting) {
    return setting < CommonSetting::MemoryShare;
}

/// How the cards of one pipeline stage are used.
struct CommonSplit {
    Count tensor = 1;            ///< The ranks that split one request's heads.
    Count replicas = 1;          ///< Whole copies of the model.
    Count attentionReplicas = 1; ///< Copies of the attention layers that share one copy of the experts.
    bool isExpertParallel = false;

    friend bool operator==(const CommonSplit&, const CommonSplit&) = default;
};

/// A chain of draft tokens.
struct CommonDraft {
    enum class Method { Mtp, Eagle, Eagle3, DraftModel, Ngram };

    Method method = Method::Mtp;
    std::string model;
    Count tokens = 0;

    friend bool operator==(const CommonDraft&, const CommonDraft&) = default;
};

using SettingValue = std::variant<bool, Count, std::string, CommonSplit, CommonDraft>;

/// One of the flags or variables that say a setting.
struct SettingName {
    CommonSetting setting;
    std::string_view name;
    int part = 0; ///< Of a setting with several names: those of two engines with the same part answer to each other.
};

struct ReadSetting {
    SettingValue value;
    std::string_view unsaid; ///< A flag of the setting that the value does not do justice to; empty if there is none.
};

/// A setting that people tune, as a box in the window.
struct Control {
    enum class Section { Parallelism, Requests, Memory, Layout };

    struct Preset {
        std::string caption;
        std::vector<std::string> words; ///< Flags, or one `NAME=value`.
    };

    Section section = Section::Parallelism;
    std::string title;
    std::vector<std::string> names;  ///< The flags that it replaces, or a variable. It is known by the first.
    std::vector<std::string> values; ///< Offered for the first name, which takes any other too.
    std::vector<Preset> presets;     ///< In place of those, for a setting that is no single value.
};

/// The value in effect, by a control's name.
using ResolvedSettings = std::map<std::string, std::string>;

/// A flag or a variable, to complete what is being typed.
struct KnownFlag {
    std::string name;
    bool takesValue = true;
    std::vector<std::string> choices;
    std::string standsFor; ///< Of a short name.
};

/// Between an engine's flags and the common settings. What is here copies a flag's value as it stands.
class EngineSettings {
public:
    virtual ~EngineSettings() = default;

    /// Of a setting's names, the first is the one to write.
    [[nodiscard]] virtual std::span<const SettingName> names() const = 0;
    /// Of a setting that the scenario gives; `flags` are its own. Nothing if it cannot be said in common terms. Throws
    /// InputError.
    [[nodiscard]] virtual std::optional<ReadSetting> read(CommonSetting setting, FlagValues& flags,
                                                          const Scenario& scenario) const;
    /// Flags, or one `NAME=value`. None for the engine's default, and nothing if it has no way to say it.
    [[nodiscard]] virtual std::optional<std::vector<std::string>>
    write(CommonSetting setting, const SettingValue& value, const CommonSplit& split) const;

    /// In the order of their sections. A release may lack some.
    [[nodiscard]] virtual std::vector<Control> controls() const = 0;
    /// What the engine settles on, whether or not a flag says so. `plan` is the scenario's. Throws InputError.
    [[nodiscard]] virtual ResolvedSettings resolved(const Scenario& scenario, const PlanReport& plan) const = 0;
    /// Every flag of that release, and the variables that its plans read. Throws InputError.
    [[nodiscard]] virtual std::vector<KnownFlag> knownFlags(std::string_view release) const = 0;

    /// Null if no setting has this flag or variable.
    [[nodiscard]] const SettingName* find(std::string_view name) const;
    /// Empty if the engine lacks the setting.
    [[nodiscard]] std::string_view nameFor(CommonSetting setting, int part = 0) const;

protected:
    /// The kinds of speculation that need no second model.
    [[nodiscard]] Control speculationControl() const;
    /// Those that every plan reports.
    [[nodiscard]] ResolvedSettings resolvedBy(const PlanReport& plan) const;
};

} // namespace kvatlas
