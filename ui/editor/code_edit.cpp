#include "ui/editor/code_edit.h"

#include "ui/widgets/painting.h"

#include <QHelpEvent>
#include <QPainter>
#include <QTextBlock>

namespace kvatlas {
namespace {

int indentOfLine(const QString& line) {
    return static_cast<int>(std::ranges::find_if_not(line, [](QChar letter) { return letter.isSpace(); }) -
                            line.begin());
}

bool isInSpans(const std::vector<LineSpan>& spans, int line) {
    return std::ranges::any_of(spans, [line](LineSpan span) { return span.contains(line); });
}

} // namespace

CodeEdit::CodeEdit(const Glossary& glossary)
    : m_glossary(glossary), m_gutter(new QWidget(this)), m_list(new CompletionList(*this)) {
    setObjectName("code");
    setAccessibleName("Proposed layout");
    setFrameShape(NoFrame);
    QFont face = toQt(monoFont);
    face.setPixelSize(12);
    setFont(face);
    m_gutter->installEventFilter(this);
    connect(this, &QPlainTextEdit::blockCountChanged, this, &CodeEdit::placeGutter);
    connect(this, &QPlainTextEdit::updateRequest, m_gutter, qOverload<>(&QWidget::update));
    connect(m_list, &CompletionList::chosen, this, &QPlainTextEdit::insertPlainText);
}

void CodeEdit::showDocument(QTextDocument* text) {
    if (text == document())
        return;
    text->setDefaultFont(font());
    setDocument(text);
    setTabStopDistance(2 * QFontMetricsF(font()).horizontalAdvance(' '));
    m_marks = {};
    washLines();
    placeGutter();
}

void CodeEdit::setTheme(Theme theme) {
    m_theme = theme;
    washLines();
}

void CodeEdit::setMarks(Marks marks) {
    const bool isNew = m_marks != marks || marks.mistake != 0;
    m_marks = std::move(marks);
    if (isNew)
        washLines();
}

void CodeEdit::goToLine(int line) {
    const QTextBlock block = document()->findBlockByNumber(std::clamp(line, 1, blockCount()) - 1);
    QTextCursor cursor(block);
    cursor.setPosition(block.position() + indentOfLine(block.text()));
    const bool isInSight = viewport()->rect().adjusted(0, 0, 0, -40).contains(cursorRect(cursor));
    setTextCursor(cursor);
    if (!isInSight)
        centerCursor();
}

const ProposalTerm* CodeEdit::termAt(const QTextCursor& cursor) const {
    return m_glossary.termAt(toPlainText(), cursor.position());
}

void CodeEdit::washLines() {
    QList<QTextEdit::ExtraSelection> washes;
    const auto wash = [&](LineSpan lines, Ink ink) {
        QTextEdit::ExtraSelection band{QTextCursor(document()->findBlockByNumber(lines.first - 1)), {}};
        const QTextBlock last = document()->findBlockByNumber(std::min(lines.last, blockCount()) - 1);
        band.cursor.setPosition(std::min(last.position() + last.length(), document()->characterCount() - 1),
                                QTextCursor::KeepAnchor);
        band.format.setBackground(toQt(m_theme[ink]));
        band.format.setProperty(QTextFormat::FullWidthSelection, true);
        washes += band;
    };
    for (const LineSpan lines : m_marks.lit) {
        if (lines.first <= blockCount())
            wash(lines, Ink::Funnel);
    }
    if (const int wrong = std::min(m_marks.mistake, blockCount()); wrong > 0)
        wash({wrong, wrong}, Ink::ErrorWash);
    setExtraSelections(washes);
    m_gutter->update();
}

void CodeEdit::placeGutter() {
    const int width = fontMetrics().horizontalAdvance(QString::number(std::max(blockCount(), 99))) + 20;
    if (viewportMargins().left() != width)
        setViewportMargins(width, 0, 0, 0);
    m_gutter->setGeometry(0, 0, width, height());
}

void CodeEdit::paintGutter() {
    QPainter painter(m_gutter);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setFont(font());
    painter.fillRect(m_gutter->rect(), toQt(m_theme[Ink::Background]));
    const double lineHeight = QFontMetricsF(font()).height();
    const double right = m_gutter->width();
    for (QTextBlock block = firstVisibleBlock(); block.isValid(); block = block.next()) {
        const QRectF box = blockBoundingGeometry(block).translated(contentOffset());
        if (box.top() > height())
            break;
        const int number = block.blockNumber() + 1;
        const bool isWrong = number == std::min(m_marks.mistake, blockCount());
        if (isWrong)
            painter.fillRect(QRectF(0, box.top(), right, box.height()), toQt(m_theme[Ink::Error]));
        else if (isInSpans(m_marks.lit, number))
            painter.fillRect(QRectF(right - 2, box.top(), 2, box.height()), toQt(m_theme[Ink::Accent]));
        if (std::ranges::count(m_marks.faulty, number, &LineSpan::first) > 0) {
            painter.setPen(Qt::NoPen);
            painter.setBrush(toQt(m_theme[Ink::Error]));
            painter.drawEllipse(QPointF(7, box.top() + lineHeight / 2), 3, 3);
        }
        painter.setPen(toQt(m_theme[isWrong ? Ink::Background : number == line() ? Ink::Text : Ink::Muted]));
        painter.drawText(QRectF(0, box.top(), right - 6, lineHeight), Qt::AlignRight, QString::number(number));
    }
}

bool CodeEdit::eventFilter(QObject* watched, QEvent* event) {
    if (watched == m_gutter && event->type() == QEvent::Paint)
        paintGutter();
    if (watched == m_gutter && event->type() == QEvent::ToolTip) {
        const QPoint at = static_cast<QHelpEvent*>(event)->pos();
        const bool isFaulty = isInSpans(m_marks.faulty, cursorForPosition({0, at.y()}).blockNumber() + 1);
        showTooltip(*m_gutter, at, isFaulty ? "The fault below concerns this step's views." : "");
        return true;
    }
    return QPlainTextEdit::eventFilter(watched, event);
}

bool CodeEdit::viewportEvent(QEvent* event) {
    if (event->type() != QEvent::ToolTip)
        return QPlainTextEdit::viewportEvent(event);
    const QPoint at = static_cast<QHelpEvent*>(event)->pos();
    const ProposalTerm* term = termAt(cursorForPosition(at));
    showTooltip(*viewport(), at, term != nullptr ? m_glossary.describe(*term).toStdString() : "");
    return true;
}

void CodeEdit::resizeEvent(QResizeEvent* event) {
    QPlainTextEdit::resizeEvent(event);
    placeGutter();
}

void CodeEdit::breakLine() {
    QTextCursor cursor = textCursor();
    const QString before = cursor.block().text().left(cursor.positionInBlock());
    const bool opens = before.trimmed().endsWith('{') || before.trimmed().endsWith('[');
    cursor.insertText("\n" + before.left(indentOfLine(before)) + (opens ? "  " : ""));
    setTextCursor(cursor);
}

void CodeEdit::toggleComment() {
    QTextCursor cursor = textCursor();
    const QTextBlock first = document()->findBlock(cursor.selectionStart());
    const int end = std::max(cursor.selectionEnd() - 1, cursor.selectionStart());
    const int last = document()->findBlock(end).blockNumber();
    const bool removes = first.text().trimmed().startsWith("//");
    cursor.beginEditBlock();
    for (QTextBlock block = first; block.isValid() && block.blockNumber() <= last; block = block.next()) {
        const int indent = indentOfLine(block.text());
        const QString rest = block.text().mid(indent);
        cursor.setPosition(block.position() + indent);
        if (!removes) {
            cursor.insertText("// ");
        } else if (rest.startsWith("//")) {
            cursor.setPosition(cursor.position() + (rest.startsWith("// ") ? 3 : 2), QTextCursor::KeepAnchor);
            cursor.removeSelectedText();
        }
    }
    cursor.endEditBlock();
}

void CodeEdit::complete(bool isAsked) {
    if (!textCursor().hasSelection())
        m_list->offer(m_glossary.completionsAt(toPlainText(), textCursor().position(), isAsked));
}

void CodeEdit::keyPressEvent(QKeyEvent* event) {
    const bool isControl = event->modifiers().testFlag(Qt::ControlModifier);
    const int key = event->key();
    if (isControl && key == Qt::Key_Space) {
        complete(true);
    } else if (isControl && key == Qt::Key_Slash) {
        toggleComment();
    } else if (key == Qt::Key_Return || key == Qt::Key_Enter) {
        breakLine();
    } else if (key == Qt::Key_Tab && !isControl) {
        // Typed over a selection, it would delete the lines that were to be indented.
        if (!textCursor().hasSelection())
            insertPlainText("  ");
    } else {
        QPlainTextEdit::keyPressEvent(event);
        if (!isControl && (key == Qt::Key_Backspace || (!event->text().isEmpty() && event->text().front().isPrint())))
            complete(false);
    }
}

} // namespace kvatlas
