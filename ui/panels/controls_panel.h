#pragma once

#include <QScrollArea>

namespace kvatlas {

class SettingBox;
class Workspace;

/// A box for each setting that people tune. The command holds the truth: these read it, and edit its words.
class ControlsPanel : public QScrollArea {
    Q_OBJECT

public:
    explicit ControlsPanel(Workspace& workspace);

protected:
    void showEvent(QShowEvent* event) override;

private:
    void showScenario();
    void makeBoxes(const std::string& release);
    void showDefaults();

    Workspace& m_workspace;
    std::optional<std::string> m_release; ///< The one whose controls are shown.
    std::vector<SettingBox*> m_boxes;
};

} // namespace kvatlas
