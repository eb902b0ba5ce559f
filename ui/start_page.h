#pragma once

#include <QScrollArea>

class QGridLayout;

namespace kvatlas {

class Workspace;

/// A drop target over a card for each sample.
class StartPage : public QScrollArea {
    Q_OBJECT

public:
    explicit StartPage(Workspace& workspace, QWidget* parent = nullptr);

signals:
    void fileWanted();
    void folderWanted();

protected:
    void showEvent(QShowEvent* event) override;

private:
    Workspace& m_workspace;
    QGridLayout* m_cards;
};

} // namespace kvatlas
