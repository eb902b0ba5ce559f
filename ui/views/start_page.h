#pragma once

#include <QScrollArea>

class QGridLayout;
class QVBoxLayout;

namespace kvatlas {

class Preferences;
class Workspace;

/// The ways to open something and what was recently open, beside the samples under the questions that they answer.
class StartPage : public QScrollArea {
    Q_OBJECT

public:
    StartPage(Workspace& workspace, Preferences& preferences);

signals:
    void fileWanted();
    void folderWanted();

protected:
    void showEvent(QShowEvent* event) override;

private:
    [[nodiscard]] QWidget* makeDropTarget();
    void listRecent();
    void listSamples(bool showsAll);

    Workspace& m_workspace;
    Preferences& m_preferences;
    QVBoxLayout* m_recent;
    QGridLayout* m_cards;
};

} // namespace kvatlas
