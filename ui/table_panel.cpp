#include "ui/table_panel.h"

#include "ui/workspace.h"

#include <QHeaderView>
#include <QLineEdit>
#include <QPainter>
#include <QScopedValueRollback>
#include <QSortFilterProxyModel>
#include <QTreeView>

namespace kvatlas {
namespace {

class SubjectTable : public QTreeView {
public:
    explicit SubjectTable(Workspace& workspace) : m_workspace(workspace) {
        m_sorted->setSourceModel(m_model);
        m_sorted->setSortRole(TableModel::sortRole);
        m_sorted->setFilterKeyColumn(-1);
        m_sorted->setFilterCaseSensitivity(Qt::CaseInsensitive);
        setModel(m_sorted);
        setRootIsDecorated(false);
        setUniformRowHeights(true);
        setAllColumnsShowFocus(true);
        header()->setSortIndicator(-1, Qt::AscendingOrder);
        header()->setResizeContentsPrecision(64);
        setSortingEnabled(true);
        connect(selectionModel(), &QItemSelectionModel::selectionChanged, this, [this] {
            if (!m_isFollowing && selectionModel()->hasSelection())
                m_workspace.select(subjectOf(selectionModel()->selectedRows().front()));
        });
        connect(this, &QTreeView::activated, this,
                [this](const QModelIndex& index) { m_workspace.activate(subjectOf(index)); });
        connect(&workspace, &Workspace::selectionChanged, this, &SubjectTable::follow);
    }

    void setTable(Table table) {
        m_model->setTable(std::move(table), m_workspace.theme());
        for (int column = 0; column + 1 < m_model->columnCount({}); ++column)
            setColumnWidth(column, std::max(sizeHintForColumn(column) + 8, header()->sectionSizeHint(column)));
        header()->resizeSection(m_model->columnCount({}) - 1, 80);
        follow();
    }

    void setFilter(const QString& text) {
        const QScopedValueRollback following(m_isFollowing, true);
        m_sorted->setFilterFixedString(text);
    }

protected:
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
    [[nodiscard]] Subject subjectOf(const QModelIndex& index) const {
        return m_model->table().rows.at(static_cast<std::size_t>(m_sorted->mapToSource(index).row())).subject;
    }

    void follow() {
        const QScopedValueRollback following(m_isFollowing, true);
        const Subject& selection = m_workspace.selection();
        const std::vector<Table::Row>& rows = m_model->table().rows;
        const auto row = std::ranges::find_if(rows, [&](const Table::Row& each) {
            return each.subject.finding ? each.subject.finding == selection.finding
                                        : each.subject.buffer == selection.buffer;
        });
        const QModelIndex index = m_sorted->mapFromSource(m_model->index(static_cast<int>(row - rows.begin()), 0));
        if (!index.isValid())
            clearSelection();
        else if (!selectionModel()->isSelected(index))
            setCurrentIndex(index);
    }

    Workspace& m_workspace;
    TableModel* m_model = new TableModel(this);
    QSortFilterProxyModel* m_sorted = new QSortFilterProxyModel(this);
    bool m_isFollowing = false; ///< The row is changing because the selection did, not the reverse.
};

} // namespace

TablePanel::TablePanel(Workspace& workspace, QWidget* parent)
    : QTabWidget(parent), m_workspace(workspace), m_filter(new QLineEdit) {
    m_filter->setObjectName("filter");
    m_filter->setAccessibleName("Filter rows");
    m_filter->setPlaceholderText("Filter (Ctrl+F)");
    m_filter->setClearButtonEnabled(true);
    setCornerWidget(m_filter);
    addTable("Findings", findingsTable);
    addTable("Buffers", buffersTable);
}

void TablePanel::focusFilter() {
    m_filter->setFocus();
    m_filter->selectAll();
}

void TablePanel::addTable(const QString& title, Table (*make)(const Result&)) {
    auto* view = new SubjectTable(m_workspace);
    view->setObjectName(title.toLower());
    view->setAccessibleName(title);
    const int tab = addTab(view, title);
    const auto refresh = [=, this] {
        if (!m_workspace.result())
            return;
        Table table = make(*m_workspace.result());
        setTabText(tab, QString("%1 (%2)").arg(title).arg(table.rows.size()));
        view->setTable(std::move(table));
    };
    connect(&m_workspace, &Workspace::resultChanged, view, refresh);
    connect(&m_workspace, &Workspace::themeChanged, view, refresh);
    connect(m_filter, &QLineEdit::textChanged, view, &SubjectTable::setFilter);
}

} // namespace kvatlas
