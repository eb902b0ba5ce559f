#include "ui/widgets/completion_list.h"

#include <QKeyEvent>
#include <QPlainTextEdit>

namespace kvatlas {

QList<Completion> completionsLike(const QString& typed, const QList<Completion>& all) {
    const QString core = typed.startsWith("--") ? typed.mid(2) : typed;
    QList<Completion> begun;
    QList<Completion> others;
    for (const Completion& each : all) {
        if (each.text == typed)
            return {};
        if (each.text.startsWith(typed, Qt::CaseInsensitive))
            begun += each;
        else if (core.size() > 2 && each.text.contains(core, Qt::CaseInsensitive))
            others += each;
    }
    return begun + others;
}

CompletionList::CompletionList(QPlainTextEdit& edit) : QObject(&edit), m_edit(edit) {
    edit.installEventFilter(this);
    connect(&edit, &QPlainTextEdit::cursorPositionChanged, this, &CompletionList::close);
}

CompletionList::~CompletionList() {
    delete m_list;
}

void CompletionList::makeList() {
    delete m_list;
    m_list = new QTreeWidget(m_edit.window());
    m_list->setObjectName("completions");
    m_list->setAccessibleName("Completions");
    m_list->setFocusPolicy(Qt::NoFocus);
    // A click would otherwise give the focus to whatever holds the list.
    m_list->setFocusProxy(&m_edit);
    m_list->setColumnCount(2);
    m_list->setHeaderHidden(true);
    m_list->setRootIsDecorated(false);
    m_list->setUniformRowHeights(true);
    m_list->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    connect(
        m_list, &QTreeWidget::pressed, this, [this](const QModelIndex& index) { take(index.row()); },
        Qt::QueuedConnection);
}

void CompletionList::offer(const CompletionOffer& offered) {
    constexpr qsizetype mostOffered = 60;
    constexpr int mostRows = 8;
    constexpr int padding = 24;
    close();
    if (offered.completions.isEmpty())
        return;
    if (!m_list || m_list->parentWidget() != m_edit.window())
        makeList();
    m_offered = offered.completions.mid(0, mostOffered);
    m_typed = static_cast<int>(offered.typed);
    m_list->clear();
    int textWidth = 0;
    int noteWidth = 0;
    for (const Completion& each : std::as_const(m_offered)) {
        auto* item = new QTreeWidgetItem(m_list, {each.text, each.note});
        item->setFont(0, m_edit.font());
        item->setForeground(1, m_edit.palette().placeholderText());
        textWidth = std::max(textWidth, m_edit.fontMetrics().horizontalAdvance(each.text) + padding);
        noteWidth = std::max(noteWidth, m_list->fontMetrics().horizontalAdvance(each.note) + padding);
    }
    m_list->setCurrentItem(m_list->topLevelItem(0));
    m_list->setColumnWidth(0, textWidth);
    m_list->ensurePolished();

    const QWidget* window = m_edit.window();
    QTextCursor start = m_edit.textCursor();
    start.setPosition(start.position() - m_typed);
    const QRect word = m_edit.cursorRect(start).translated(m_edit.viewport()->mapTo(window, QPoint()));
    const int rows = std::min(m_list->topLevelItemCount(), mostRows);
    const QSize size(std::min({textWidth + noteWidth, 640, window->width()}),
                     rows * m_list->sizeHintForRow(0) + 2 * m_list->frameWidth());
    const bool fitsBelow = word.bottom() + 4 + size.height() <= window->height();
    m_list->setGeometry({QPoint(std::clamp(word.left() - 9, 0, window->width() - size.width()),
                                fitsBelow ? word.bottom() + 4 : word.top() - 2 - size.height()),
                         size});
    m_list->show();
    m_list->raise();
}

void CompletionList::close() {
    m_offered.clear();
    if (m_list)
        m_list->hide();
}

void CompletionList::take(int row) {
    if (row < 0 || row >= m_offered.size())
        return;
    const Completion taken = m_offered[row];
    QTextCursor cursor = m_edit.textCursor();
    cursor.setPosition(cursor.position() - m_typed, QTextCursor::KeepAnchor);
    m_edit.setTextCursor(cursor);
    close();
    emit chosen(taken.text + taken.ending);
}

bool CompletionList::eventFilter(QObject* /*watched*/, QEvent* event) {
    if (m_offered.isEmpty() || !m_list)
        return false;
    const QEvent::Type type = event->type();
    if (type == QEvent::FocusOut || type == QEvent::Hide || type == QEvent::Move)
        close();
    if (type != QEvent::KeyPress && type != QEvent::ShortcutOverride)
        return false;
    const auto& press = *static_cast<QKeyEvent*>(event);
    const int key = press.key();
    const bool takes = key == Qt::Key_Tab || key == Qt::Key_Return || key == Qt::Key_Enter;
    if (press.modifiers().testAnyFlags(~Qt::KeyboardModifiers(Qt::KeypadModifier)) ||
        (!takes && key != Qt::Key_Up && key != Qt::Key_Down && key != Qt::Key_Escape))
        return false;
    event->accept();
    if (type == QEvent::ShortcutOverride)
        return true;
    const int row = m_list->currentIndex().row();
    const int rows = m_list->topLevelItemCount();
    if (takes)
        take(row);
    else if (key == Qt::Key_Escape)
        close();
    else
        m_list->setCurrentItem(m_list->topLevelItem((row + (key == Qt::Key_Down ? 1 : rows - 1)) % rows));
    return true;
}

} // namespace kvatlas
