#include "pipeline/compare/side_names.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/engines.h"
#include "map/strides.h"
#include "pipeline/compare/input_changes.h"

#include <fmt/core.h>
#include <functional>
#include <set>

namespace kvatlas {
namespace {

/// One respect in which layouts can differ, in a word or two. It is empty for a layout that has nothing to say of it.
using Facet = std::function<std::string(const Result&)>;

/// "vLLM 0.36.0", "PR 3404"
std::string engineLabel(const std::string& engine) {
    const std::size_t dash = engine.rfind('-');
    if (dash == std::string::npos)
        return engine;
    const std::string release = engine.substr(dash + 1);
    if (release.starts_with("pr") && parseCount(release.substr(2)))
        return "PR " + release.substr(2);
    const std::string_view title = familyOf(engine).title();
    return engine.substr(0, dash) == scan::lowered(title) ? fmt::format("{} {}", title, release) : engine;
}

std::string authorFacet(const Result& result) {
    if (!result.plan.proposalName.empty())
        return result.plan.proposalName;
    return result.scenario.strategy == Strategy::Engine ? engineLabel(result.plan.engine)
                                                        : std::string(nameOf(result.scenario.strategy));
}

std::string cardFacet(const Result& result) {
    const std::string& title = result.plan.acceleratorTitle;
    return title.substr(0, title.find(" like the ")).substr(title.starts_with("NVIDIA ") ? 7 : 0);
}

std::string orderFacet(const Result& result) {
    for (const View& view : result.map.views()) {
        if (const std::optional<std::string> order = layoutName(view))
            return *order;
    }
    return "";
}

/// As it is asked for, since an fp8 cache is stored as uint8.
std::string dtypeFacet(const Result& result) try {
    const std::vector<ServeFlag> flags = flagsOf(result.scenario).parse(result.scenario.flags).flags;
    const auto asked = std::find_if(flags.rbegin(), flags.rend(), [&](const ServeFlag& flag) {
        return flag.name == flagNamesOf(result.scenario).cacheDtype && !flag.values.empty();
    });
    if (asked != flags.rend() && asked->values.back() != "auto")
        return asked->values.back();
    const auto view = std::ranges::find_if(result.map.views(), [](const View& each) { return !isState(each.role); });
    return view == result.map.views().end() ? "" : std::string(nameOf(view->dtype));
} catch (const InputError&) { // A saved file can hold flags that are unknown here.
    return "";
}

std::string inputLabel(std::string_view input, const std::optional<std::string>& value) {
    constexpr std::size_t longestValue = 16;
    const std::string name(input.substr(input.starts_with("--") ? 2 : input.starts_with("config: ") ? 8 : 0));
    if (!value)
        return "";
    if (input == "proposal")
        return value->ends_with(", edited") ? "edited" : "";
    if (value->starts_with("--")) // Across engines a setting is given as it is typed.
        return value->size() > 2 * longestValue ? name : value->substr(2);
    if (*value == "off")
        return "no-" + name;
    return *value == "on" || value->size() > longestValue ? name : name + " " + *value;
}

/// What each layout says of every input in which one of them differs from the first.
std::vector<std::vector<std::string>> inputLabels(std::span<const NamedLayout> layouts) {
    std::vector<std::string> inputs;
    std::vector<std::vector<std::string>> labels;
    for (std::size_t index = 1; index < layouts.size(); ++index) {
        for (const InputChange& change : inputChanges(layouts[0].result->scenario, layouts[index].result->scenario)) {
            const auto at = static_cast<std::size_t>(std::ranges::find(inputs, change.name) - inputs.begin());
            if (at == inputs.size()) {
                inputs.push_back(change.name);
                labels.emplace_back(layouts.size(), inputLabel(change.name, change.before));
            }
            labels[at][index] = inputLabel(change.name, change.after);
        }
    }
    return labels;
}

/// Names grow by one word at a time, and only those that are still alike.
class NameBuilder {
public:
    explicit NameBuilder(std::size_t count) : m_words(count), m_classes(count) {}

