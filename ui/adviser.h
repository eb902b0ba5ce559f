#pragma once

#include "pipeline/advice/first_change.h"
#include "ui/job.h"

namespace kvatlas {

class Workspace;

/// The advice on a workspace's result. It is sought on another thread, while something shows it and once edits pause.
class Adviser : public QObject {
    Q_OBJECT

public:
    /// The workspace's one.
    [[nodiscard]] static Adviser& of(Workspace& workspace);

    /// Null until changed() is emitted for the present result.
    [[nodiscard]] const Advice* advice();
    /// The same, but by its replay if there is a workload.
    [[nodiscard]] const Advice* adviceForWorkload();
    /// That the advice for the workload is under way, or why it leaves the workload out; else empty.
    [[nodiscard]] const QString& workloadNote() const { return m_workloadNote; }
    /// The one thing to change. Until firstChangeFound(), this is the last result's.
    [[nodiscard]] const FirstChange& firstChange();
    [[nodiscard]] bool isFirstChangeCurrent() const;
    void setTargetRequests(std::optional<Count> requests);
    /// Pins the present result, and edits the command.
    void edit(const CommandEdit& edit);
    /// The same, and asks for the comparison to be shown.
    void apply(const CommandEdit& edit);

signals:
    void changed();
    void workloadNoteChanged();
    void firstChangeFound();
    void applied();
    /// The user asks to see every suggestion.
    void allWanted();

private:
    explicit Adviser(Workspace& workspace);

    void setWorkloadNote(const QString& note);

    Workspace& m_workspace;
    std::optional<Count> m_targetRequests;

    Job m_adviceJob;
    std::optional<Advice> m_advice;
    std::shared_ptr<const Result> m_adviceFor; ///< The advice may hold a newer plan of it.

    Job m_workloadJob;
    std::optional<Advice> m_workloadAdvice;
    QString m_workloadNote;
    bool m_workloadFailed = false;

    Job m_firstJob;
    FirstChange m_first;
    std::shared_ptr<const Result> m_firstFor;
};

} // namespace kvatlas
