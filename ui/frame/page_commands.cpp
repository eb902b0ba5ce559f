#include "figure/map/go_to.h"
#include "pipeline/replay/replay_wording.h"
#include "pipeline/verdict/causes.h"
#include "ui/editor/editor_pane.h"
#include "ui/export/exporter.h"
#include "ui/frame/dock_area.h"
#include "ui/frame/source_page.h"
#include "ui/panels/allocation_bar.h"
#include "ui/panels/inspector.h"
#include "ui/panels/table_panel.h"
#include "ui/timeline/replayer.h"
#include "ui/timeline/timeline_view.h"
#include "ui/views/compare_view.h"
#include "ui/views/compared_pair.h"
#include "ui/views/map_view.h"
#include "ui/views/transfer_view.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"

#include <QApplication>
#include <QClipboard>
#include <QFileDialog>
#include <QLineEdit>
#include <QRegularExpression>
#include <QStackedWidget>

namespace kvatlas {

bool SourcePage::askToDrop(const QString& loss, const std::shared_ptr<const Result>& result) {
    const LossQuestion question{"Drop the measurement?", loss + "\n\nSave the result to keep it.", "Save…", "Drop it"};
    const LossQuestion::Answer answer = question.ask(*this);
    if (answer == LossQuestion::Answer::Safe)
        chooseFileFor(result, result, Format::Json);
    return answer == LossQuestion::Answer::Losing;
}

bool SourcePage::hasUnsavedWork() const {
    return m_workspace.unsavedMeasurement() != nullptr || m_editor->hasUnsavedWork();
}

bool SourcePage::mayClose() {
    const auto unsaved = m_workspace.unsavedMeasurement();
    return (!unsaved || askToDrop("What the device measured has not been saved.", unsaved)) &&
           m_editor->mayDropDrafts();
}

void SourcePage::chooseSource(bool isFolder) {
    const QString last = m_preferences["recent"].toStringList().filter(QRegularExpression("^/")).value(0);
    auto* dialog = new QFileDialog(
        this, isFolder ? "Open a model folder" : "Open a config, a command, a log, a capture or a saved result",
        last.isEmpty() ? QString() : QFileInfo(last).path());
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setFileMode(isFolder ? QFileDialog::Directory : QFileDialog::ExistingFile);
    connect(dialog, &QFileDialog::fileSelected, this,
            [this](const QString& name) { m_workspace.openInBackground(name.toStdString()); });
    dialog->open();
}

void SourcePage::chooseExport(Format format) {
    // What is exported is what is on show: a comparison, a transfer or a replay, if that view is.
    std::optional<Reported> reported = m_workspace.result();
    if (auto* transfer = qobject_cast<TransferView*>(&view())) {
        reported = transfer->shown();
    } else if (auto* compared = qobject_cast<CompareView*>(&view())) {
        if (std::optional<Comparison> comparison = compared->reported())
            reported = ComparedPair::of(m_workspace).isBusy() ? std::nullopt : std::optional<Reported>(*comparison);
    } else if (&view() == m_timeline && m_workspace.workload() && !m_timeline->showsServer()) {
        const Replayer& replayer = Replayer::of(m_workspace);
        if (replayer.isBusy())
            reported.reset();
        else if (replayer.isCurrent())
            reported = replayer.shown();
    }
    if (reported)
        chooseFileFor(*reported, m_workspace.result(), format);
    else
        showNotice("The workload is still being replayed. Export once that is done.");
}

void SourcePage::chooseFileFor(const Reported& reported, const std::shared_ptr<const Result>& result, Format format) {
    ExportRequest request{.reported = reported, .format = format, .savedFiles = m_savedFiles};
    // A comparison holds its two sides, and the present layout need not be one of them.
    const auto* comparison = std::get_if<Comparison>(&reported);
    const bool isPair = comparison != nullptr && comparison->lineup.empty();
    request.onSaved = [this, before = comparison != nullptr ? m_workspace.pinned() : nullptr,
                       after = isPair ? m_workspace.pins().against(result) : result](const QString& name) {
        m_preferences.noteUse("recent", name);
        m_workspace.noteSaved(before);
        m_workspace.noteSaved(after);
    };
    if (format == Format::Json) {
        Exporter::of(*this).chooseFile(*this, std::move(request));
        return;
    }
    request.view = std::make_shared<const Scene>(view().exported());
    request.viewTheme = m_workspace.theme();
    request.isViewWanted = format == Format::Png;
    Exporter::of(*this).offer(std::move(request));
}

void SourcePage::copyFrom(const QWidget* part) {
    QClipboard* clipboard = QApplication::clipboard();
    if (m_tables->isAncestorOf(part)) {
        clipboard->setText(m_tables->tableText());
        showNotice("Copied the table.");
    } else if (m_inspector->isAncestorOf(part)) {
        clipboard->setText(m_inspector->plainFacts());
        showNotice("Copied the inspector's figures.");
    } else {
        clipboard->setImage(view().picture());
        showNotice("Copied the figure.");
    }
}

void SourcePage::copyCommand() {
    const Replayer& replayer = Replayer::of(m_workspace);
    const bool isReplay = &view() == m_timeline && replayer.isCurrent();
    QApplication::clipboard()->setText(
        toQt(isReplay ? replayCommand(*replayer.shown()) : commandLine(*m_workspace.result())));
    showNotice("Copied the command line.");
}

void SourcePage::focusPane(const QString& name) {
    m_docks->setOpen(name, true);
    auto* pane = m_docks->findChild<QWidget*>(name);
    auto* field = name == "controls" ? pane->findChild<QLineEdit*>() : nullptr;
    pane->activateWindow();
    (field != nullptr ? field : pane)->setFocus(Qt::ShortcutFocusReason);
}

void SourcePage::editLayout() {
    m_editor->editCopy();
    if (!m_editor->isEditing())
        return;
    m_views->setCurrentWidget(m_map);
    focusPane("editor");
}

void SourcePage::focusGoTo() {
    m_views->setCurrentWidget(m_map);
    m_goTo->setFocus(Qt::ShortcutFocusReason);
}

void SourcePage::nextFinding(int step) {
    const std::vector<RootCause> causes = causesIn(*m_workspace.result());
    const std::ptrdiff_t count = std::ssize(causes);
    if (count == 0)
        return;
    const auto now = std::ranges::find_if(
        causes, [this](const RootCause& cause) { return cause.index == m_workspace.selection().finding; });
    const std::ptrdiff_t next = now != causes.end() ? now - causes.begin() + step : std::min(step, 0);
    m_workspace.activate({.finding = causes[static_cast<std::size_t>((next + count) % count)].index});
    m_docks->offer("inspector");
}

void SourcePage::goTo() {
    try {
        const Subject place = findPlace(m_workspace.result()->map, m_goTo->text().toStdString(),
                                        m_workspace.selection().buffer.value_or(BufferId()));
        showError();
        m_workspace.activate(place);
        m_map->setFocus();
    } catch (const InputError& error) {
        showFailure(QString::fromUtf8(error.what()));
    }
}

} // namespace kvatlas
