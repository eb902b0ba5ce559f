#include "ui/command/command_field.h"

#include "engines/engines.h"
#include "source/across/statements.h"
#include "source/arguments.h"
#include "ui/widgets/painting.h"
#include "ui/workspace.h"

#include <QAbstractTextDocumentLayout>
#include <QKeyEvent>
#include <QMimeData>
#include <QRegularExpression>
#include <QSyntaxHighlighter>
#include <QTextBlock>

namespace kvatlas {
namespace {

/// Qt breaks lines at every hyphen, which would cut flags in two. So the field holds these in their place.
constexpr QChar unbreakableHyphen(0x2011);

QString withFlagsUnbroken(QString text) {
    return text.replace('-', unbreakableHyphen);
}

QString withPlainHyphens(QString text) {
    return text.replace(unbreakableHyphen, '-');
}

bool isSkippedFlag(const Result& result, const std::string& name) {
    return std::ranges::count(result.plan.skippedFlags, name) > 0;
}

/// Values stand out, and a flag that no plan reads is muted with them.
class CommandColours : public QSyntaxHighlighter {
public:
    CommandColours(QTextDocument* text, const Workspace& workspace)
        : QSyntaxHighlighter(text), m_workspace(workspace) {}

protected:
    void highlightBlock(const QString& line) override {
        static const QRegularExpression words(R"((?:'[^']*+'?|"[^"]*+"?|[^\s'"]++)++)");
        static const QRegularExpression named(R"(^(?:-+[A-Za-z][\w-]*|[A-Z][A-Z0-9_]*(?==)))");
        const Theme theme = m_workspace.theme();
        const Result* result = m_workspace.result().get();
        bool isSkipped = false;
        for (const QRegularExpressionMatch& word : words.globalMatch(withPlainHyphens(line))) {
            QString name = named.match(word.captured()).captured();
            if (!name.isEmpty())
                isSkipped = result != nullptr && isSkippedFlag(*result, name.replace('_', '-').toStdString());
            const qsizetype from = word.capturedStart() + (isSkipped ? 0 : name.size());
            setFormat(static_cast<int>(from), static_cast<int>(word.capturedEnd() - from),
                      toQt(theme[isSkipped ? Ink::Muted : Ink::Accent]));
        }
    }

private:
    const Workspace& m_workspace;
};

} // namespace

CommandField::CommandField(Workspace& workspace)
    : m_workspace(workspace), m_list(new CompletionList(*this)), m_colours(new CommandColours(document(), workspace)) {
    setObjectName("flags");
    setAccessibleName("Serve flags");
    QFont face = toQt(monoFont);
    face.setPixelSize(12);
    setFont(face);
    setTabChangesFocus(true);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    document()->setDocumentMargin(1);
    fitLines();

    connect(document()->documentLayout(), &QAbstractTextDocumentLayout::documentSizeChanged, this,
            &CommandField::fitLines);
    connect(this, &QPlainTextEdit::textChanged, this, &CommandField::applyEdit);
    connect(m_list, &CompletionList::chosen, this, [this](const QString& word) {
        insertPlainText(withFlagsUnbroken(word));
        complete(false);
    });
    connect(&workspace, &Workspace::opened, this, [this] { m_isBeingTyped = false; });
    connect(&workspace, &Workspace::scenarioChanged, this, &CommandField::showFlags);
    connect(&workspace, &Workspace::resultChanged, this, &CommandField::showResult);
    connect(&workspace, &Workspace::themeChanged, m_colours, &QSyntaxHighlighter::rehighlight);
}

QString CommandField::text() const {
    return withPlainHyphens(toPlainText());
}

void CommandField::showText(const QString& flags) {
    if (std::exchange(m_shown, flags) == flags && text() == flags)
        return;
    const QSignalBlocker quiet(this);
    setPlainText(withFlagsUnbroken(flags));
    m_shown = text();
    m_list->close();
}

void CommandField::showFlags() {
    if (m_workspace.flags() == m_meant)
        return;
    m_meant = m_workspace.flags();
    m_isBeingTyped = false;
    showText(m_meant);
}

void CommandField::showResult() {
    if (!m_isBeingTyped)
        putInOrder();
    if (m_workspace.result()->plan.skippedFlags != m_muted) {
        m_muted = m_workspace.result()->plan.skippedFlags;
        m_colours->rehighlight();
    }
}

void CommandField::applyEdit() {
    // New colours count as a change too.
    if (text() == m_shown || !m_workspace.scenario())
        return;
    m_meant = m_shown = text();
    m_isBeingTyped = true;
    m_workspace.setFlags(m_meant);
}

void CommandField::finishEditing() {
    if (!std::exchange(m_isBeingTyped, false))
        return;
    m_workspace.anchorTypedBudget();
    putInOrder();
}

/// Each flag keeps its words, and its place among those of its kind, so that of a repeated flag the last still counts.
void CommandField::putInOrder() try {
    if (!m_workspace.result() || m_workspace.isStale())
        return;
    const Scenario& scenario = *m_workspace.scenario();
    std::vector<std::string> read;
    std::vector<std::string> skipped;
    for (const ServeFlag& flag : flagsOf(scenario).parse(scenario.flags).flags) {
        std::ranges::copy(flag.wordsIn(scenario.flags),
                          std::back_inserter(isSkippedFlag(*m_workspace.result(), flag.name) ? skipped : read));
    }
    if (skipped.empty())
        return;
    Scenario leading = scenario;
    leading.flags = std::move(read);
    showText(toQt(flagsText(leading) + " " + typedText(skipped)).trimmed());
} catch (const InputError&) {
    // A saved file may hold flags that are not known today. They stay as they are.
    return;
}

void CommandField::fitLines() {
    constexpr int mostLines = 3;
    ensurePolished();
    const int lines = static_cast<int>(document()->size().height());
    const QMargins frame = contentsMargins();
    const int lineHeight = qCeil(QFontMetricsF(font()).height());
    setVerticalScrollBarPolicy(lines > mostLines ? Qt::ScrollBarAsNeeded : Qt::ScrollBarAlwaysOff);
    setFixedHeight(std::clamp(lines, 1, mostLines) * lineHeight + frame.top() + frame.bottom() + 4);
}

void CommandField::complete(bool isAsked) {
    const QString line = text();
    const int at = textCursor().position();
    if (!m_workspace.scenario() || textCursor().hasSelection() || (at < line.size() && !line[at].isSpace())) {
        m_list->close();
        return;
    }
    const std::string& release = m_workspace.scenario()->engine;
    if (!m_completer || m_completer->first != release)
        m_completer.emplace(release, FlagCompleter(release));
    m_list->offer(m_completer->second.after(line.left(at), isAsked));
}

bool CommandField::event(QEvent* event) {
    const bool isUsed = QPlainTextEdit::event(event);
    if (event->type() == QEvent::StyleChange || event->type() == QEvent::FontChange || event->type() == QEvent::Show)
        fitLines();
    return isUsed;
}

void CommandField::keyPressEvent(QKeyEvent* event) {
    if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter) {
        finishEditing();
        moveCursor(QTextCursor::End);
        return;
    }
    if (event->key() == Qt::Key_Space && event->modifiers() == Qt::ControlModifier) {
        complete(true);
        return;
    }
    const QString before = m_shown;
    if (event->text() == "-" && !event->modifiers().testFlag(Qt::ControlModifier))
        insertPlainText(unbreakableHyphen);
    else
        QPlainTextEdit::keyPressEvent(event);
    if (m_isBeingTyped && m_shown != before && !event->modifiers().testFlag(Qt::ControlModifier))
        complete(false);
}

void CommandField::focusOutEvent(QFocusEvent* event) {
    QPlainTextEdit::focusOutEvent(event);
    // After these the cursor comes back to where it was.
    if (event->reason() == Qt::ActiveWindowFocusReason || event->reason() == Qt::PopupFocusReason ||
        event->reason() == Qt::MenuBarFocusReason)
        m_workspace.anchorTypedBudget();
    else
        finishEditing();
}

void CommandField::resizeEvent(QResizeEvent* event) {
    QPlainTextEdit::resizeEvent(event);
    // Lines are counted only once they are laid out.
    for (QTextBlock block = document()->begin(); block.isValid(); block = block.next())
        std::ignore = blockBoundingRect(block);
    fitLines();
}

QMimeData* CommandField::createMimeDataFromSelection() const {
    auto* copied = new QMimeData;
    copied->setText(withPlainHyphens(textCursor().selectedText()).replace(QChar::ParagraphSeparator, '\n'));
    return copied;
}

void CommandField::insertFromMimeData(const QMimeData* source) {
    // Any other line end stays, since it may end a comment.
    static const QRegularExpression continued(R"([ \t]+\\\r?\n[ \t]*)");
    QString pasted = source->text();
    if (!pasted.contains('#'))
        pasted.replace(continued, " ");
    insertPlainText(withFlagsUnbroken(pasted));
}

} // namespace kvatlas
