#include "ui/frame/source_tabs.h"

#include "ui/frame/source_page.h"
#include "ui/panels/allocation_bar.h"
#include "ui/widgets/icons.h"
#include "ui/widgets/painting.h"

#include <QBoxLayout>
#include <QMouseEvent>
#include <QTabBar>
#include <QToolButton>

namespace kvatlas {
namespace {

/// What tells two tabs of one model apart.
QString variantOf(const SourcePage& page) {
    const std::shared_ptr<const Result>& result = page.workspace().result();
    if (!result)
        return {};
    return toQt(printable(result->plan.proposalName.empty() ? result->plan.engine : result->plan.proposalName));
}

} // namespace

SourceTabs::SourceTabs() : m_strip(new QWidget), m_tabs(new QTabBar) {
    m_tabs->setObjectName("sourceTabs");
    m_tabs->setAccessibleName("Open sources");
    m_tabs->setDrawBase(false);
    m_tabs->setExpanding(false);
    m_tabs->setMovable(true);
    m_tabs->setIconSize({14, 14});
    m_tabs->setFocusPolicy(Qt::NoFocus);
    m_tabs->installEventFilter(this);
    QToolButton* another = iconButton("add", "New tab (Ctrl+N)", "newTab");
    auto* line = new QHBoxLayout(m_strip);
    line->setContentsMargins({});
    line->setSpacing(4);
    line->addWidget(m_tabs, 0, Qt::AlignBottom);
    line->addWidget(another);
    line->addStretch();
    connect(another, &QToolButton::clicked, this, &SourceTabs::newWanted);
    connect(m_tabs, &QTabBar::currentChanged, this, [this](int tab) {
        if (SourcePage* page = pageAt(tab))
            setCurrentWidget(page);
    });
    connect(this, &QStackedWidget::currentChanged, m_tabs,
            [this] { m_tabs->setCurrentIndex(static_cast<int>(pages().indexOf(currentWidget()))); });
}

SourcePage* SourceTabs::pageAt(int tab) const {
    return m_tabs->tabData(tab).value<SourcePage*>();
}

QList<SourcePage*> SourceTabs::pages() const {
    QList<SourcePage*> all;
    for (int tab = 0; tab < m_tabs->count(); ++tab)
        all += pageAt(tab);
    return all;
}

void SourceTabs::add(SourcePage* page) {
    const int tab = m_tabs->addTab(page->title());
    m_tabs->setTabData(tab, QVariant::fromValue(page));
    QToolButton* closes = iconButton("close", "Close (Ctrl+W)", "closeTab");
    closes->setIconSize({12, 12});
    m_tabs->setTabButton(tab, QTabBar::RightSide, closes);
    connect(closes, &QToolButton::clicked, page, [this, page] { emit closeWanted(page); });
    addWidget(page);
}

void SourceTabs::remove(SourcePage* page) {
    m_tabs->removeTab(static_cast<int>(pages().indexOf(page)));
    removeWidget(page);
}

void SourceTabs::step(int tabs) {
    m_tabs->setCurrentIndex((m_tabs->currentIndex() + tabs + m_tabs->count()) % m_tabs->count());
}

QString SourceTabs::labelOf(const SourcePage& page) const {
    bool sharesModel = false;
    int alike = 0;
    int place = 0;
    for (const SourcePage* other : pages()) {
        if (other->title() != page.title())
            continue;
        if (variantOf(*other) != variantOf(page))
            sharesModel = true;
        else
            ++alike;
        place = other == &page ? alike : place;
    }
    QString label = clippedText(page.title(), 240);
    if (sharesModel && !variantOf(page).isEmpty())
        label += " · " + clippedText(variantOf(page), 160);
    return (place > 1 ? QString("%1 (%2)").arg(label).arg(place) : label).replace("&", "&&");
}

void SourceTabs::relabel() {
    // Scroll buttons keep room for themselves, which a short tab does not fill.
    m_tabs->setUsesScrollButtons(m_tabs->count() > 1);
    for (int tab = 0; tab < m_tabs->count(); ++tab) {
        const SourcePage& page = *pageAt(tab);
        const bool holds = page.allocation().isBusy();
        const QString state = holds ? "Has memory allocated" : page.hasUnsavedWork() ? "Not saved" : "";
        // Any of these lays the strip out again, and this runs on each keystroke.
        if (const QString label = labelOf(page); label != m_tabs->tabText(tab))
            m_tabs->setTabText(tab, label);
        if (state != m_tabs->tabWhatsThis(tab)) {
            m_tabs->setTabWhatsThis(tab, state);
            m_tabs->setTabIcon(tab, icon(holds ? "memory" : state.isEmpty() ? "" : "circle", QPalette::Highlight));
        }
        const QStringList lines{page.title(), variantOf(page), page.workspace().flags().left(120), state};
        m_tabs->setTabToolTip(tab, plainTooltip(lines.join('\n').trimmed().toStdString()));
    }
}

bool SourceTabs::eventFilter(QObject* watched, QEvent* event) {
    if (event->type() == QEvent::ContextMenu) {
        const auto* asked = static_cast<QContextMenuEvent*>(event);
        if (SourcePage* page = pageAt(m_tabs->tabAt(asked->pos())))
            emit menuWanted(page, asked->globalPos());
        return true;
    }
    if (event->type() == QEvent::MouseButtonRelease) {
        const auto* click = static_cast<QMouseEvent*>(event);
        if (SourcePage* page = pageAt(m_tabs->tabAt(click->pos()));
            page != nullptr && click->button() == Qt::MiddleButton)
            emit closeWanted(page);
    }
    return QStackedWidget::eventFilter(watched, event);
}

} // namespace kvatlas
