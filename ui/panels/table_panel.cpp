#include "ui/panels/table_panel.h"

#include "ui/timeline/compared_pair.h"
#include "ui/timeline/requests_table.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"
#include "ui/workspace.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QLineEdit>
#include <QPainter>
#include <QPushButton>
#include <QScopedValueRollback>
#include <QSortFilterProxyModel>
#include <QStackedWidget>
#include <QStyledItemDelegate>
#include <QTabBar>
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
        connect(this, &QTreeView::activated, this,
                [this](const QModelIndex& index) { m_workspace.activate(subjectOf(index)); });
        const auto outdate = [this] {
            m_isCurrent = false;
            if (isVisible())
                refresh();
        };
        // The pair changes with the result and with what is pinned.
        connect(&ComparedPair::of(workspace), &ComparedPair::changed, this, outdate);
        connect(&workspace, &Workspace::themeChanged, this, outdate);
        connect(&workspace, &Workspace::selectionChanged, this, &SubjectTable::follow);
    }

    void setFilter(const QString& text) {
        const QScopedValueRollback following(m_isFollowing, true);
        m_sorted->setFilterFixedString(text);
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
    [[nodiscard]] Subject subjectOf(const QModelIndex& index) const {
        return m_model->table().rows.at(static_cast<std::size_t>(m_sorted->mapToSource(index).row())).subject;
    }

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
      m_tabs(new QTabBar),
      m_tables(new QStackedWidget),
      m_filter(new QLineEdit),
      m_toggle(pushButton("", "toggleTables")),
      m_requests(new RequestsTable(workspace)) {
    setObjectName("tables");
    m_tabs->setObjectName("tableTabs");
    m_tabs->setAccessibleName("Tables");
    m_tabs->setDrawBase(false);
    m_tabs->setExpanding(false);
    m_filter->setObjectName("filter");
    m_filter->setAccessibleName("Filter rows");
    m_filter->setPlaceholderText("Filter (Ctrl+F)");
    m_filter->setClearButtonEnabled(true);
    m_filter->setMaximumWidth(200);
    m_toggle->setFlat(true);
    auto* line = new QHBoxLayout;
    line->setContentsMargins(0, 0, 8, 0);
    line->addWidget(m_tabs, 1);
    line->addWidget(m_filter);
    line->addWidget(m_toggle);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(0);
    layout->addLayout(line);
    layout->addWidget(m_tables, 1);

    addTable("Findings", findingsTable);
    addTable("Bytes", bytesTable);
    addTable("Buffers", buffersTable);
    addTable("Tensors", tensorsTable);
    addTable("Groups", groupsTable);
    addTable("Changes", [&workspace](const Result&) {
        const ComparedPair::Sides sides = ComparedPair::of(workspace).sides();
        return changesTable(sides.before, sides.after);
    });
    m_tables->addWidget(m_requests);
    m_tabs->addTab(m_requests->accessibleName());
    connect(m_filter, &QLineEdit::textChanged, m_requests, &RequestsTable::setFilter);
    setOpen(false);

    connect(m_tabs, &QTabBar::currentChanged, this, [this](int index) {
        m_tables->setCurrentIndex(index);
        toggle(true);
    });
    connect(m_tabs, &QTabBar::tabBarClicked, this, [this](int index) {
        if (index == m_tabs->currentIndex())
            toggle(!isOpen());
    });
    connect(m_toggle, &QPushButton::clicked, this, [this] { toggle(!isOpen()); });
    connect(&workspace, &Workspace::resultChanged, this, [this] {
        m_tabs->setTabText(0, QString("Findings (%1)").arg(m_workspace.result()->review.findings.size()));
    });
}

void TablePanel::addTable(const QString& title, const std::function<PanelTable(const Result&)>& make) {
    auto* view = new SubjectTable(m_workspace, make);
    view->setObjectName(title.toLower() + "Table");
    view->setAccessibleName(title);
    m_tables->addWidget(view);
    m_tabs->addTab(title);
    connect(m_filter, &QLineEdit::textChanged, view, &SubjectTable::setFilter);
}

bool TablePanel::isOpen() const {
    return !m_tables->isHidden();
}

void TablePanel::setOpen(bool isOpen) {
    m_tables->setVisible(isOpen);
    m_filter->setVisible(isOpen);
    m_toggle->setText(isOpen ? "Hide ▾" : "Show tables ▴");
    setStyleFlag(*m_tabs, "closed", !isOpen);
    setMaximumHeight(isOpen ? QWIDGETSIZE_MAX : 32);
}

void TablePanel::toggle(bool isOpen) {
    if (isOpen == this->isOpen())
        return;
    setOpen(isOpen);
    emit toggled(isOpen);
}

void TablePanel::focusFilter() {
    toggle(true);
    m_filter->setFocus();
    m_filter->selectAll();
}

void TablePanel::preferRequests(bool isPreferred) {
    if (isPreferred == (m_tables->currentWidget() == m_requests))
        return;
    const int index = isPreferred ? m_tables->indexOf(m_requests) : m_beforeRequests;
    m_beforeRequests = isPreferred ? m_tabs->currentIndex() : m_beforeRequests;
    const QSignalBlocker quiet(m_tabs);
    m_tabs->setCurrentIndex(index);
    m_tables->setCurrentIndex(index);
}

QString TablePanel::tableText() const {
    if (m_tables->currentWidget() == m_requests)
        return m_requests->text();
    return static_cast<SubjectTable*>(m_tables->currentWidget())->text();
}

} // namespace kvatlas
