#include "ui/panels/table_panel.h"

#include "ui/panels/finding_actions.h"
#include "ui/timeline/replayer.h"
#include "ui/timeline/requests_table.h"
#include "ui/views/compared_pair.h"
#include "ui/widgets/icons.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"
#include "ui/workspace.h"

#include <QApplication>
#include <QBoxLayout>
#include <QClipboard>
#include <QComboBox>
#include <QHeaderView>
#include <QLineEdit>
#include <QMenu>
#include <QPainter>
#include <QScopedValueRollback>
#include <QSortFilterProxyModel>
#include <QStackedWidget>
#include <QStyledItemDelegate>
#include <QTreeView>

namespace kvatlas {
namespace {

/// Draws a cell's size bar to the right of its number.
class SizeBars : public QStyledItemDelegate {
public:
    SizeBars(Workspace& workspace, QObject* parent) : QStyledItemDelegate(parent), m_workspace(workspace) {}

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        const QVariant share = index.data(TableModel::shareRole);
        QStyleOptionViewItem text = option;
        text.state &= ~QStyle::State_HasFocus;
        text.rect.adjust(0, 0, share.isValid() ? -room : 0, 0);
        QStyledItemDelegate::paint(painter, text, index);
        if (!share.isValid())
            return;
        const QRectF rest(text.rect.right() + 1, text.rect.y(), room, text.rect.height());
        if (option.state.testFlag(QStyle::State_Selected))
            painter->fillRect(rest, toQt(m_workspace.theme()[Ink::Funnel]));
        Scene bar;
        bar.fill({rest.x(), rest.center().y() - 5, (room - 12) * share.toDouble(), 10},
                 static_cast<Ink>(index.data(TableModel::barInkRole).toInt()));
        paintScene(*painter, bar, m_workspace.theme());
    }

    [[nodiscard]] QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        return QStyledItemDelegate::sizeHint(option, index) +
               QSize(index.data(TableModel::shareRole).isValid() ? room : 0, 0);
    }

private:
    static constexpr int room = 76;
    Workspace& m_workspace;
};

class SubjectTable : public QTreeView {
public:
    SubjectTable(Workspace& workspace, std::function<PanelTable(const Result&)> make)
        : m_workspace(workspace), m_make(std::move(make)) {
        m_sorted->setSourceModel(m_model);
        m_sorted->setSortRole(TableModel::sortRole);
        m_sorted->setFilterKeyColumn(-1);
        m_sorted->setFilterCaseSensitivity(Qt::CaseInsensitive);
        setModel(m_sorted);
        setItemDelegate(new SizeBars(workspace, this));
        setRootIsDecorated(false);
        setUniformRowHeights(true);
        header()->setSortIndicator(-1, Qt::AscendingOrder);
        header()->setSortIndicatorClearable(true);
        header()->setResizeContentsPrecision(64);
        setSortingEnabled(true);
        connect(selectionModel(), &QItemSelectionModel::selectionChanged, this, [this] {
            if (!m_isFollowing && selectionModel()->hasSelection())
                m_workspace.select(subjectOf(selectionModel()->selectedRows().front()));
        });
        const auto outdate = [this] {
            m_isCurrent = false;
            if (isVisible())
                refresh();
        };
        // The pair changes with the result and with what is pinned.
        connect(&ComparedPair::of(workspace), &ComparedPair::changed, this, outdate);
        connect(&workspace, &Workspace::themeChanged, this, outdate);
        for (const auto replayed : {&Replayer::replayChanged, &Replayer::curveFound})
            connect(&Replayer::of(workspace), replayed, this, outdate);
        connect(&workspace, &Workspace::selectionChanged, this, &SubjectTable::follow);
    }

    void setFilter(const QString& text) {
        const QScopedValueRollback following(m_isFollowing, true);
        m_sorted->setFilterFixedString(text);
    }

    [[nodiscard]] const PanelTable::Row& rowAt(const QModelIndex& index) const {
        return m_model->table().rows.at(static_cast<std::size_t>(m_sorted->mapToSource(index).row()));
    }

