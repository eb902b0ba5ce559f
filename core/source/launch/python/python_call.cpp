#include "source/launch/python/python_call.h"

#include "base/errors.h"
#include "base/json_word.h"
#include "base/scan.h"
#include "base/text.h"
#include "engines/engines.h"
#include "plan/family/flag_file.h"
#include "source/launch/python/python_tokens.h"
#include "source/placeholders.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

constexpr std::size_t maxPythonCalls = 64;
constexpr int maxLiteralDepth = 16;

using Literal = std::optional<nlohmann::json>;
using Keywords = std::vector<std::pair<std::string, PythonTokens>>;

PythonTokens withinBrackets(PythonTokens tokens) {
    return tokens.subspan(1, tokens.size() - 2);
}

Literal numberOf(const std::string& text) {
    const std::string digits = scan::replaced(text, "_", "");
    if (const std::optional<Count> whole = parseCount(digits))
        return nlohmann::json(*whole);
    const std::optional<double> number = parseFinite(digits);
    return number ? Literal(*number) : std::nullopt;
}

class PythonProgram {
public:
    PythonProgram(std::string_view text, const Site& site) : m_statements(pythonStatements(text)), m_site(site) {
        for (const PythonStatement& statement : m_statements)
            takeBindings(statement.tokens);
    }

    std::vector<Launch> launches() {
        std::vector<Launch> found;
        for (const PythonStatement& statement : m_statements) {
            const PythonTokens tokens = statement.tokens;
            takeVariable(statement);
            for (std::size_t at = 0; at + 1 < tokens.size() && found.size() < maxPythonCalls; ++at) {
                if (const EngineFamily* family = tokens[at + 1].is("(") ? familyOfClass(tokens.first(at + 1)) : nullptr)
                    found.push_back(launchOf(*family, tokens.subspan(at)));
            }
        }
        return found;
    }

private:
    /// Counts every way in which a name may get a value, or its value may change.
    void takeBindings(PythonTokens tokens) {
        const std::string& first = tokens.front().text;
        if (scan::isAmong(first, {"from", "import"}) && tokens.size() > 1) {
            for (const PythonToken& token : tokens.subspan(first == "from" ? 2 : 1))
                m_imports[token.text] = tokens[1].text;
        }
        std::size_t targets = 0;
        for (std::size_t at = 1; at < tokens.size(); ++at) {
            const std::string& text = tokens[at].text;
            const bool assigns = tokens[at].kind == PythonToken::Kind::Sign && text.ends_with('=') &&
                                 !scan::isAmong(text, {"==", "!=", "<=", ">="});
            if ((assigns && tokens[at].depth == 0) || (first == "for" && targets == 0 && tokens[at].is("in")))
                targets = at;
            if (tokens[at].is(":=") ||
                (at + 1 < tokens.size() && tokens[at].is(".") &&
                 scan::isAmong(tokens[at + 1].text, {"update", "pop", "append", "setdefault", "extend"})))
                m_bindings[tokens[at - 1].text].emplace_back();
            if (tokens[at - 1].is("as") || tokens[at - 1].is("for") || tokens[at - 1].is("lambda"))
                m_bindings[text].emplace_back();
        }
        if (scan::isAmong(first, {"def", "async", "global", "nonlocal", "del", "from", "import"}))
            targets = tokens.size();
        const bool isPlain = targets > 0 && targets < tokens.size() && tokens[targets].is("=") &&
                             (targets == 1 || (tokens[1].is(":") && first != "else"));
        for (std::size_t at = 0; at < (isPlain ? 1 : targets); ++at) {
            // An attribute is another name, and a parameter's default is only read.
            if (tokens[at].kind == PythonToken::Kind::Name &&
                (at == 0 || (!tokens[at - 1].is(".") && (first != "def" || !tokens[at - 1].is("=")))))
                m_bindings[tokens[at].text].push_back(isPlain ? tokens.subspan(targets + 1) : PythonTokens());
        }
    }

