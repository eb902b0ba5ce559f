#pragma once

#include "figure/scene/subject.h"

#include <QTextBrowser>

namespace kvatlas {

class Workspace;

/// The selection's figures and the arithmetic behind them; the whole plan's when nothing is selected.
class Inspector : public QTextBrowser {
    Q_OBJECT

public:
    explicit Inspector(Workspace& workspace);

    /// What it shows, a line for each fact.
    [[nodiscard]] QString plainFacts() const;

protected:
    void contextMenuEvent(QContextMenuEvent* event) override;
    void showEvent(QShowEvent* event) override;

private:
    void rebuild();

    Workspace& m_workspace;
    std::vector<Subject> m_places; ///< Where its links lead.
    bool m_showsWhole = false;
};

} // namespace kvatlas
