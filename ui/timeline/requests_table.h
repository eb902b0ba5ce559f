#pragma once

#include <QTableView>

namespace kvatlas {

class Replayer;
class RequestsModel;
class Workspace;

/// The requests of the replay. A row is worked out only when it is shown, so there may be millions.
class RequestsTable : public QTableView {
    Q_OBJECT

public:
    explicit RequestsTable(Workspace& workspace);

    /// Keeps those whose number is the text, or whose place in the workload or whose causes hold it.
    void setFilter(const QString& text);
    /// As they are sorted and filtered, parted by tabs, under their titles.
    [[nodiscard]] QString text();

protected:
    void showEvent(QShowEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

private:
    void refresh();
    void follow();

    Workspace& m_workspace;
    Replayer& m_replayer;
    RequestsModel* m_model;
    bool m_isCurrent = false;
    bool m_isFollowing = false; ///< The row is changing because the selection did, not the reverse.
};

} // namespace kvatlas
