#include "pipeline/proposal/formula_search.h"

#include "base/errors.h"

#include <cmath>
#include <fmt/core.h>
#include <set>

namespace kvatlas::proposal {
namespace {

/// A formula with its value at each sighting.
struct Column {
    std::string text;
    std::vector<double> values;
    std::size_t cost = 0;
};

/// Nothing if it has no value at one of them.
std::optional<Column> columnOf(const std::string& formula, const Sightings& sightings, bool isTest = false) try {
    Column column{formula};
    for (const Sighting& sighting : sightings) {
        const Value value = sighting.vocabulary->valueOf(formula, sighting.scope);
        column.values.push_back(isTest ? static_cast<double>(value.isTrue()) : value.number());
    }
    return column;
} catch (const InputError&) {
    return std::nullopt;
}

std::vector<double> wantedOf(const Sightings& sightings) {
    std::vector<double> wanted;
    wanted.reserve(sightings.size());
    for (const Sighting& sighting : sightings)
        wanted.push_back(static_cast<double>(sighting.number));
    return wanted;
}

/// Of those with equal values only the simplest stays.
std::vector<Column> termsOf(const std::vector<std::string>& units, const Sightings& sightings) {
    std::vector<Column> terms;
    for (const std::string& unit : units) {
        if (std::optional<Column> column = columnOf(unit, sightings))
            terms.push_back(std::move(*column));
        // It often equals slot * page, which says more.
        if (unit == "group_offset" && !terms.empty() && terms.back().text == unit)
            terms.back().cost = 2;
    }
    const auto extend = [&](const std::vector<std::string>& factors, bool divides) {
        const std::size_t known = terms.size();
        for (const std::string& factor : factors) {
            const std::optional<Column> column = columnOf(factor, sightings);
            for (std::size_t index = 0; column && index < known; ++index) {
                Column term = terms[index];
                term.text =
                    divides ? fmt::format("{} / {}", term.text, factor) : fmt::format("{} * {}", factor, term.text);
                ++term.cost;
                for (std::size_t at = 0; at < term.values.size(); ++at)
                    term.values[at] =
                        divides ? term.values[at] / column->values[at] : term.values[at] * column->values[at];
                // Formulas round a quotient down, so only an exact one is the same there.
                if (std::ranges::all_of(term.values, [](double value) { return value == std::floor(value); }))
                    terms.push_back(std::move(term));
            }
        }
    };
    extend({"blocks", "planned_blocks"}, false);
    extend({"slot", "slots"}, false);
    extend({"2", "rows", "heads"}, true);
    const auto halvesFirst = [](const Column& term) { return std::pair(term.cost, !term.text.ends_with(" / 2")); };
    std::ranges::stable_sort(terms, {}, halvesFirst);
    std::set<std::vector<double>> seen;
    std::erase_if(terms, [&](const Column& term) { return !seen.insert(term.values).second; });
    return terms;
}

bool fitsAll(std::string_view formula, const Sightings& sightings) {
    const std::optional<Column> column = columnOf(std::string(formula), sightings);
    return column && column->values == wantedOf(sightings);
}

} // namespace

std::optional<std::string> firstThatFits(const std::vector<std::string>& formulas, const Sightings& sightings) {
    const auto found =
        std::ranges::find_if(formulas, [&](const std::string& each) { return fitsAll(each, sightings); });
    return found == formulas.end() ? std::nullopt : std::optional(*found);
}

std::optional<std::string> findSum(const std::vector<std::string>& units, const Sightings& sightings) {
    const std::vector<double> wanted = wantedOf(sightings);
    const std::vector<Column> terms = termsOf(units, sightings);
    std::map<std::vector<double>, const Column*> byValues;
    for (const Column& term : terms)
        byValues.emplace(term.values, &term);
    if (const auto alone = byValues.find(wanted); alone != byValues.end())
        return alone->second->text;

    // A longer sum that fits is more likely chance than the engine's rule.
    std::size_t least = 4;
    std::optional<std::string> best;
    for (const double sign : {1, -1}) {
        for (const Column& first : terms) {
            std::vector<double> rest = wanted;
            for (std::size_t at = 0; at < rest.size(); ++at)
                rest[at] = sign * (rest[at] - first.values[at]);
            const auto second = byValues.find(rest);
            if (second == byValues.end() || first.cost + second->second->cost >= least)
                continue;
            least = first.cost + second->second->cost;
            const bool leads = sign < 0 || first.values >= rest;
            best = fmt::format("{} {} {}", leads ? first.text : second->second->text, sign < 0 ? '-' : '+',
                               leads ? second->second->text : first.text);
        }
    }
    return best;
}

std::optional<std::string> findCondition(const std::vector<std::string>& tests, const Sightings& sightings) {
    const std::vector<double> wanted = wantedOf(sightings);
    if (std::ranges::count(wanted, 0.0) == 0)
        return "";
    std::vector<Column> columns;
    for (const std::string& test : tests) {
        std::optional<Column> column = columnOf(test, sightings, true);
        if (column && column->values == wanted)
            return test;
        if (column)
            columns.push_back(std::move(*column));
    }
    for (const bool needsBoth : {true, false}) {
        for (auto first = columns.begin(); first != columns.end(); ++first) {
            for (auto second = first + 1; second != columns.end(); ++second) {
                std::size_t at = 0;
                while (at < wanted.size() &&
                       (first->values[at] + second->values[at] >= (needsBoth ? 2 : 1)) == (wanted[at] != 0))
                    ++at;
                if (at == wanted.size())
                    return fmt::format("{} {} {}", first->text, needsBoth ? "&&" : "||", second->text);
            }
        }
    }
    return std::nullopt;
}

} // namespace kvatlas::proposal
