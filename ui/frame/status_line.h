#pragma once

#include <QStatusBar>
#include <memory>

class QLabel;
class QTimer;
class QToolButton;

namespace kvatlas {

class Workspace;
struct Result;

/// How many findings there are, the last notice, and a switch for each pane.
class StatusLine : public QStatusBar {
    Q_OBJECT

public:
    StatusLine();

    /// Null for none.
    void showFindings(Workspace* workspace);
    /// For a few seconds.
    void showNotice(const QString& message);
    void addSwitch(QAction* action);

signals:
    void findingsWanted();

private:
    QToolButton* m_findings;
    std::shared_ptr<const Result> m_counted;
    QLabel* m_notice;
    QTimer* m_noticeTime;
};

} // namespace kvatlas