    [[nodiscard]] bool isDone() const {
        return std::set(m_classes.begin(), m_classes.end()).size() == m_classes.size();
    }

    void add(const std::vector<std::string>& words) {
        std::map<std::string, std::set<std::string>> seen;
        for (std::size_t index = 0; index < words.size(); ++index)
            seen[m_classes[index]].insert(words[index]);
        for (std::size_t index = 0; index < words.size(); ++index) {
            if (seen.at(m_classes[index]).size() > 1 && !words[index].empty())
                m_words[index].push_back(words[index]);
            m_classes[index] += words[index] + '\n';
        }
    }
    /// Nothing is added unless every layout has a word.
    void add(std::span<const NamedLayout> layouts, const Facet& facet) {
        std::vector<std::string> words;
        for (const NamedLayout& layout : layouts)
            words.push_back(facet(*layout.result));
        if (std::ranges::count(words, "") == 0)
            add(words);
    }

    [[nodiscard]] std::string nameAt(std::size_t index) const { return joined(m_words.at(index), " · "); }

private:
    std::vector<std::vector<std::string>> m_words;
    std::vector<std::string> m_classes; ///< Equal for layouts that nothing has told apart so far.
};

NameBuilder derivedNames(std::span<const NamedLayout> layouts) {
    const auto counting = [](const char* word, auto count) -> Facet {
        return [=](const Result& result) { return fmt::format("{} {}", word, count(result.plan)); };
    };
    const std::vector<Facet> facets = {
        [](const Result& result) { return result.scenario.modelName; },
        authorFacet,
        [](const Result& result) { return engineLabel(result.plan.engine); },
        cardFacet,
        counting("tp", [](const PlanReport& plan) { return plan.tensorParallel; }),
        counting("pp", [](const PlanReport& plan) { return plan.pipelineParallel; }),
        counting("dp", [](const PlanReport& plan) { return plan.dataParallel.value_or(1); }),
        dtypeFacet,
        orderFacet};
    NameBuilder names(layouts.size());
    for (const Facet& facet : facets)
        names.add(layouts, facet);
    if (!names.isDone()) {
        try {
            for (const std::vector<std::string>& labels : inputLabels(layouts))
                names.add(labels);
        } catch (const InputError&) { // NOLINT(bugprone-empty-catch): a saved file can hold flags that are unknown here
        }
    }
    names.add(layouts, [](const Result& result) { return std::string(nameOf(result.map.provenance())); });
    return names;
}

/// Cut between characters.
std::string shortName(std::string name) {
    if (name.size() <= longestLayoutName)
        return name;
    std::size_t end = longestLayoutName - 3;
    while (end > 0 && (static_cast<unsigned char>(name[end]) & 0xC0U) == 0x80U)
        --end;
    return name.substr(0, end) + "…";
}

} // namespace

std::vector<std::string> layoutNames(std::span<const NamedLayout> layouts) {
    const NameBuilder derived = derivedNames(layouts);
    std::vector<std::string> names;
    for (std::size_t index = 0; index < layouts.size(); ++index)
        names.push_back(shortName(layouts[index].name.empty() ? derived.nameAt(index) : layouts[index].name));
    if (names.size() == 2 && derived.nameAt(0).empty() && derived.nameAt(1).empty())
        names = {names[0].empty() ? "before" : names[0], names[1].empty() ? "after" : names[1]};
    std::set<std::string> taken;
    for (std::size_t index = 0; index < names.size(); ++index) {
        const bool isOwnName = names.size() == 1 || !layouts[index].result->plan.proposalName.empty();
        const std::string wanted = !names[index].empty() ? names[index]
                                   : isOwnName           ? authorFacet(*layouts[index].result)
                                                         : "default";
        names[index] = wanted;
        for (int number = 2; !taken.insert(names[index]).second; ++number)
            names[index] = fmt::format("{} ({})", wanted, number);
    }
    return names;
}

} // namespace kvatlas
