#pragma once

#include <QStackedWidget>

class QTabBar;

namespace kvatlas {

class SourcePage;

/// The pages of the open sources, and a strip with a tab for each.
class SourceTabs : public QStackedWidget {
    Q_OBJECT

public:
    SourceTabs();

    /// To stand beside the menus, which must take it.
    [[nodiscard]] QWidget* strip() const { return m_strip; }
    /// In the order of their tabs.
    [[nodiscard]] QList<SourcePage*> pages() const;
    [[nodiscard]] QString labelOf(const SourcePage& page) const;
    void add(SourcePage* page);
    void remove(SourcePage* page);
    void step(int tabs);
    void relabel();

signals:
    void newWanted();
    void closeWanted(kvatlas::SourcePage* page);
    void menuWanted(kvatlas::SourcePage* page, QPoint at);

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    [[nodiscard]] SourcePage* pageAt(int tab) const;

    QWidget* m_strip;
    QTabBar* m_tabs;
};

} // namespace kvatlas