    /// As in os.environ["NAME"] = "value". That holds for certain until its block ends.
    void takeVariable(const PythonStatement& statement) {
        for (auto& [name, set] : m_variables) {
            if (statement.indent < set.second)
                set = {unsureValue(name, "it is set in another block"), 0};
        }
        const PythonTokens tokens = statement.tokens;
        const auto has = [&](std::string_view word) {
            return std::ranges::count(tokens, word, &PythonToken::text) > 0;
        };
        if (!has("environ") && !has("putenv"))
            return;
        for (std::size_t at = 0; at + 2 < tokens.size(); ++at) {
            const std::string& name = tokens[at].text;
            if (tokens[at].kind != PythonToken::Kind::String || !affectsAnyPlan(name))
                continue;
            const bool isItem = tokens[at + 1].is("]") && tokens[at + 2].is("=");
            const bool isDefault = at == 6 && tokens[4].is("setdefault");
            if (isDefault ? m_variables.contains(name) : !isItem && !has("update") && !has("putenv"))
                continue;
            const Literal value = isDefault           ? literalOf(withinBrackets(tokens.subspan(at + 1)), 0)
                                  : isItem && at == 4 ? literalOf(tokens.subspan(at + 3), 0)
                                                      : std::nullopt;
            m_variables[name] = {value ? wordOf(*value) : unsureValue(name, "it is not a plain literal"),
                                 statement.indent};
        }
    }

    /// The tokens end at the class's name.
    [[nodiscard]] const EngineFamily* familyOfClass(PythonTokens tokens) const {
        const std::size_t count = tokens.size();
        if (count > 1 && (tokens[count - 2].is("class") || tokens[count - 2].is("def")))
            return nullptr;
        const std::string& name = tokens.back().text;
        const std::string& holder = count > 2 && tokens[count - 2].is(".") ? tokens[count - 3].text : name;
        const auto imported = m_imports.find(holder);
        for (const EngineFamily* family : engineFamilies()) {
            const std::string_view program = family->launcher().program();
            // A piece of a program may lack its imports. People shorten SGLang's name to sgl.
            const bool isOwn = imported != m_imports.end() ? imported->second == program
                               : holder != name            ? holder.size() > 2 && program.starts_with(holder)
                                                : !m_bindings.contains(name) && family == engineFamilies().front();
            if (isOwn && std::ranges::count(family->launcher().pythonClasses(), name) > 0)
                return family;
        }
        return nullptr;
    }

    [[nodiscard]] PythonTokens boundTo(PythonTokens tokens) const {
        const auto found = tokens.size() == 1 && tokens[0].kind == PythonToken::Kind::Name
                               ? m_bindings.find(tokens[0].text)
                               : m_bindings.end();
        return found != m_bindings.end() && found->second.size() == 1 ? found->second.front() : PythonTokens();
    }

    /// Of a call's arguments or a dict's items. One without a name has an empty one. Nothing if a ** hides some.
    std::optional<Keywords> keywordsOf(PythonTokens bracketed, int depth) {
        m_site.budget->spend(bracketed.size());
        Keywords keywords;
        for (const PythonTokens item : splitAtSign(withinBrackets(bracketed), ",")) {
            if (item.size() > 2 && item[1].is(bracketed[0].is("{") ? ":" : "=")) {
                if (bracketed[0].is("{") && item[0].kind != PythonToken::Kind::String)
                    return std::nullopt;
                keywords.emplace_back(item[0].text, item.subspan(2));
            } else if (!item.empty() && item[0].is("**")) {
                PythonTokens more = item.size() == 2 ? boundTo(item.subspan(1)) : item.subspan(1);
                more = more.subspan(!more.empty() && more[0].is("dict") ? 1 : 0);
                const std::optional<Keywords> inner =
                    !more.empty() && bracketedTokens(more) == more.size() && depth < maxLiteralDepth
                        ? keywordsOf(more, depth + 1)
                        : std::nullopt;
                if (!inner || std::ranges::count(*inner, "", &Keywords::value_type::first) > 0)
                    return std::nullopt;
                std::ranges::copy(*inner, std::back_inserter(keywords));
            } else {
                keywords.emplace_back("", item);
            }
        }
        return keywords;
    }

    Literal collectionOf(PythonTokens bracketed, bool isObject, int depth) {
        const std::optional<Keywords> items = keywordsOf(bracketed, depth);
        if (!items)
            return std::nullopt;
        nlohmann::json values = isObject ? nlohmann::json::object() : nlohmann::json::array();
        for (const auto& [key, item] : *items) {
            Literal value = literalOf(item, depth + 1);
            if (!value || key.empty() == isObject)
                return std::nullopt;
            (isObject ? values[key] : values.emplace_back()) = std::move(*value);
        }
        const bool isGrouping = !isObject && bracketed[0].is("(") && values.size() == 1;
        return Literal(std::in_place, isGrouping ? values.front() : values);
    }