    [[nodiscard]] QString text() {
        refresh();
        QString text;
        for (int row = -1; row < m_sorted->rowCount(); ++row) {
            QStringList cells;
            for (int column = 0; column < m_sorted->columnCount(); ++column) {
                cells += (row < 0 ? m_sorted->headerData(column, Qt::Horizontal) : m_sorted->index(row, column).data())
                             .toString();
            }
            text += cells.join('\t') + '\n';
        }
        return text;
    }

protected:
    void showEvent(QShowEvent* event) override {
        refresh();
        QTreeView::showEvent(event);
    }

    void paintEvent(QPaintEvent* event) override {
        QTreeView::paintEvent(event);
        if (m_sorted->rowCount() > 0)
            return;
        QPainter painter(viewport());
        painter.setPen(palette().placeholderText().color());
        painter.drawText(viewport()->rect(), Qt::AlignCenter,
                         m_model->table().rows.empty() ? "No " + accessibleName().toLower()
                                                       : "No row matches the filter");
    }

private:
    [[nodiscard]] Subject subjectOf(const QModelIndex& index) const { return rowAt(index).subject; }

    void refresh() {
        if (m_isCurrent || !m_workspace.result())
            return;
        m_isCurrent = true;
        m_model->setTable(m_make(*m_workspace.result()), m_workspace.theme());
        for (int column = 0; column + 1 < m_model->columnCount({}); ++column)
            setColumnWidth(column,
                           std::max(std::min(sizeHintForColumn(column) + 4, 400), header()->sectionSizeHint(column)));
        header()->resizeSection(m_model->columnCount({}) - 1, 120);
        follow();
    }

    [[nodiscard]] bool isSelected(const Subject& row) const {
        const Subject& selection = m_workspace.selection();
        if (row.finding)
            return row.finding == selection.finding;
        if (row.view)
            return row.view == selection.view;
        if (row.buffer)
            return row.buffer == selection.buffer;
        return row.group ? row.group == selection.group : row.category && row.category == selection.category;
    }

    void follow() {
        if (!m_isCurrent)
            return;
        const QScopedValueRollback following(m_isFollowing, true);
        // Rows can share a subject or have none, and the one that was clicked stays.
        if (selectionModel()->hasSelection() &&
            subjectOf(selectionModel()->selectedRows().front()) == m_workspace.selection())
            return;
        const std::vector<PanelTable::Row>& rows = m_model->table().rows;
        const auto row =
            std::ranges::find_if(rows, [&](const PanelTable::Row& each) { return isSelected(each.subject); });
        const QModelIndex index = m_sorted->mapFromSource(m_model->index(static_cast<int>(row - rows.begin()), 0));
        if (index.isValid())
            setCurrentIndex(index);
        else
            clearSelection();
    }

    Workspace& m_workspace;
    std::function<PanelTable(const Result&)> m_make;
    TableModel* m_model = new TableModel(this);
    QSortFilterProxyModel* m_sorted = new QSortFilterProxyModel(this);
    bool m_isCurrent = false;
    bool m_isFollowing = false; ///< The row is changing because the selection did, not the reverse.
};

} // namespace

