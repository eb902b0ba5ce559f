#pragma once

#include "figure/scene/subject.h"
#include "figure/scene/theme.h"
#include "pipeline/result.h"
#include "source/workload/workload_settings.h"
#include "ui/pins.h"

#include <QObject>
#include <functional>
#include <memory>

class QTimer;

namespace kvatlas {

struct OpenedSource;
struct SourceHints;

/// What every part of a window shares: the scenario being edited, the last good result, the selection and the theme.
class Workspace : public QObject {
    Q_OBJECT

public:
    /// Enough to come back to.
    struct State {
        Scenario scenario;
        Observation observation;
        bool isFromModel = false;
        QString flags;
        std::shared_ptr<const Result> result;
        Subject selection;
        std::optional<WorkloadSettings> workload;
        Count proposalNumber = 0;
    };

    /// `environment` is what a model opened from disk starts with.
    explicit Workspace(Environment environment);

    [[nodiscard]] const Environment& environment() const { return m_environment; }
    /// As the user set it, with what they left open still open.
    [[nodiscard]] const std::optional<Scenario>& scenario() const { return m_scenario; }
    /// As the source gave it. No edit changes it.
    [[nodiscard]] const Observation& observation() const { return m_observation; }
    [[nodiscard]] const std::shared_ptr<const Result>& result() const { return m_result; }
    [[nodiscard]] const Pins& pins() const { return m_pins; }
    /// The baseline among them; null if nothing is pinned.
    [[nodiscard]] const std::shared_ptr<const Result>& pinned() const { return m_pins.baseline(); }
    /// For a chart of the present result: the sides that Compare shows, named, if they are other layouts of its model.
    [[nodiscard]] std::vector<NamedLayout> pinsOfThisModel() const;
    /// Why the last open or edit gave no result; empty if it gave one.
    [[nodiscard]] const QString& error() const { return m_error; }
    /// Set if that error is in the proposal's text.
    [[nodiscard]] const std::optional<ProposalError>& mistake() const { return m_mistake; }
    /// It stays the same while a proposal is edited, and changes with another copy or source.
    [[nodiscard]] Count proposalNumber() const { return m_proposalNumber; }
    /// What the last change, if it was to an engine of another family, did with the flags; else empty.
    [[nodiscard]] QString carryOverText() const { return m_switch ? m_switch->text : QString(); }
    /// Whether the result no longer answers what the controls say.
    [[nodiscard]] bool isStale() const { return m_isStale; }
    [[nodiscard]] const QString& flags() const { return m_flags; }
    [[nodiscard]] const Subject& selection() const { return m_selection; }
    /// What is replayed on the result. It outlasts edits and other sources, but samples and saved files bring their
    /// own.
    [[nodiscard]] const std::optional<WorkloadSettings>& workload() const { return m_workload; }
    /// The source that was last opened. For a saved file it is that file, not the model that it names.
    [[nodiscard]] const std::string& openedFrom() const { return m_openedFrom; }
    [[nodiscard]] bool isFromSavedFile() const { return m_isFromSavedFile; }
    [[nodiscard]] bool isFromProposalFile() const { return m_isFromProposalFile; }
    /// Only while there is a result that is not stale.
    [[nodiscard]] State state() const {
        return {*m_scenario, m_observation, m_isFromModel, m_flags,
                m_result,    m_selection,   m_workload,    m_proposalNumber};
    }
    [[nodiscard]] Theme theme() const { return m_theme; }

    /// The last result that a device measured, until it is saved or the user lets it go; else null.
    [[nodiscard]] const std::shared_ptr<const Result>& unsavedMeasurement() const { return m_unsaved; }
    /// Asked, with what would be lost, before anything drops a measurement. Unless it returns true, nothing changes.
    void setDropQuestion(std::function<bool(const QString&)> ask) { m_ask = std::move(ask); }
    /// Asked before another source takes this one's place. The same goes for its answer.
    void setLeaveQuestion(std::function<bool()> ask) { m_mayLeave = std::move(ask); }
    void noteSaved(const std::shared_ptr<const Result>& result);

