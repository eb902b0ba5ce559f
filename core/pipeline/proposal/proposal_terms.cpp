#include "pipeline/proposal/proposal_terms.h"

#include "base/text.h"
#include "pipeline/predict.h"
#include "plan/proposal/program.h"

#include <cmath>
#include <fmt/core.h>
#include <set>

namespace kvatlas {
namespace {

std::optional<std::string> termValue(const proposal::Vocabulary& vocabulary, std::string_view name,
                                     const proposal::Scope& scope) try {
    const Value value = vocabulary.valueOf(name, scope);
    return std::isnan(value.number()) ? value.text() : grouped(static_cast<Count>(value.number()));
} catch (const InputError&) {
    return std::nullopt;
}

std::string termValues(const proposal::Vocabulary& vocabulary, std::string_view name) {
    using proposal::Loop;
    const proposal::Scope whole = vocabulary.whole();
    if (whole.parts.empty() || name.find_first_of(".(") != std::string_view::npos)
        return "";
    const std::vector<proposal::Scope> tensors = vocabulary.turns(whole, Loop::Tensor);
    if (name == "tensor_size" || name == "layers")
        return termValue(vocabulary, name, tensors.front()).value_or("");
    if (const std::optional<std::string> value = termValue(vocabulary, name, whole))
        return *value;
    if (name == "tensor" || name == "layer" || name == "group" || name == "slot" || name == "group_offset")
        return "";
    std::vector<std::string> values;
    std::set<Role> listed;
    for (const proposal::Part* part : whole.parts) {
        if (part->isDerived || !listed.insert(part->view.role).second)
            continue;
        if (const auto value = termValue(vocabulary, name, {.parts = {part}, .viewed = part}))
            values.push_back(fmt::format("{} {}", nameOf(part->view.role), *value));
    }
    return joined(values, "; ");
}

} // namespace

std::vector<ProposalTerm> proposalNames(const Result& result) {
    Scenario scenario = readyToPlan(result.scenario);
    scenario.proposal.reset();
    CachePlan plan = planOf(scenario);
    const proposal::EngineLayout layout(std::move(plan.recipe));
    const proposal::Vocabulary vocabulary(layout, plan.report, scenario.config.values.get());
    std::vector<ProposalTerm> names;
    for (const proposal::Term& term : proposal::formulaTerms())
        names.push_back({std::string(term.name), termValues(vocabulary, term.name), std::string(term.meaning)});
    return names;
}

std::vector<ProposalTerm> proposalKeys() {
    std::vector<ProposalTerm> keys;
    for (const proposal::Term& term : proposal::stepTerms())
        keys.push_back({std::string(term.name), std::string(term.example), std::string(term.meaning)});
    return keys;
}

} // namespace kvatlas