    /// As in 32 * 1024.
    Literal productOf(const std::vector<PythonTokens>& factors, int depth) {
        Count product = 1;
        for (const PythonTokens factor : factors) {
            const Literal value = literalOf(factor, depth + 1);
            if (!value || !value->is_number_unsigned() ||
                __builtin_mul_overflow(product, value->get<Count>(), &product))
                return std::nullopt;
        }
        return nlohmann::json(product);
    }

    Literal literalOf(PythonTokens tokens, int depth) {
        if (tokens.empty() || depth > maxLiteralDepth)
            return std::nullopt;
        const PythonToken& first = tokens.front();
        m_site.budget->spend(tokens.size() + first.text.size());
        if (bracketedTokens(tokens) == tokens.size())
            return collectionOf(tokens, first.is("{"), depth);
        if ((first.is("dict") || first.text.ends_with("Config")) && tokens.size() > 1 &&
            bracketedTokens(tokens.subspan(1)) == tokens.size() - 1)
            return collectionOf(tokens.subspan(1), true, depth);
        if (const std::vector<PythonTokens> factors = splitAtSign(tokens, "*"); factors.size() > 1)
            return productOf(factors, depth);
        if (tokens.size() == 2 && first.is("-") && tokens[1].text == "1")
            return nlohmann::json(-1);
        if (tokens.size() == 3 && first.is("torch") && scan::holds(tokens[2].text, "float"))
            return nlohmann::json(tokens[2].text);
        if (tokens.size() > 1)
            return std::nullopt;
        if (first.kind == PythonToken::Kind::String)
            return nlohmann::json(first.text);
        if (first.kind == PythonToken::Kind::Number)
            return numberOf(first.text);
        if (first.is("True") || first.is("False") || first.is("None"))
            return Literal(std::in_place, first.is("None") ? nlohmann::json() : nlohmann::json(first.is("True")));
        return literalOf(boundTo(tokens), depth + 1);
    }

    /// The tokens begin at the class's name.
    Launch launchOf(const EngineFamily& family, PythonTokens tokens) {
        const EngineLauncher& launcher = family.launcher();
        Launch launch{.family = &family, .site = m_site.inner(), .isPython = true};
        const std::size_t length = bracketedTokens(tokens.subspan(1));
        const std::optional<Keywords> keywords = length > 0 ? keywordsOf(tokens.subspan(1, length), 0) : std::nullopt;
        if (!keywords) {
            launch.obstacle =
                fmt::format("the keywords of Python's {}(...) are {}; give the model and its flags instead",
                            tokens[0].text, length > 0 ? "in a ** that only running it would fill" : "cut off");
            return launch;
        }
        for (const auto& [keyword, written] : *keywords) {
            const Literal value = literalOf(written, 0);
            if (keyword.empty() || keyword == launcher.modelKeyword())
                launch.words.insert(launch.words.begin(),
                                    value ? wordOf(*value) : unsureValue("model", "it is not a literal"));
            else if (value)
                std::ranges::move(launcher.keywordWords(keyword, *value), std::back_inserter(launch.words));
            else
                launch.words.push_back(unsureFlags(keyword, dashedFlag(keyword)));
        }
        for (const auto& [name, set] : m_variables)
            launch.environment[name] = set.first;
        return launch;
    }

    std::vector<PythonStatement> m_statements;
    const Site& m_site;
    std::map<std::string, std::vector<PythonTokens>> m_bindings; ///< A binding that is no plain assignment is empty.
    std::map<std::string, std::string> m_imports;                ///< The package that each name comes from.
    std::map<std::string, std::pair<std::string, std::size_t>> m_variables; ///< With the indent of the line.
};

} // namespace

bool isPythonLaunch(std::string_view text) {
    const bool isScript = text.starts_with("#!") && !scan::holds(scan::firstLine(text), "python");
    // A traceback quotes lines of a program.
    if (isScript || scan::holds(text, "File \""))
        return false;
    return std::ranges::any_of(engineFamilies(), [&](const EngineFamily* family) {
        return std::ranges::any_of(family->launcher().pythonClasses(),
                                   [&](std::string_view name) { return scan::holds(text, fmt::format("{}(", name)); });
    });
}

std::vector<Launch> findPythonLaunches(std::string_view text, const Site& site) {
    return PythonProgram(text, site).launches();
}

} // namespace kvatlas
