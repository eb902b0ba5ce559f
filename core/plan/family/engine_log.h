#pragma once

#include "plan/scenario.h"
#include "plan/startup_log.h"

#include <span>

namespace kvatlas {

/// What a line tells of how far a start has got, by which one start is told from the next.
enum class LineRole {
    Version,   ///< A start begins with this and the next two, in this order. Any may be missing.
    Arguments, ///< Printed once for each start.
    Config,
    Setting,
    Sign, ///< Of the platform, or of progress. It may come often, and the first few tell all.
    Memory,
    Ready,
    LackOfMemory, ///< The engine's own refusal.
    Error,
    Crash,
    Fatal, ///< The engine has died, perhaps long after its start.
};

struct LineForm {
    LineRole role = LineRole::Setting;
    std::string_view text; ///< As for scan::matchForm. It opens with at least four bytes that are no `{}`.
    /// People paste it alone, wrapped and quoted, so it is also read across lines. Its values then have no spaces.
    bool mayWrap = false;
};

/// A line of a known form, freed of colours and of what Docker, Kubernetes and Ray add.
struct MatchedLine {
    std::size_t form = 0; ///< Its place in EngineLog::forms.
    Count number = 0;
    std::string prefix; ///< All before the message: the process, the time, the file.
    std::vector<std::string> values;
};

struct LoggedLaunch {
    Scenario scenario;       ///< With its engine and the flags that touch the cache, and without a model.
    std::string model;       ///< Empty if the log names none.
    std::string accelerator; ///< The usual card of its platform; empty for the engine's usual one.
    /// Names the flags to leave out if the draft is not found. Empty if a plan can do without its config.
    std::string draftFlagPrefix;
    bool statesFlags = false;
    bool statesEngine = false;
    std::string foreignPlatform; ///< As in StartupLog, like the next.
    std::string ownCacheFormat;
    std::vector<LoggedChoice> guesses; ///< These two join those of `choicesIn`.
    std::vector<std::string> releases;
};

struct LoggedMemory {
    StartupLog log; ///< Each rank's memory, the budgets, the cache's figures and how the start ended.
    std::vector<Note> notes;
};

/// What an engine prints as it starts. The methods that read lines take those of one start, and throw InputError.
class EngineLog {
public:
    virtual ~EngineLog() = default;

    /// The first that matches counts.
    [[nodiscard]] virtual std::vector<LineForm> forms() const = 0;
    /// Such a line holds a user's text, which may quote a log.
    [[nodiscard]] virtual bool printsRequest(std::string_view line) const = 0;
    /// Whether the first errors after the start are kept for `memoryIn`, as well as those that follow a Fatal line.
    [[nodiscard]] virtual bool readsLaterErrors() const { return false; }
    /// Whether this is the prefix of a further process that announces the same start again.
    [[nodiscard]] virtual bool echoesStart(std::string_view prefix) const = 0;

    /// `namedEngine`, if it is not empty, stands in for a release that the log does not tell.
    [[nodiscard]] virtual LoggedLaunch launchIn(std::span<const MatchedLine> lines,
                                                const std::string& namedEngine) const = 0;
    [[nodiscard]] virtual LoggedMemory memoryIn(std::span<const MatchedLine> lines, const Scenario& scenario) const = 0;
    [[nodiscard]] virtual LoggedChoices choicesIn(std::span<const MatchedLine> lines,
                                                  const Scenario& scenario) const = 0;
};

} // namespace kvatlas
