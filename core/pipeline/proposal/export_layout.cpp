#include "pipeline/proposal/export_layout.h"

#include "base/text.h"
#include "engines/engines.h"
#include "memory/allocate.h"
#include "model/model_memo.h"
#include "pipeline/predict.h"
#include "pipeline/proposal/step_text.h"
#include "plan/common_moves.h"
#include "plan/proposal/program.h"
#include "source/arguments.h"

#include <deque>
#include <fmt/core.h>

namespace kvatlas {
namespace {

using proposal::StepDraft;

/// A plan, taken apart. It refers to itself, so it stays where it is made.
struct StudiedPlan {
    StudiedPlan(CachePlan plan, const Scenario& scenario)
        : report(std::move(plan.report)),
          layout(std::move(plan.recipe)),
          vocabulary(layout, report, scenario.config.values.get()) {}

    PlanReport report;
    proposal::EngineLayout layout;
    proposal::Vocabulary vocabulary;
};

/// In one plan many sizes are equal by chance. A formula that holds in these too is the engine's rule.
std::vector<std::vector<std::string>> nearbySettings(const Result& result) {
    const FlagNames flags = flagNamesOf(result.scenario);
    const Count ranks = result.plan.tensorParallel;
    const Bytes budget = result.map.pool().budget.value_or(GiB);
    const auto setting = [](std::string_view flag, const auto& value) {
        return std::vector{std::string(flag), fmt::format("{}", value)};
    };
    return {setting(moves::budgetFlag, (budget / 17 * 19).count()), setting(flags.tensorParallel, ranks * 2),
            setting(flags.tensorParallel, ranks > 1 ? ranks / 2 : 4), setting(flags.cacheDtype, "fp8_e4m3"),
            setting(flags.blockSize, 256)};
}

/// On one line if the editor has room for that, else broken between its members.
std::string stepLines(const std::vector<std::string>& members, std::size_t indent, std::size_t width) {
    std::string text = std::string(indent, ' ') + "{" + members.front();
    std::size_t used = text.size();
    for (const std::string& member : std::span(members).subspan(1)) {
        const bool fits = used + member.size() + 4 <= width;
        text += (fits ? ", " : ",\n" + std::string(indent + 1, ' ')) + member;
        used = (fits ? used + 2 : indent + 1) + member.size();
    }
    return text + "}";
}

std::string loopLines(std::string_view loop, const std::vector<std::string>& steps, std::size_t indent) {
    return fmt::format("{0}{{\"for\": \"{1}\", \"do\": [\n{2}\n{0}]}}", std::string(indent, ' '), loop,
                       joined(steps, ",\n"));
}

std::string proposalText(const std::vector<StepDraft>& drafts, const std::string& name) {
    constexpr std::ptrdiff_t mostLines = 70; // The file adds its scenario.
    std::vector<std::vector<std::string>> members;
    std::ranges::transform(drafts, std::back_inserter(members), proposal::membersOf);
    for (std::size_t width = 66;; width *= 2) {
        std::vector<std::string> ofTensor;
        std::vector<std::string> ofLayer;
        std::size_t place = 0;
        for (std::size_t index = 0; index < drafts.size(); ++index) {
            const bool isForLayer = drafts[index].isForLayer;
            place = ofLayer.empty() ? ofTensor.size() : place;
            (isForLayer ? ofLayer : ofTensor).push_back(stepLines(members[index], isForLayer ? 6 : 4, width));
        }
        if (!ofLayer.empty())
            ofTensor.insert(ofTensor.begin() + static_cast<std::ptrdiff_t>(place), loopLines("layer", ofLayer, 4));
        const std::string text =
            fmt::format("{{\"format\": \"{}\", \"version\": {},\n \"name\": \"{}\",\n \"steps\": [\n{}\n ]\n}}\n",
                        proposal::formatName, proposal::formatVersion, name, loopLines("tensor", ofTensor, 2));
        if (std::ranges::count(text, '\n') <= mostLines || width > 1000)
            return text;
    }
}

bool haveEqualBytes(const MemoryMap& left, const MemoryMap& right) {
    const auto isAlike = [](const MappedBuffer& one, const MappedBuffer& other) {
        return one.size == other.size && one.slack == other.slack && one.segments == other.segments;
    };
    return left.views() == right.views() && left.peakBytes() == right.peakBytes() &&
           std::ranges::equal(left.buffers(), right.buffers(), isAlike);
}

} // namespace

Proposal exportLayout(const Result& result) {
    if (result.scenario.proposal)
        return *result.scenario.proposal;
    if (!canReplan(result))
        throw InputError(
            "only a planned layout can be exported, and this source has no model; open the model with its flags");
    Scenario scenario = readyToPlan(result.scenario);
    scenario.memo = std::make_shared<ModelMemo>();
    const CachePlan own = planOf(scenario);
    const MemoryMap ownMap = simulate(own.recipe).map;
    if (ownMap.views().empty()) {
        throw InputError("there is no layout to export: " +
                         (result.refusal ? result.refusal->message : "this model keeps no cache"));
    }

    std::deque<StudiedPlan> plans;
    plans.emplace_back(own, scenario);
    for (const std::vector<std::string>& words : nearbySettings(result)) {
        try {
            Scenario nearby = scenario;
            nearby.rank = 0;
            applyArguments(nearby, words);
            plans.emplace_back(planOf(nearby), nearby);
        } catch (const InputError&) {
            continue; // This model or engine does not take that setting.
        }
    }
    std::vector<const proposal::Vocabulary*> vocabularies;
    vocabularies.reserve(plans.size());
    for (const StudiedPlan& plan : plans)
        vocabularies.push_back(&plan.vocabulary);
    const std::string copied =
        scenario.strategy == Strategy::Engine ? own.report.engine : std::string(nameOf(scenario.strategy));
    scenario.proposal = {"proposal.json", proposalText(proposal::draftSteps(vocabularies), "copy of " + copied)};
    try {
        if (haveEqualBytes(simulate(planOf(scenario).recipe).map, ownMap))
            return *scenario.proposal;
    } catch (const ProposalError&) { // NOLINT(bugprone-empty-catch): the same refusal as for other bytes
    }
    throw InputError(fmt::format("a proposal cannot say the steps by which {} allocates this cache", copied));
}

} // namespace kvatlas
