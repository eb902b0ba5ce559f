#include "ui/editor/glossary.h"

#include "ui/widgets/painting.h"

#include <QRegularExpression>

namespace kvatlas {
namespace {

/// What surrounds a place in a text that need not be JSON yet.
struct TextContext {
    bool isInComment = false;
    bool isInString = false;
    bool isAtKey = false;
    QString key; ///< Whose value this is.
};

TextContext contextInText(const QString& text, qsizetype at) {
    static const QRegularExpression tokens(
        R"re((?<comment>//[^\n]*|/\*[\s\S]*?(?:\*/|\z))|"(?<string>(?:[^"\\\n]++|\\.)*+)(?<closed>")?|[{}\[\],:])re");
    TextContext context;
    QString brackets;
    for (const QRegularExpressionMatch& token : tokens.globalMatch(text.left(at))) {
        const QChar first = token.captured().front();
        const bool isLast = token.capturedEnd() == at;
        context.isInComment = isLast && first == '/' && !token.captured().endsWith("*/");
        context.isInString = isLast && first == '"' && !token.hasCaptured("closed");
        if (first == '"' && context.isAtKey)
            context.key = token.captured("string");
        else if (first == '{' || first == '[')
            brackets += first;
        else if (first == '}' || first == ']')
            brackets.chop(1);
        if (first != '"' && first != '/')
            context.isAtKey = first == '{' || (first == ',' && brackets.endsWith('{'));
    }
    return context;
}

bool isLetterOfName(QChar letter) {
    return letter.isLetterOrNumber() || letter == '_' || letter == '.';
}

qsizetype startOfName(const QString& text, qsizetype at) {
    while (at > 0 && isLetterOfName(text[at - 1]))
        --at;
    return at;
}

/// Without what stands for the user's own words: "has." of "has.ROLE", "round_up(" of "round_up(a, b)".
QString typedFormOf(const ProposalTerm& term) {
    static const QRegularExpression placeholder(R"((?<=\.)[A-Z]+$|(?<=\().*)");
    return toQt(term.name).remove(placeholder);
}

bool takesFormula(const QString& key) {
    return !QStringList{"format", "name", "of", "view", "allocate", "slice", "align", "concatenate", "reserve"}
                .contains(key);
}

/// The tensors that the text's steps have made by then.
QList<Completion> tensorsNamedIn(const QString& text) {
    static const QRegularExpression making(R"re("(allocate|slice|align|concatenate|reserve)"\s*:\s*"(\w+)")re");
    QList<Completion> tensors;
    for (const QRegularExpressionMatch& step : making.globalMatch(text)) {
        if (std::ranges::count(tensors, step.captured(2), &Completion::text) == 0)
            tensors += {step.captured(2), "made by " + step.captured(1), ""};
    }
    return tensors;
}

} // namespace

void Glossary::follow(const Result& result) try {
    if (std::exchange(m_command, commandLine(result)) == commandLine(result) &&
        m_config.values == result.scenario.config.values)
        return;
    m_config = result.scenario.config;
    m_names = proposalNames(result);
} catch (const InputError&) {
    m_names.clear();
}

const ProposalTerm* Glossary::termAt(const QString& text, qsizetype at) const {
    const TextContext context = contextInText(text, at);
    if (!context.isInString || (!context.isAtKey && !takesFormula(context.key)))
        return nullptr;
    const qsizetype start = startOfName(text, at);
    while (at < text.size() && isLetterOfName(text[at]))
        ++at;
    const QString word = text.mid(start, at - start);
    const std::vector<ProposalTerm>& terms = context.isAtKey ? m_keys : m_names;
    const auto found = std::ranges::find_if(terms, [&](const ProposalTerm& term) {
        const QString form = typedFormOf(term);
        return form == word || form == word + "(" || (form.endsWith('.') && word.startsWith(form));
    });
    if (found != terms.end())
        return &*found;
    // Such as k.bytes.
    const auto member = std::ranges::find(terms, word.section('.', -1).toStdString(), &ProposalTerm::name);
    return member == terms.end() ? nullptr : &*member;
}

QList<Completion> Glossary::keyCompletions(const QString& ending) const {
    static const QRegularExpression keyed(R"re("(\w+)":)re");
    QList<Completion> keys;
    for (const ProposalTerm& term : m_keys)
        keys += {toQt(term.name), toQt(term.help), ending};
    // Some keys are told only in a step's example.
    for (const ProposalTerm& term : m_keys) {
        for (const QRegularExpressionMatch& key : keyed.globalMatch(toQt(term.value))) {
            if (term.value.starts_with('{') && std::ranges::count(keys, key.captured(1), &Completion::text) == 0)
                keys += {key.captured(1), "as in " + toQt(term.value), ending};
        }
    }
    return keys;
}

CompletionOffer Glossary::completionsAt(const QString& text, qsizetype at, bool isAsked) const {
    const TextContext context = contextInText(text, at);
    const QString word = text.mid(startOfName(text, at), at - startOfName(text, at));
    const QChar next = at < text.size() ? text[at] : QChar('\n');
    if (context.isInComment || isLetterOfName(next) || (word.isEmpty() ? !isAsked : word.front().isDigit()))
        return {};
    QList<Completion> all;
    if (context.isAtKey) {
        all = keyCompletions(context.isInString && next == '"' ? "" : "\": ");
    } else if (context.key == "of") {
        all = tensorsNamedIn(text.left(at));
    } else if (takesFormula(context.key)) {
        for (const ProposalTerm& term : m_names)
            all += {typedFormOf(term), toQt(term.value.empty() ? term.help : "= " + term.value + "  " + term.help), ""};
    }
    all = completionsLike(word, all);
    // Outside a string, a word brings its own quotes.
    for (Completion& each : all) {
        if (!context.isInString) {
            each.text.prepend('"');
            each.ending = context.isAtKey ? each.ending : "\"";
        }
    }
    return {word.size(), all};
}

QString Glossary::describe(const ProposalTerm& term) const {
    const bool isKey = std::ranges::any_of(m_keys, [&](const ProposalTerm& key) { return &key == &term; });
    return toQt(printable(term.name + (isKey || term.value.empty() ? "" : " = " + term.value) + ": " + term.help));
}

QString Glossary::reference(Theme theme) const {
    const auto text = [](const std::string& plain) { return toQt(printable(plain)).toHtmlEscaped(); };
    const auto code = [&](const std::string& plain, Ink ink) {
        return QString("<span style=\"font-family:'%1'; font-size:11px; color:%2\">%3</span>")
            .arg(toQt(monoFont).family(), toQt(theme[ink]).name(), text(plain));
    };
    const auto row = [&](const ProposalTerm& term, const QString& rest) {
        return "<tr><td width='112'>" + code(term.name, Ink::Accent) + "</td><td>" + rest + "</td></tr>";
    };
    QString markup = "<table cellspacing='3'><tr><td colspan='2'><b>Steps and their keys</b></td></tr>";
    for (const ProposalTerm& term : m_keys)
        markup += row(term, text(term.help) + "<br>" + code(term.value, Ink::Muted));
    markup += "<tr><td colspan='2'><br><b>Names in formulas, as they are in this plan</b></td></tr>";
    for (const ProposalTerm& term : m_names)
        markup += row(term, (term.value.empty() ? "" : code(term.value, Ink::Good) + " &nbsp;") + text(term.help));
    return markup + "</table>";
}

} // namespace kvatlas