    // None of these throws for bad input: it becomes error(), and the last good result stays.
    /// A model opened in place of another keeps its flags and pickers. Samples and saved files bring their own.
    void open(const std::string& source);
    /// The program's arguments: a source, serve flags and options.
    void openArguments(const std::vector<std::string>& words);
    /// As open(), but a file that is slow to come does not hold up the window. A trace becomes the workload.
    void openInBackground(const std::string& source);
    /// The same for pasted text: a command, a log, a config, or a model's name with flags.
    void openText(const QString& text);
    /// The same for the words of a command that names its own variables.
    void openCommand(const std::vector<std::string>& words);
    void setFlags(const QString& text);
    /// Another scenario for the same source, with the flags field rewritten to match.
    void setScenario(Scenario scenario);
    /// Puts a proposal in place of the engine's steps. With a `number`, it is one that was edited before.
    void beginProposal(Proposal proposal, std::optional<Count> number = std::nullopt);
    /// Another text for it, or none for the engine's steps.
    void setProposal(std::optional<Proposal> proposal);
    /// Once it is saved, commands name its file. What was measured stays.
    void renameProposal(const std::string& name);
    /// Flags are carried over to an engine of another family. Going straight back restores them all.
    void setEngine(const std::string& name);
    void setAccelerator(const std::string& name);
    /// As --device-gib takes it; empty for the listed size.
    void setDeviceGib(const QString& text);
    /// Ties a typed budget to the settings as they are now, so that it turns into an estimate once they change.
    void anchorTypedBudget();
    void setRank(std::optional<Count> rank);
    void setWorkload(std::optional<WorkloadSettings> workload);
    /// Makes it the workload, which is read when it is replayed.
    void openTrace(const std::string& path);
    void dismissError();
    void dismissCarryOver();

    /// Puts what a device showed for the present scenario in place of its prediction.
    void showAllocation(Result result);
    void restore(const State& state);
    /// Pins the present result, as the baseline.
    void pin();
    /// The same for one from elsewhere.
    void pinResult(const std::shared_ptr<const Result>& result);
    /// All of them.
    void unpin();
    void editPins(const std::function<void(Pins&)>& edit);
    void select(const Subject& subject);
    /// Selects it, and asks the views to go there.
    void activate(const Subject& subject);
    void setTheme(Theme theme);

signals:
    void opened();
    void stillReading();
    void scenarioChanged();
    void resultChanged();
    void workloadChanged();
    /// A trace was opened, or a source that brings a workload.
    void workloadOpened();
    void pinnedChanged();
    /// A saved table of layouts was opened.
    void lineupOpened();
    void errorChanged();
    void carryOverChanged();
    void selectionChanged();
    void activated();
    void themeChanged();

private:
    using Reading = std::function<OpenedSource(const SourceHints&)>;

    struct EngineSwitch {
        Scenario former;
        QString text;
    };

    void attempt(const std::function<void()>& action);
    /// Reads on another thread, and loads on this one unless something else is opened first.
    void await(const Reading& read, void (Workspace::*then)(OpenedSource));
    void loadFile(OpenedSource opening);
    void loadKeepingFlags(OpenedSource opening);
    void load(OpenedSource opening);
    void applyPicker(const std::function<void(Scenario&)>& change);
    [[nodiscard]] bool mayLeaveResult();
    void recompute();
    void showOpenedScenario();
    void show(Result result);

    Environment m_environment;
    QTimer* m_reading;
    Reading m_awaitsModel; ///< A command or a log whose model is not to be had. The next one opened stands in.
    std::string m_openedFrom;
    std::optional<Scenario> m_scenario;
    Observation m_observation;
    bool m_isFromModel = false;
    bool m_isFromSavedFile = false;
    bool m_isFromProposalFile = false;
    Count m_proposalNumber = 0;
    Count m_lastProposalNumber = 0;
    QString m_flags;
    std::shared_ptr<const Result> m_result;
    Pins m_pins;
    std::shared_ptr<const Result> m_unsaved;
    std::function<bool(const QString&)> m_ask;
    std::function<bool()> m_mayLeave;
    QString m_error;
    std::optional<ProposalError> m_mistake;
    std::optional<EngineSwitch> m_switch;
    bool m_isStale = false;
    Subject m_selection;
    std::optional<WorkloadSettings> m_workload;
    Theme m_theme;
};

} // namespace kvatlas
