#include "model/families/model_facts.h"

#include "base/text.h"
#include "model/families/family.h"
#include "model/families/rule_checks.h"

#include <algorithm>
#include <cmath>
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <utility>

namespace kvatlas {
namespace {

// Limits for the families that users write, whose rules could go round in circles or multiply without end.
constexpr int deepestNesting = 16;
constexpr Count mostSteps = 4'000'000;
constexpr double longestWord = 100;

constexpr std::string_view outerPrefix = "outer.";

/// Unlike a null member, this tells a key that is absent from one that is null.
bool hasKey(const Value& object, std::string_view key) {
    return object.container() && object.container()->contains(key);
}

std::string assignment(const ModelFact::Source& source) {
    constexpr std::size_t longest = 40;
    const std::string text = source.value.text();
    if (source.value.container() || text.size() > longest)
        return std::string(source.key);
    return fmt::format("{} = {}", source.key, text);
}

} // namespace

ModelFacts::ModelFacts(ReadContext context, std::string modelType, std::string_view family, Value values,
                       Value overrides)
    : m_context(std::move(context)),
      m_modelType(std::move(modelType)),
      m_family(findFamily(family, m_context.userFamilies, m_context.engine.familyTable())),
      m_values(values),
      m_overrides(overrides),
      m_derived(std::make_unique<nlohmann::json>(nlohmann::json::object())) {}

ModelFacts::~ModelFacts() = default;

void ModelFacts::applyClass() {
    const Value overrides = std::exchange(m_overrides, Value());
    derive();
    m_overrides = overrides;
    forgetRules();
}

void ModelFacts::derive() {
    for (const auto& [key, formula] : section("derived")) {
        forgetRules();
        const Value value = fact(formula).value;
        if (value != sourceOf(key).value)
            (*m_derived)[std::string(key)] = value.toJson();
    }
    for (const auto& [key, formula] : section("patterns")) {
        forgetRules();
        if (sourceOf(key).value.isTrue())
            continue;
        nlohmann::json list = nlohmann::json::array();
        const Count layers = count("$layers", 1, maxLayers);
        for (Count layer = 0; layer < layers; ++layer) {
            selectLayer(layer);
            const Value value = fact(formula).value;
            if (value.isNull() || value.container() || value.length().number() > longestWord)
                reject(formula, fmt::format("cannot work out {}", key));
            list.push_back(value.toJson());
        }
        (*m_derived)[std::string(key)] = std::move(list);
    }
    selectLayer(0);
}

void ModelFacts::selectLayer(Count index, Count cache) {
    if (index != m_layer || cache != m_cache)
        m_layerRules.clear();
    m_layer = index;
    m_cache = cache;
}

void ModelFacts::forgetRules() {
    m_constantRules.clear();
    m_layerRules.clear();
}

std::vector<ModelFact::Source> ModelFacts::sourcesOf(std::string_view formula) {
    m_sources.emplace();
    std::ignore = fact(formula);
    return std::exchange(m_sources, std::nullopt).value();
}

Value ModelFacts::family(std::string_view path) const {
    return Value::of(*m_family).member(path);
}

std::vector<std::pair<std::string_view, std::string_view>> ModelFacts::section(std::string_view name) const {
    std::vector<std::pair<std::string_view, std::string_view>> entries;
    if (const nlohmann::json* object = family(name).container()) {
        for (const auto& [key, formula] : object->get_ref<const nlohmann::json::object_t&>())
            entries.emplace_back(key, formula.get_ref<const std::string&>());
    }
    return entries;
}

ModelFact::Source ModelFacts::sourceOf(std::string_view path) const {
    if (path.starts_with(outerPrefix))
        return {path, m_outer.member(path.substr(outerPrefix.size())), ModelFact::Origin::File};
    const std::string_view key = path.substr(0, path.find('.'));
    const Value alias = family("aliases").member(key);
    const std::array<std::pair<Value, ModelFact::Origin>, 4> levels = {
        {{m_overrides, ModelFact::Origin::Override},
         {Value::of(*m_derived), ModelFact::Origin::Default},
         {m_values, ModelFact::Origin::File},
         {family("defaults"), ModelFact::Origin::Default}}};
    for (const auto& [object, origin] : levels) {
        if (hasKey(object, key))
            return {path, object.member(path), origin};
        if (!alias.isNull() && hasKey(object, alias.text())) {
            const std::string& spelling = m_family->at("aliases").at(key).get_ref<const std::string&>();
            const Value whole = object.member(spelling);
            return {spelling, key == path ? whole : whole.member(path.substr(key.size() + 1)), origin};
        }
    }
    return {path, Value(), ModelFact::Origin::File};
}

Value ModelFacts::lookUp(std::string_view name, ModelFact& user) {
    if (++m_steps > mostSteps || m_nesting > deepestNesting) {
        throw InputError(fmt::format("{}: the rules of {:.80} go round in a circle, or are too involved, at {:.80}",
                                     m_context.origin, m_modelType, name));
    }
    if (name == "i" || name == "j") {
        user.variesByLayer = true;
        return Value(static_cast<double>(name == "i" ? m_layer : m_cache));
    }
    if (const std::optional<bool> isInForce = askEngine(name, m_context.engine))
        return Value(*isInForce);
    if (!name.starts_with('$'))
        return m_sources ? m_sources->emplace_back(sourceOf(name)).value : sourceOf(name).value;

    const auto adopt = [&user](const ModelFact& rule) {
        user.variesByLayer |= rule.variesByLayer;
        return rule.value;
    };
    for (const auto* remembered : {&m_constantRules, &m_layerRules}) {
        if (const auto known = remembered->find(name); known != remembered->end() && !m_sources)
            return adopt(known->second);
    }
    const nlohmann::json& rules = m_family->at("rules");
    const auto formula = rules.find(name.substr(1));
    if (formula == rules.end() && !isReadByProgram(name.substr(1)))
        throw InputError(fmt::format("{}: {:.80} is no rule of {:.80}", m_context.origin, name, m_modelType));
    const ModelFact rule = formula == rules.end() ? ModelFact() : fact(formula->get_ref<const std::string&>());
    (rule.variesByLayer ? m_layerRules : m_constantRules).emplace(name, rule);
    return adopt(rule);
}

ModelFact ModelFacts::fact(std::string_view formula) {
    ModelFact result;
    ++m_nesting;
    // Most of what the reader asks for, in every layer, is one rule, which needs no parsing.
    if (formula.starts_with('$') &&
        std::ranges::all_of(formula.substr(1), [](char next) { return next == '_' || (next >= 'a' && next <= 'z'); }))
        result.value = lookUp(formula, result);
    else
        result.value = evaluate(formula, [&](std::string_view name) { return lookUp(name, result); });
    --m_nesting;
    return result;
}

std::string ModelFacts::text(std::string_view formula) {
    const Value value = fact(formula).value;
    return value.isNull() ? std::string() : value.text();
}

std::optional<Count> ModelFacts::optionalCount(std::string_view formula, Count least, Count most) {
    const Value value = fact(formula).value;
    if (value.isNull())
        return std::nullopt;
    const double number = value.number();
    if (number >= static_cast<double>(least) && number <= static_cast<double>(most) && number == std::floor(number))
        return static_cast<Count>(number);
    reject(formula, fmt::format("expected a whole number from {} to {}", least, grouped(most)));
}

Count ModelFacts::count(std::string_view formula, Count least, Count most) {
    if (const std::optional<Count> found = optionalCount(formula, least, most))
        return *found;
    reject(formula, fmt::format("a value that {} models need is missing", m_modelType));
}

double ModelFacts::amount(std::string_view formula) {
    const Value value = fact(formula).value;
    if (!value.isTrue())
        return 0;
    if (value.number() >= 0 && value.number() <= 0x1p48)
        return value.number();
    reject(formula, "expected a size");
}

std::string ModelFacts::explain(std::string_view formula) {
    const std::array<std::string, 3> titles = {"config.json", m_modelType + " default",
                                               std::string(m_context.engine.words().overrides)};
    std::array<std::vector<std::string>, 3> byOrigin;
    for (const ModelFact::Source& source : sourcesOf(formula)) {
        std::vector<std::string>& parts = byOrigin.at(static_cast<std::size_t>(source.origin));
        if (!source.value.isNull() && std::ranges::find(parts, assignment(source)) == parts.end())
            parts.push_back(assignment(source));
    }
    std::vector<std::string> clauses;
    for (std::size_t origin = 0; origin < titles.size(); ++origin) {
        if (!byOrigin.at(origin).empty())
            clauses.push_back(fmt::format("{}: {}", titles.at(origin), joined(byOrigin.at(origin), ", ")));
    }
    return clauses.empty() ? fmt::format("fixed for {}", m_modelType) : joined(clauses, "; ");
}

void ModelFacts::reject(std::string_view formula, std::string_view fault) {
    std::vector<std::string> keys;
    for (const ModelFact::Source& source : sourcesOf(formula)) {
        std::string key = source.value.isNull() ? fmt::format("no {}", source.key) : assignment(source);
        if (source.origin == ModelFact::Origin::Override)
            key += fmt::format(" from {}", m_context.engine.words().overrides);
        if (std::ranges::find(keys, key) == keys.end())
            keys.push_back(std::move(key));
    }
    throw InputError(fmt::format("{}: {} ({})", m_context.origin, fault, joined(keys, ", ")));
}

} // namespace kvatlas
