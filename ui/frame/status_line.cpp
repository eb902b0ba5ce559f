#include "ui/frame/status_line.h"

#include "base/text.h"
#include "pipeline/verdict/causes.h"
#include "ui/panels/finding_actions.h"
#include "ui/widgets/icons.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"
#include "ui/workspace.h"

#include <QAction>
#include <QLabel>
#include <QTimer>
#include <QToolButton>

namespace kvatlas {

StatusLine::StatusLine()
    : m_findings(iconButton("", "", "findingCount")), m_notice(elidedLabel("notice")), m_noticeTime(new QTimer(this)) {
    setSizeGripEnabled(false);
    m_findings->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    m_findings->setToolTip("List the findings. F8 goes to the next");
    m_findings->setIconSize({18, 14});
    // Permanent widgets, since pointing at any menu entry would hide the other kind.
    addPermanentWidget(m_findings);
    addPermanentWidget(m_notice, 1);
    m_noticeTime->setSingleShot(true);
    connect(m_noticeTime, &QTimer::timeout, m_notice, &QLabel::clear);
    connect(m_findings, &QToolButton::clicked, this, &StatusLine::findingsWanted);
}

void StatusLine::showFindings(Workspace* workspace) {
    const std::shared_ptr<const Result> result = workspace != nullptr ? reviewedResult(*workspace) : nullptr;
    m_findings->setVisible(result != nullptr);
    if (!result || std::exchange(m_counted, result) == result)
        return;
    const std::vector<RootCause> causes = causesIn(*result);
    QStringList counts;
    const char* worst = nullptr;
    for (const auto& [severity, word, iconName] :
         {std::tuple(Severity::Error, "error", "error"), std::tuple(Severity::Warning, "warning", "warning"),
          std::tuple(Severity::Info, "note", "info")}) {
        const auto count =
            std::ranges::count(causes, severity, [](const RootCause& cause) { return cause.finding.severity; });
        if (count == 0)
            continue;
        counts += toQt(counted(static_cast<Count>(count), word));
        worst = worst != nullptr ? worst : iconName;
    }
    const QString text = counts.empty() ? "No findings" : counts.join(", ");
    if (text == m_findings->text())
        return;
    const bool isWrong = text.contains("error");
    m_findings->setText(text);
    m_findings->setIcon(
        icon(worst != nullptr ? worst : "check_circle", isWrong ? QPalette::BrightText : QPalette::PlaceholderText));
    setStyleFlag(*m_findings, "wrong", isWrong);
}

void StatusLine::showNotice(const QString& message) {
    m_notice->setText(clippedText(message));
    m_noticeTime->start(8000);
}

void StatusLine::addSwitch(QAction* action) {
    QToolButton* button = iconButton("", "", qPrintable(action->objectName()));
    button->setDefaultAction(action);
    button->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    button->setIconSize({18, 14});
    connect(action, &QAction::enabledChanged, button, &QWidget::setVisible);
    addPermanentWidget(button);
}

} // namespace kvatlas
