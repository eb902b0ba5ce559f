#pragma once

#include "pipeline/compare/comparison.h"
#include "pipeline/compare/lineup.h"
#include "ui/job.h"

namespace kvatlas {

class Replayer;
class Workspace;

/// The baseline and the layout that is set against it. With a workload, both are replayed on another thread when they
/// are asked for. All that it returns holds until changed() is emitted.
class ComparedPair : public QObject {
    Q_OBJECT

public:
    struct Sides {
        std::shared_ptr<const Result> before;
        std::shared_ptr<const Result> after;
    };

    /// The workspace's one.
    [[nodiscard]] static ComparedPair& of(Workspace& workspace);

    [[nodiscard]] Sides sides();
    /// Nothing without two sides. Throws InputError.
    [[nodiscard]] const std::optional<Comparison>& comparison();
    /// All that is pinned, the baseline first, and the present layout.
    [[nodiscard]] const std::vector<NamedLayout>& layouts();
    [[nodiscard]] const std::vector<std::string>& names();
    [[nodiscard]] const std::vector<LineupRow>& rows();
    /// The later side's place among them; 0 if there is none.
    [[nodiscard]] std::size_t picked();
    [[nodiscard]] bool isBusy() const { return m_job.isRunning(); }
    /// Why they are compared without the workload, as a sentence; else empty.
    [[nodiscard]] const QString& failure() const { return m_failure; }

signals:
    void changed();

private:
    explicit ComparedPair(Workspace& workspace);

    void start();

    Workspace& m_workspace;
    /// It is made first and so hears of an edit first: whoever answers changed() must not find its replay current.
    Replayer& m_replayer;
    Job m_job;
    std::optional<Sides> m_sides;
    std::optional<Comparison> m_comparison;
    std::vector<NamedLayout> m_layouts; ///< Empty until it is asked for, like the next two.
    std::vector<std::string> m_names;
    std::vector<LineupRow> m_rows;
    QString m_failure;
};

} // namespace kvatlas
