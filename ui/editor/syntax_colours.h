#pragma once

#include "figure/scene/theme.h"

#include <QSyntaxHighlighter>

namespace kvatlas {

/// Colours a proposal: JSON with comments, whose strings may be formulas. Lines of PyTorch come out well enough too.
class SyntaxColours : public QSyntaxHighlighter {
public:
    enum class Language { Proposal, Python };

    SyntaxColours(QTextDocument* text, Language language) : QSyntaxHighlighter(text), m_language(language) {}

    void setTheme(Theme theme);

protected:
    void highlightBlock(const QString& line) override;

private:
    void colour(qsizetype from, qsizetype length, Ink ink);

    Language m_language;
    Theme m_theme;
};

} // namespace kvatlas
