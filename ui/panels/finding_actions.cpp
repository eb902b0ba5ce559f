#include "ui/panels/finding_actions.h"

#include "ui/export/exporter.h"
#include "ui/timeline/replayer.h"
#include "ui/widgets/icons.h"
#include "ui/widgets/painting.h"
#include "ui/workspace.h"

#include <QApplication>
#include <QClipboard>
#include <QMenu>

namespace kvatlas {

std::shared_ptr<const Result> reviewedResult(Workspace& workspace) {
    const Replayer& replayer = Replayer::of(workspace);
    return workspace.workload() && replayer.isCurrent() && replayer.shown() ? replayer.shown() : workspace.result();
}

void addFindingActions(QMenu& menu, QWidget& from, const std::shared_ptr<const Result>& result,
                       const std::string& rule) {
    const auto finding = std::ranges::find(result->review.findings, rule, &Finding::rule);
    if (finding == result->review.findings.end())
        return;
    const QString text = toQt(finding->title + ". " + finding->message + " " + finding->advice).trimmed();
    menu.addAction(icon("ios_share"), "Export this finding…", &from,
                   [&from, result, rule] { exportFinding(&from, result, rule); });
    menu.addAction("Copy the finding", &from, [text] { QApplication::clipboard()->setText(text); });
}

} // namespace kvatlas
