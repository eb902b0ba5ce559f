#include "ui/timeline/requests_table.h"

#include "base/scan.h"
#include "base/text.h"
#include "figure/timeline/pool_grid.h"
#include "figure/timeline/prompt_spans.h"
#include "pipeline/replay/replay_wording.h"
#include "ui/panels/column_hints.h"
#include "ui/timeline/replayer.h"
#include "ui/widgets/painting.h"
#include "ui/workspace.h"

#include <QHeaderView>
#include <QPainter>
#include <QScopedValueRollback>
#include <QStyledItemDelegate>
#include <numeric>

namespace kvatlas {

class RequestsModel : public QAbstractTableModel {
public:
    enum Column { Number, Place, Prompt, Hit, Spans, Miss, FirstStep, Preemptions, EvictedBy, ColumnCount };

    using QAbstractTableModel::QAbstractTableModel;

    void setReport(std::shared_ptr<const ReplayReport> report) {
        change([&] { m_report = std::move(report); });
    }
    void setFilter(std::string filter) {
        change([&] { m_filter = std::move(filter); });
    }
    void sort(int column, Qt::SortOrder order) override {
        change([&] {
            m_sortColumn = column < 0 ? Number : static_cast<Column>(column);
            m_isDescending = column >= 0 && order == Qt::DescendingOrder;
        });
    }

    [[nodiscard]] bool hasReport() const { return m_report != nullptr; }
    [[nodiscard]] RequestIndex requestAt(int row) const { return m_rows.at(static_cast<std::size_t>(row)); }
    [[nodiscard]] const RequestOutcome& outcomeAt(int row) const { return m_report->replay.requests[requestAt(row)]; }
    [[nodiscard]] QModelIndex indexOf(std::optional<RequestIndex> request) const {
        return request ? index(static_cast<int>(std::ranges::find(m_rows, *request) - m_rows.begin()), 0)
                       : QModelIndex();
    }

    [[nodiscard]] int rowCount(const QModelIndex& parent) const override {
        return parent.isValid() ? 0 : static_cast<int>(m_rows.size());
    }
    [[nodiscard]] int columnCount(const QModelIndex& parent) const override {
        return parent.isValid() ? 0 : ColumnCount;
    }

