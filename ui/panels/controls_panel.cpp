#include "ui/panels/controls_panel.h"

#include "ui/command/setting_box.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"
#include "ui/workspace.h"

#include <QFormLayout>
#include <QLabel>

namespace kvatlas {
namespace {

const char* headingOf(Control::Section section) {
    switch (section) {
    case Control::Section::Parallelism:
        return "Parallelism";
    case Control::Section::Requests:
        return "Requests";
    case Control::Section::Memory:
        return "Memory";
    case Control::Section::Layout:
        break;
    }
    return "Layout";
}

} // namespace

ControlsPanel::ControlsPanel(Workspace& workspace) : m_workspace(workspace) {
    setObjectName("controls");
    setAccessibleName("Controls");
    setFrameShape(NoFrame);
    setWidgetResizable(true);
    showScenario();
    connect(&workspace, &Workspace::scenarioChanged, this, &ControlsPanel::showScenario);
    connect(&workspace, &Workspace::resultChanged, this, &ControlsPanel::showDefaults);
}

void ControlsPanel::showEvent(QShowEvent* /*event*/) {
    showDefaults();
}

void ControlsPanel::showScenario() {
    const std::optional<Scenario>& scenario = m_workspace.scenario();
    if (const std::string release = scenario ? scenario->engine : Scenario().engine; m_release != release)
        makeBoxes(m_release.emplace(release));
    if (!scenario)
        return;
    for (SettingBox* box : m_boxes)
        box->showGiven();
}

void ControlsPanel::makeBoxes(const std::string& release) {
    auto* content = new QWidget;
    content->setObjectName("page");
    auto* form = new QFormLayout(content);
    form->setContentsMargins(12, 0, 12, 12);
    form->setVerticalSpacing(4);
    m_boxes.clear();
    std::optional<Control::Section> section;
    for (const Control& control : controlsOf(release)) {
        if (std::exchange(section, control.section) != control.section)
            form->addRow(plainLabel(headingOf(control.section), "heading"));
        form->addRow(toQt(control.title), m_boxes.emplace_back(new SettingBox(m_workspace, control)));
    }
    setWidget(content);
}

void ControlsPanel::showDefaults() {
    // This resolves the engine's config once more, which a keystroke should not pay for unseen.
    if (!isVisible() || !m_workspace.result())
        return;
    const Result& result = *m_workspace.result();
    const ResolvedSettings values = canReplan(result) && !m_workspace.isStale()
                                        ? settingsInEffect(result.scenario, result.plan)
                                        : ResolvedSettings();
    for (SettingBox* box : m_boxes)
        box->showInEffect(values);
}

} // namespace kvatlas
