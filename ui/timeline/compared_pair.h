#pragma once

#include "pipeline/result.h"
#include "ui/job.h"

namespace kvatlas {

class Workspace;

/// The pinned result and the present one. With a workload, both are replayed on another thread when they are asked for.
class ComparedPair : public QObject {
    Q_OBJECT

public:
    struct Sides {
        std::shared_ptr<const Result> before;
        std::shared_ptr<const Result> after;
    };

    /// The workspace's one.
    [[nodiscard]] static ComparedPair& of(Workspace& workspace);

    /// As the workspace has them, until changed() is emitted.
    [[nodiscard]] Sides sides();
    [[nodiscard]] bool isBusy() const { return m_job.isRunning(); }
    /// Why they are compared without the workload, as a sentence; else empty.
    [[nodiscard]] const QString& failure() const { return m_failure; }

signals:
    void changed();

private:
    explicit ComparedPair(Workspace& workspace);

    void start();

    Workspace& m_workspace;
    Job m_job;
    std::optional<Sides> m_sides;
    QString m_failure;
};

} // namespace kvatlas
