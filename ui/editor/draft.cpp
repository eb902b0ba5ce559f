#include "ui/editor/draft.h"

#include "base/files.h"
#include "document/proposal_file.h"
#include "source/open/open_source.h"
#include "ui/editor/syntax_colours.h"
#include "ui/widgets/painting.h"

#include <QFileInfo>
#include <QFileSystemWatcher>
#include <QPlainTextDocumentLayout>
#include <QScopedValueRollback>
#include <QTextCursor>
#include <QTimer>

namespace kvatlas {
namespace {

std::optional<QByteArray> bytesOfDraftFile(const QString& path) {
    QFile file(path);
    if (!QFileInfo(path).isFile() || !file.open(QIODevice::ReadOnly))
        return std::nullopt;
    return file.read(static_cast<qint64>(maxInputSize.count()));
}

/// As a document gives it back.
QString asDraftText(const std::string& text) {
    return toQt(text).replace("\r\n", "\n").replace('\r', '\n').replace(QChar::ParagraphSeparator, '\n');
}

/// All that a proposal's file says but for its steps.
std::string settingOfDraft(Scenario scenario) {
    scenario.proposal = Proposal{.text = "{}"};
    return proposalFile(scenario);
}

} // namespace

Draft::Draft(ObservedScenario opened, const QString& path, QObject* parent)
    : QObject(parent),
      m_text(new QTextDocument(this)),
      m_colours(new SyntaxColours(m_text, SyntaxColours::Language::Proposal)),
      m_watcher(new QFileSystemWatcher(this)),
      m_scenario(std::move(opened.scenario)),
      m_observation(std::move(opened.observation)),
      m_path(path),
      m_name(m_scenario.proposal->name),
      m_fileBytes(bytesOfDraftFile(path)),
      m_noticedBytes(m_fileBytes) {
    m_text->setDocumentLayout(new QPlainTextDocumentLayout(m_text));
    m_text->setPlainText(asDraftText(m_scenario.proposal->text));
    if (!path.isEmpty())
        noteFileSetting();
    m_known = m_saved = m_typed = text();
    connect(m_text, &QTextDocument::contentsChanged, this, &Draft::noteChange);

    // Editors save in several steps, so the file is read once they pause.
    auto* settled = new QTimer(this);
    settled->setSingleShot(true);
    settled->setInterval(80);
    connect(m_watcher, &QFileSystemWatcher::fileChanged, settled, qOverload<>(&QTimer::start));
    connect(m_watcher, &QFileSystemWatcher::directoryChanged, settled, [settled] {
        if (!settled->isActive())
            settled->start();
    });
    connect(settled, &QTimer::timeout, this, &Draft::checkFile);
    watchFile();
}

std::string Draft::text() const {
    // toPlainText() would turn a no-break space into a space.
    return m_text->toRawText().replace(QChar::ParagraphSeparator, '\n').toStdString();
}

QString Draft::title() const {
    return QFileInfo(toQt(printable(m_name))).fileName();
}

Scenario Draft::scenario() const {
    Scenario present = m_scenario;
    present.proposal = {m_name, text()};
    return present;
}

void Draft::noteChange() {
    if (std::exchange(m_known, text()) == text() || m_isReplacing)
        return;
    m_typed = m_known;
    m_isLetGo = false;
    emit edited();
}

void Draft::follow(const Scenario& scenario) {
    m_scenario = scenario;
    replaceText(scenario.proposal->text);
}

void Draft::replaceText(const std::string& wanted) {
    const QString before = toQt(text());
    const QString after = asDraftText(wanted);
    if (before == after)
        return;
    // Only the part that differs is replaced, so that the cursor and the scroll bar stay where they are.
    const qsizetype head = std::ranges::mismatch(before, after).in1 - before.begin();
    const qsizetype tail =
        std::mismatch(before.rbegin(), before.rend() - head, after.rbegin(), after.rend() - head).first -
        before.rbegin();
    const QScopedValueRollback replacing(m_isReplacing, true);
    QTextCursor cursor(m_text);
    cursor.setPosition(static_cast<int>(head));
    cursor.setPosition(static_cast<int>(before.size() - tail), QTextCursor::KeepAnchor);
    cursor.beginEditBlock();
    cursor.insertText(after.mid(head, after.size() - tail - head));
    cursor.endEditBlock();
}

/// A rename over the file ends the watch on it, and only its folder tells when a removed one comes back.
void Draft::watchFile() {
    if (const QStringList watched = m_watcher->files() + m_watcher->directories(); !watched.isEmpty())
        m_watcher->removePaths(watched);
    for (const QString& path : {m_path, m_path.isEmpty() ? QString() : QFileInfo(m_path).absolutePath()}) {
        if (QFileInfo::exists(path))
            m_watcher->addPath(path);
    }
}

void Draft::checkFile() {
    watchFile();
    const std::optional<QByteArray> bytes = bytesOfDraftFile(m_path);
    if (std::exchange(m_noticedBytes, bytes) != bytes)
        emit fileChanged();
}

bool Draft::isFileChanged() const {
    return bytesOfDraftFile(m_path) != m_fileBytes;
}

Scenario Draft::scenarioInFile() const {
    OpenedSource opened = openSource(m_path.toStdString(), {.model = m_scenario.modelSource});
    if (opened.kind != SourceKind::Proposal)
        throw InputError("it is no longer a proposal");
    return std::move(opened.scenario);
}

/// The scenario on show may have other flags than the file, so the file is asked.
void Draft::noteFileSetting() try { m_savedSetting = settingOfDraft(scenarioInFile()); } catch (const InputError&) {
    m_savedSetting.clear();
}

std::string Draft::fileContent() const {
    return proposalFile(scenario(), m_observation);
}

bool Draft::reload() {
    const std::optional<QByteArray> bytes = bytesOfDraftFile(m_path);
    if (!bytes)
        throw InputError("it may not be read");
    Scenario read = scenarioInFile();
    const std::string setting = settingOfDraft(read);
    replaceText(read.proposal->text);
    const bool isNewSetting = std::exchange(m_savedSetting, setting) != setting;
    if (isNewSetting)
        m_scenario = std::move(read);
    m_saved = m_typed = text();
    m_fileBytes = m_noticedBytes = bytes;
    return isNewSetting;
}

void Draft::saveAs(const QString& path) {
    const std::string content = fileContent();
    writeFile(path.toStdString(), content);
    m_path = QFileInfo(path).absoluteFilePath();
    m_saved = m_typed = text();
    m_name = m_path.toStdString();
    noteFileSetting();
    m_fileBytes = m_noticedBytes = QByteArray::fromStdString(content);
    watchFile();
}

} // namespace kvatlas
