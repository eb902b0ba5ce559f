#include "ui/frame/view_tabs.h"

#include "ui/widgets/icons.h"

#include <QBoxLayout>
#include <QButtonGroup>
#include <QStackedWidget>
#include <QTabBar>
#include <QToolButton>

namespace kvatlas {

ViewTabs::ViewTabs(const std::vector<ViewSpec>& views)
    : m_tabs(new QTabBar), m_switch(new QButtonGroup(this)), m_line(new QHBoxLayout), m_stack(new QStackedWidget) {
    m_stack->setObjectName("views");
    m_tabs->setObjectName("viewTabs");
    m_tabs->setAccessibleName("Views");
    m_tabs->setDrawBase(false);
    m_tabs->setExpanding(false);
    m_line->setContentsMargins(4, 0, 0, 0);
    m_line->setSpacing(0);
    m_line->addWidget(m_tabs);
    m_line->addStretch();
    for (const ViewSpec& view : views) {
        const int index = m_stack->addWidget(view.widget);
        const QString hint = QString("%1 (Ctrl+%2)").arg(view.question).arg(index + 1);
        const bool leads = *view.iconName != '\0';
        if (leads) {
            const int tab = m_tabs->addTab(icon(view.iconName), view.widget->accessibleName());
            m_icons += m_tabs->tabIcon(tab);
            m_tabs->setTabToolTip(tab, hint);
            m_tabs->setTabData(tab, index);
        }
        m_tabOfView.push_back(m_tabs->count() - 1);
        const bool isFollowed = &view != &views.back() && *std::next(&view)->iconName == '\0';
        if (leads && !isFollowed)
            continue;
        auto* button = new QToolButton;
        button->setObjectName(view.widget->objectName() + "Switch");
        button->setProperty("segment", leads ? "first" : isFollowed ? "middle" : "last");
        button->setText(leads ? "Bytes" : view.widget->accessibleName());
        button->setToolTip(hint);
        button->setCheckable(true);
        m_switch->addButton(button, index);
        m_line->addWidget(button);
    }
    auto* bar = new QFrame;
    bar->setObjectName("viewBar");
    bar->setLayout(m_line);
    bar->setFixedHeight(32);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(0);
    layout->addWidget(bar);
    layout->addWidget(m_stack, 1);

    connect(m_tabs, &QTabBar::currentChanged, this, [this](int tab) {
        if (m_tabOfView.at(static_cast<std::size_t>(m_stack->currentIndex())) != tab)
            m_stack->setCurrentIndex(m_tabs->tabData(tab).toInt());
    });
    connect(m_switch, &QButtonGroup::idClicked, m_stack, &QStackedWidget::setCurrentIndex);
    connect(m_stack, &QStackedWidget::currentChanged, this, &ViewTabs::followStack);
    followStack();
}

void ViewTabs::addTool(QWidget* tool) {
    m_line->addWidget(tool);
}

void ViewTabs::resizeEvent(QResizeEvent* /*event*/) {
    constexpr int widthForIcons = 900;
    for (int tab = 0; tab < m_tabs->count(); ++tab)
        m_tabs->setTabIcon(tab, width() < widthForIcons ? QIcon() : m_icons[tab]);
}

void ViewTabs::followStack() {
    const int index = m_stack->currentIndex();
    if (index < 0)
        return;
    const int tab = m_tabOfView.at(static_cast<std::size_t>(index));
    m_tabs->setCurrentIndex(tab);
    for (QAbstractButton* button : m_switch->buttons())
        button->setVisible(m_tabOfView.at(static_cast<std::size_t>(m_switch->id(button))) == tab);
    if (QAbstractButton* button = m_switch->button(index))
        button->setChecked(true);
}

} // namespace kvatlas