TablePanel::TablePanel(Workspace& workspace)
    : m_workspace(workspace),
      m_tools(new QWidget),
      m_picker(new QComboBox),
      m_tables(new QStackedWidget),
      m_filter(new QLineEdit),
      m_requests(new RequestsTable(workspace)) {
    setObjectName("tables");
    setAccessibleName("Table");
    m_picker->setObjectName("tablePicker");
    m_picker->setAccessibleName("Table");
    m_picker->setToolTip("The table that goes with this view");
    m_filter->setObjectName("filter");
    m_filter->setAccessibleName("Filter rows");
    m_filter->setPlaceholderText("Filter (Ctrl+F)");
    m_filter->setClearButtonEnabled(true);
    m_filter->setMaximumWidth(200);
    auto* line = new QHBoxLayout(m_tools);
    line->setContentsMargins({});
    line->addWidget(m_picker);
    line->addStretch();
    line->addWidget(m_filter);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->addWidget(m_tables);

    addTable("Findings", [&workspace](const Result& result) {
        Replayer& replayer = Replayer::of(workspace);
        if (workspace.workload())
            replayer.want();
        return findingsTable(*reviewedResult(workspace), result);
    });
    addTable("Bytes", bytesTable);
    addTable("Buffers", buffersTable);
    addTable("Tensors", tensorsTable);
    addTable("Groups", groupsTable);
    addTable("Changes", [&workspace](const Result&) { return changesTable(ComparedPair::of(workspace)); });
    m_tables->addWidget(m_requests);
    m_picker->addItem(m_requests->accessibleName());
    addMenu(*m_requests);
    connect(m_filter, &QLineEdit::textChanged, m_requests, &RequestsTable::setFilter);
    connect(m_picker, &QComboBox::currentIndexChanged, m_tables, &QStackedWidget::setCurrentIndex);
    connect(m_picker, &QComboBox::activated, this, [this] { m_tableOfView[m_view] = m_picker->currentText(); });
}

void TablePanel::addTable(const QString& title, const std::function<PanelTable(const Result&)>& make) {
    auto* view = new SubjectTable(m_workspace, make);
    view->setObjectName(title.toLower() + "Table");
    view->setAccessibleName(title);
    m_tables->addWidget(view);
    m_picker->addItem(title);
    addMenu(*view);
    connect(m_filter, &QLineEdit::textChanged, view, &SubjectTable::setFilter);
    connect(view, &QTreeView::activated, this, [this, view](const QModelIndex& index) {
        if (const PanelTable::Row& row = view->rowAt(index); row.isOfReplay())
            emit replayWanted();
        else if (!row.subject.isEmpty())
            m_workspace.activate(Subject(row.subject));
    });
}

void TablePanel::addMenu(QAbstractItemView& view) {
    view.setContextMenuPolicy(Qt::CustomContextMenu);
    connect(&view, &QWidget::customContextMenuRequested, this, [this, &view](QPoint at) {
        QMenu* menu = passingMenu(*this);
        connect(&m_workspace, &Workspace::resultChanged, menu, &QMenu::close);
        if (const QPersistentModelIndex index = view.indexAt(at); index.isValid())
            addRowActions(*menu, view, index);
        menu->addAction("Copy the table", this, [this] { QApplication::clipboard()->setText(tableText()); });
        menu->popup(view.viewport()->mapToGlobal(at));
    });
}

void TablePanel::addRowActions(QMenu& menu, QAbstractItemView& view, const QPersistentModelIndex& index) {
    const PanelTable::Row row = &view == m_requests ? PanelTable::Row() : static_cast<SubjectTable&>(view).rowAt(index);
    const bool isInTime = &view == m_requests || row.isOfReplay();
    if (isInTime || !row.subject.isEmpty()) {
        menu.addAction(icon(isInTime ? "schedule" : "view_timeline"),
                       isInTime ? "Show in the timeline" : "Show in the map", &view, [&view, index] {
                           if (index.isValid())
                               emit view.activated(index);
                       });
    }
    if (!row.rule.empty())
        addFindingActions(menu, *this, reviewedResult(m_workspace), row.rule);
    QStringList cells;
    for (int column = 0; column < view.model()->columnCount(); ++column)
        cells += index.sibling(index.row(), column).data().toString();
    menu.addSeparator();
    menu.addAction(icon("content_copy"), "Copy the row", this,
                   [cells] { QApplication::clipboard()->setText(cells.join('\t')); });
}

void TablePanel::focusFilter() {
    m_filter->activateWindow();
    m_filter->setFocus();
    m_filter->selectAll();
}

void TablePanel::followView(const QString& view) {
    m_view = view;
    showTable(m_tableOfView.value(view, "Findings"));
}

void TablePanel::showTable(const QString& title) {
    m_picker->setCurrentText(title);
}

QString TablePanel::tableText() const {
    if (m_tables->currentWidget() == m_requests)
        return m_requests->text();
    return static_cast<SubjectTable*>(m_tables->currentWidget())->text();
}

} // namespace kvatlas
