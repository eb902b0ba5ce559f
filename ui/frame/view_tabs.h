#pragma once

#include <QIcon>
#include <QWidget>

class QButtonGroup;
class QHBoxLayout;
class QStackedWidget;
class QTabBar;

namespace kvatlas {

struct ViewSpec {
    QWidget* widget = nullptr; ///< Its accessible name is its title.
    const char* iconName = ""; ///< None if it shares the tab of the view before it.
    const char* question = ""; ///< What it answers, shown on hover.
};

/// The views under one bar of tabs. Those that share a tab have a switch beside the bar.
class ViewTabs : public QWidget {
public:
    explicit ViewTabs(const std::vector<ViewSpec>& views);

    /// Holds every view, in order. The tabs follow it.
    [[nodiscard]] QStackedWidget& stack() const { return *m_stack; }
    /// At the bar's right end.
    void addTool(QWidget* tool);

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    void followStack();

    QTabBar* m_tabs;
    QButtonGroup* m_switch;
    QHBoxLayout* m_line;
    QStackedWidget* m_stack;
    QList<QIcon> m_icons; ///< Of the tabs, which do without them in a narrow bar.
    std::vector<int> m_tabOfView;
};

} // namespace kvatlas
