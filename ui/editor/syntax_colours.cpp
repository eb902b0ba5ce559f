#include "ui/editor/syntax_colours.h"

#include "ui/widgets/painting.h"

#include <QRegularExpression>

namespace kvatlas {

void SyntaxColours::setTheme(Theme theme) {
    if (std::exchange(m_theme, theme).dark != theme.dark)
        rehighlight();
}

void SyntaxColours::colour(qsizetype from, qsizetype length, Ink ink) {
    setFormat(static_cast<int>(from), static_cast<int>(length), toQt(m_theme[ink]));
}

void SyntaxColours::highlightBlock(const QString& line) {
    constexpr int inComment = 1;
    static const QRegularExpression proposalTokens(
        R"re((?<comment>//.*|/\*.*?(?:\*/|(?<open>$)))|(?<string>"(?:[^"\\]++|\\.)*+"?)(?<key>\s*:)?|)re"
        R"re((?<value>\b(?:\d[\w.]*|true|false|null)\b)|[{}\[\],])re");
    static const QRegularExpression pythonTokens(
        R"re((?<comment>#.*)|(?<value>\b\d[\w.]*)|(?<word>\b(?:for|in|if|else|def|return|import)\b))re");
    static const QRegularExpression numbers(R"(\b\d[\w.]*)");

    qsizetype from = 0;
    setCurrentBlockState(0);
    if (previousBlockState() == inComment) {
        const qsizetype end = line.indexOf("*/");
        from = end < 0 ? line.size() : end + 2;
        colour(0, from, Ink::Muted);
        setCurrentBlockState(end < 0 ? inComment : 0);
    }
    const QRegularExpression& tokens = m_language == Language::Python ? pythonTokens : proposalTokens;
    for (const QRegularExpressionMatch& token : tokens.globalMatch(line, from)) {
        const qsizetype start = token.capturedStart();
        if (token.hasCaptured("key") || token.hasCaptured("word")) {
            colour(start, token.capturedLength(), Ink::Accent);
        } else if (token.hasCaptured("string")) {
            for (const QRegularExpressionMatch& number : numbers.globalMatch(token.captured()))
                colour(start + number.capturedStart(), number.capturedLength(), Ink::Good);
        } else {
            colour(start, token.capturedLength(), token.hasCaptured("value") ? Ink::Good : Ink::Muted);
        }
        if (token.hasCaptured("open"))
            setCurrentBlockState(inComment);
    }
}

} // namespace kvatlas