    [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override {
        if (!index.isValid())
            return {};
        if (role == Qt::DisplayRole)
            return toQt(textOf(requestAt(index.row()), static_cast<Column>(index.column())));
        return role == Qt::TextAlignmentRole ? alignmentOf(index.column()) : QVariant();
    }

    [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override {
        constexpr std::array titles = {"Request",    "From",       "Prompt",    "Hit",        "Spans",
                                       "Chief miss", "First step", "Preempted", "Evicted for"};
        if (orientation != Qt::Horizontal || section < 0 || section >= ColumnCount)
            return {};
        if (role == Qt::DisplayRole)
            return titles.at(static_cast<std::size_t>(section));
        if (role == Qt::ToolTipRole)
            return columnHint(titles.at(static_cast<std::size_t>(section)));
        return role == Qt::TextAlignmentRole ? alignmentOf(section) : QVariant();
    }

    [[nodiscard]] std::string textOf(RequestIndex request, Column column) const {
        const RequestOutcome& outcome = m_report->replay.requests[request];
        if (column == Number)
            return requestTag(request);
        if (column == Place)
            return m_report->source.nameOf ? printable(m_report->source.nameOf(request)) : "";
        if (outcome.isRejected && (column != Prompt || !m_report->source.workload))
            return column == Miss ? "Rejected: too long" : "";
        if (column == Miss)
            return std::string(causeTitle(chiefMiss(outcome)));
        if (column == EvictedBy) {
            return outcome.eviction ? requestTag(outcome.eviction->by) + " at step " + grouped(outcome.eviction->step)
                                    : "";
        }
        return column == Spans || (column == Preemptions && outcome.preemptions == 0) ? ""
                                                                                      : grouped(keyOf(request, column));
    }

private:
    static QVariant alignmentOf(int column) {
        const bool isText = column == Place || column == Spans || column == Miss || column == EvictedBy;
        return ((isText ? Qt::AlignLeft : Qt::AlignRight) | Qt::AlignVCenter).toInt();
    }

    static MissCause chiefMiss(const RequestOutcome& outcome) {
        return static_cast<MissCause>(std::ranges::max_element(outcome.missed) - outcome.missed.begin());
    }

    [[nodiscard]] Count keyOf(RequestIndex request, Column column) const {
        const RequestOutcome& outcome = m_report->replay.requests[request];
        switch (column) {
        case Prompt:
            return m_report->source.workload
                       ? m_report->source.workload->requests()[request].promptTokens
                       : std::accumulate(outcome.missed.begin(), outcome.missed.end(), Count{outcome.hitTokens});
        case Hit:
            return outcome.hitTokens;
        case Spans:
            return scale(outcome.hitTokens, 1'000'000, std::max<Count>(keyOf(request, Prompt), 1));
        case Miss:
            return outcome.isRejected ? missCauseCount : static_cast<Count>(chiefMiss(outcome));
        case FirstStep:
            return outcome.firstStep;
        case Preemptions:
            return outcome.preemptions;
        case EvictedBy:
            return outcome.eviction ? outcome.eviction->step : UINT64_MAX;
        default:
            return request;
        }
    }

    [[nodiscard]] std::vector<RequestIndex> filtered() const {
        std::vector<RequestIndex> rows(m_report->replay.requests.size());
        std::iota(rows.begin(), rows.end(), 0);
        if (m_filter.empty())
            return rows;
        if (const std::optional<Count> number = parseCount(m_filter.substr(m_filter.starts_with('#') ? 1 : 0)))
            return *number < rows.size() ? std::vector{static_cast<RequestIndex>(*number)}
                                         : std::vector<RequestIndex>();
        const auto passes = [this](std::string_view text) { return scan::holds(scan::lowered(text), m_filter); };
        std::vector<MissCause> causes;
        for (std::size_t index = 0; index < missCauseCount; ++index) {
            if (passes(causeTitle(static_cast<MissCause>(index))))
                causes.push_back(static_cast<MissCause>(index));
        }
        const bool wantsRejected = passes("rejected: too long");
        const bool wantsPreempted = passes("preempted");
        // Naming each request is the slow part, so that is tried only for words that are no cause.
        const bool wantsPlace = causes.empty() && !wantsRejected && !wantsPreempted && m_report->source.nameOf;
        std::erase_if(rows, [&](RequestIndex request) {
            const RequestOutcome& outcome = m_report->replay.requests[request];
            return !(std::ranges::any_of(causes, [&](MissCause cause) { return outcome.missed.of(cause) > 0; }) ||
                     (wantsRejected && outcome.isRejected) || (wantsPreempted && outcome.preemptions > 0) ||
                     (wantsPlace && passes(m_report->source.nameOf(request))));
        });
        return rows;
    }

    template <typename Edit>
    void change(Edit edit) {
        beginResetModel();
        edit();
        m_rows = m_report ? filtered() : std::vector<RequestIndex>();
        if (m_sortColumn != Number || m_isDescending) {
            std::vector<std::pair<Count, RequestIndex>> keyed;
            keyed.reserve(m_rows.size());
            for (const RequestIndex request : m_rows)
                keyed.emplace_back(m_isDescending ? ~keyOf(request, m_sortColumn) : keyOf(request, m_sortColumn),
                                   request);
            std::ranges::sort(keyed);
            std::ranges::transform(keyed, m_rows.begin(), &std::pair<Count, RequestIndex>::second);
        }
        endResetModel();
    }

    std::shared_ptr<const ReplayReport> m_report;
    std::vector<RequestIndex> m_rows;
    std::string m_filter; ///< In lower case.
    Column m_sortColumn = Number;
    bool m_isDescending = false;
};

namespace {

class SpanBars : public QStyledItemDelegate {
public:
    SpanBars(Workspace& workspace, RequestsModel& model)
        : QStyledItemDelegate(&model), m_workspace(workspace), m_model(model) {}

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        QStyleOptionViewItem plain = option;
        plain.state &= ~QStyle::State_HasFocus;
        QStyledItemDelegate::paint(painter, plain, index);
        const QRectF cell = option.rect;
        if (index.column() != RequestsModel::Spans || cell.width() < 48)
            return;
        Scene bar;
        drawSpans(bar, {cell.x() + 9, cell.center().y() - 5, cell.width() - 18, 10},
                  spansOf(m_model.outcomeAt(index.row())));
        paintScene(*painter, bar, m_workspace.theme());
    }

private:
    Workspace& m_workspace;
    RequestsModel& m_model;
};

} // namespace

RequestsTable::RequestsTable(Workspace& workspace)
    : m_workspace(workspace), m_replayer(Replayer::of(workspace)), m_model(new RequestsModel(this)) {
    constexpr std::array<int, RequestsModel::ColumnCount> widths = {88, 204, 72, 72, 104, 188, 76, 80, 180};
    setObjectName("requestsTable");
    setAccessibleName("Requests");
    setModel(m_model);
    setItemDelegate(new SpanBars(workspace, *m_model));
    setShowGrid(false);
    setWordWrap(false);
    setTabKeyNavigation(false);
    setSelectionBehavior(SelectRows);
    setSelectionMode(SingleSelection);
    verticalHeader()->hide();
    verticalHeader()->setMinimumSectionSize(20);
    verticalHeader()->setDefaultSectionSize(20);
    QHeaderView* header = horizontalHeader();
    header->setHighlightSections(false);
    header->setStretchLastSection(true);
    header->setSortIndicator(-1, Qt::AscendingOrder);
    header->setSortIndicatorClearable(true);
    setSortingEnabled(true);
    for (int column = 0; const int width : widths)
        setColumnWidth(column++, width);

    connect(selectionModel(), &QItemSelectionModel::selectionChanged, this, [this](const QItemSelection& chosen) {
        if (!m_isFollowing && !chosen.isEmpty())
            m_workspace.select({.request = m_model->requestAt(chosen.front().top())});
    });
    connect(this, &QTableView::activated, this,
            [this](const QModelIndex& index) { m_workspace.activate({.request = m_model->requestAt(index.row())}); });
    connect(m_model, &QAbstractItemModel::modelReset, this, &RequestsTable::follow);
    connect(&workspace, &Workspace::selectionChanged, this, &RequestsTable::follow);
    connect(&m_replayer, &Replayer::replayChanged, this, [this] { m_isCurrent = false; });
    connect(&m_replayer, &Replayer::changed, this, [this] {
        if (isVisible())
            refresh();
    });
}

void RequestsTable::setFilter(const QString& text) {
    m_model->setFilter(text.trimmed().toLower().toStdString());
}

QString RequestsTable::text() {
    refresh();
    std::string text;
    for (int row = -1; row < m_model->rowCount({}); ++row) {
        for (int column = 0; column < RequestsModel::ColumnCount; ++column) {
            if (column == RequestsModel::Spans)
                continue;
            text += row < 0 ? m_model->headerData(column, Qt::Horizontal, Qt::DisplayRole).toString().toStdString()
                            : m_model->textOf(m_model->requestAt(row), static_cast<RequestsModel::Column>(column));
            text += column + 1 < RequestsModel::ColumnCount ? '\t' : '\n';
        }
    }
    return toQt(text);
}

void RequestsTable::showEvent(QShowEvent* event) {
    refresh();
    QTableView::showEvent(event);
}

void RequestsTable::paintEvent(QPaintEvent* event) {
    QTableView::paintEvent(event);
    if (m_model->rowCount({}) > 0)
        return;
    QPainter painter(viewport());
    painter.setPen(palette().placeholderText().color());
    painter.drawText(viewport()->rect(), Qt::AlignCenter,
                     m_model->hasReport() ? "No row matches the filter" : "No workload has been replayed");
}

void RequestsTable::refresh() {
    const std::shared_ptr<const Result>& shown = m_replayer.shown();
    if (!std::exchange(m_isCurrent, true))
        m_model->setReport(shown && shown->replay->hasOutcomes ? shown->replay : nullptr);
    m_replayer.want();
}

void RequestsTable::follow() {
    const QScopedValueRollback following(m_isFollowing, true);
    const QModelIndex index = m_model->indexOf(m_workspace.selection().request);
    if (!index.isValid())
        clearSelection();
    else if (!selectionModel()->isRowSelected(index.row()))
        setCurrentIndex(index);
}

} // namespace kvatlas
