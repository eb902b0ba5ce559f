#pragma once

#include "plan/family/engine_settings.h"

#include <QComboBox>

namespace kvatlas {

class Workspace;

/// The controls of one release, with our own among them.
[[nodiscard]] std::vector<Control> controlsOf(const std::string& release);
/// The values that those have in a plan. It leaves out any that is not known.
[[nodiscard]] ResolvedSettings settingsInEffect(const Scenario& scenario, const PlanReport& plan);

/// One control. While the command leaves it out, it shows the engine's choice in grey.
class SettingBox : public QComboBox {
public:
    SettingBox(Workspace& workspace, Control control);

    void showGiven();
    void showInEffect(const ResolvedSettings& values);
    void showPopup() override;

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    void apply(const std::vector<std::string>& words);
    void applyValue(const QString& value);
    void showDefault(const ResolvedSettings& values);

    Workspace& m_workspace;
    Control m_control;
    bool m_isGiven = false;
    bool m_isTyping = false;
};

} // namespace kvatlas
