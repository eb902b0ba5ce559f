#pragma once

#include "plan/choice.h"
#include "plan/engine.h"
#include "plan/family/engine_flags.h"
#include "plan/family/engine_launcher.h"
#include "plan/family/engine_log.h"

#include <memory>

namespace kvatlas {

class EngineServer;
class EngineSettings;

/// What kvatlas does for some engines only.
enum class Extra { OwnStrategy, Transfers, Recordings };

/// A row of an engine's changes.def.
struct NamedChange {
    std::string engine; ///< The first release that has it: "vllm-0.26.0".
    std::string name;   ///< As ChangeEffect::rule.
    std::string description;
    std::string file; ///< In that release's package.
};

/// All the releases of one engine and of its plugins. It reads what comes before a release is known: a command, an
/// image, a log, a server. It has no state.
class EngineFamily {
public:
    virtual ~EngineFamily() = default;

    /// "vLLM"
    [[nodiscard]] virtual std::string_view title() const = 0;
    /// The names for --engine of its newest releases: "vllm", then its plugins'. Any other is one of these, a dash and
    /// a version.
    [[nodiscard]] virtual std::span<const std::string_view> bareNames() const = 0;
    /// Exact releases, the default first.
    [[nodiscard]] virtual std::vector<Choice> choices() const = 0;
    /// By exact or bare name. Throws InputError.
    [[nodiscard]] virtual std::unique_ptr<Engine> find(std::string_view name) const = 0;
    /// The oldest first.
    [[nodiscard]] virtual std::vector<NamedChange> changes() const = 0;

    [[nodiscard]] virtual bool models(Extra extra) const = 0;

    [[nodiscard]] virtual const EngineFlags& flags() const = 0;
    [[nodiscard]] virtual const EngineSettings& settings() const = 0;
    [[nodiscard]] virtual const EngineLauncher& launcher() const = 0;
    [[nodiscard]] virtual const EngineLog& log() const = 0;
    [[nodiscard]] virtual const EngineServer& server() const = 0;
};

} // namespace kvatlas
