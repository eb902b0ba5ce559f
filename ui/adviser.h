#pragma once

#include "pipeline/advice/advice.h"

#include <QObject>

class QTimer;

namespace kvatlas {

class Workspace;

/// The advice on a workspace's result. It is sought only while something shows it, and only once the edits pause.
class Adviser : public QObject {
    Q_OBJECT

public:
    /// The workspace's one.
    [[nodiscard]] static Adviser& of(Workspace& workspace);

    /// Null until changed() is emitted for the present result.
    [[nodiscard]] const Advice* advice();
    void setTargetRequests(std::optional<Count> requests);
    /// Pins the present result, and edits the command.
    void apply(const CommandEdit& edit);

signals:
    void changed();
    void applied();

private:
    explicit Adviser(Workspace& workspace);

    Workspace& m_workspace;
    QTimer* m_pause;
    std::optional<Count> m_targetRequests;
    std::optional<Advice> m_advice;
};

} // namespace kvatlas
