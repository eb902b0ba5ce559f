#include "pipeline/reconcile/capture_checks.h"

#include "base/text.h"
#include "map/wording.h"
#include "memory/resource.h"
#include "pipeline/predict.h"

#include <algorithm>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <map>
#include <set>
#include <utility>

namespace kvatlas {
namespace {

std::string layersText(const Group& group) {
    std::vector<int> layers = group.layers;
    std::ranges::sort(layers);
    return fmt::format("{} in layers {}", kindText(group.kind),
                       layers.empty() ? "of other stages" : rangesText(layers));
}

/// With `wholly`, the block count shows in it too.
std::string formOfTensor(const View& view, bool wholly) {
    std::vector<Count> shape;
    std::vector<Count> strides;
    for (const Axis& axis : view.axes) {
        if (!wholly && axis.kind == AxisKind::Block)
            continue;
        shape.push_back(axis.count);
        // The stride of an axis of length 1 means nothing.
        if (axis.count > 1 && (wholly || axis.stride < view.blockStride()))
            strides.push_back(axis.stride / sizeOf(view.dtype));
    }
    return fmt::format("layer {} as {} ({}) with strides ({})", view.layer, nameOf(view.dtype), fmt::join(shape, ", "),
                       fmt::join(strides, ", "));
}

/// Compares two lists in any order, and words the first item that only one has.
template <typename Item, typename Word>
Check listCheck(std::string name, std::string label, const std::vector<Item>& observed,
                const std::vector<Item>& predicted, std::string_view noun, const Word& word) {
    std::multiset<std::string> seen;
    std::multiset<std::string> expected;
    for (const Item& item : observed)
        seen.insert(word(item));
    for (const Item& item : predicted)
        expected.insert(word(item));
    const auto textOf = [&](const auto& own, const auto& other) {
        std::vector<std::string> only;
        std::ranges::set_difference(own, other, std::back_inserter(only));
        return only.empty() ? counted(own.size(), noun) : only.front();
    };
    return {std::move(name), std::move(label), textOf(seen, expected), textOf(expected, seen), "", seen == expected};
}

Count blockTokensOf(const Pool& pool) {
    const auto attention = std::ranges::find_if(pool.groups, [](const Group& g) { return g.kind != GroupKind::Mamba; });
    return attention == pool.groups.end() ? 0 : attention->demand.tokensPerBlock;
}

Bytes widestBlockOf(const Pool& pool) {
    Bytes widest;
    for (const Group& group : pool.groups)
        widest = std::max(widest, group.blockBytes());
    return widest;
}

/// A capture has the engine's start-up count, which can differ from what its scheduler really lets a request hold.
Check demandCheck(const Pool& seen, const Result& prediction) {
    const Count length = prediction.plan.maxModelLen.value_or(seen.requestLength);
    const Count blocks = seen.blocksPerRequest(length);
    Bytes inPages;
    for (const Group& group : seen.groups)
        inPages += group.blockBytes() * group.demand.blocksFor(length);
    const std::optional<Bytes> needed = prediction.plan.neededBytes;
    const bool isAsChecked = needed == inPages || needed == widestBlockOf(seen) * blocks;
    return countCheck("blocks_per_request", "Blocks for a request", blocks,
                      isAsChecked ? blocks : prediction.map.pool().blocksPerRequest(length),
                      fmt::format("of {}, as the start-up check counts them", counted(length, "token")));
}

/// A capture states an extensible cache's budget as the bytes of its blocks, without the rest of the pages that they
/// lie in. So this reserves just those blocks, and leaves room to round up each view.
Result predictionOfKeptBlocks(Scenario launch, const MemoryMap& rounded) {
    launch.loggedGib = launch.availableGib;
    for (double& gib : launch.availableGib)
        gib += (devicePage * rounded.views().size() * launch.availableGib.size()).toDouble() / GiB.toDouble();
    Result result = predict(launch);
    Pool pool = result.map.pool();
    pool.budget = rounded.pool().budget;
    result.map = mapOf({std::move(pool), result.map.buffers(), result.map.views()}, Provenance::Predicted);
    return result;
}

} // namespace

Result predictionOfCapture(const Scenario& scenario, const Capture& capture, const Pool& captured) {
    Scenario launch = scenario;
    launch.rank = capture.memory.rank;
    launch.measuredWith.reset();
    if (capture.launch)
        launch.environment.insert(capture.launch->resolved.begin(), capture.launch->resolved.end());
    if (launch.availableGib.empty() && capture.memory.budget && !capture.launch) {
        launch.availableGib = {capture.memory.budget->toDouble() / GiB.toDouble()};
        launch.isBudgetKept = launch.isBudgetFromRun = true;
    }
    Result prediction = predict(launch);
    if (launch.isBudgetKept && prediction.map.pool().numBlocks < captured.numBlocks &&
        std::ranges::any_of(prediction.map.buffers(), &MappedBuffer::isReservation))
        return predictionOfKeptBlocks(std::move(launch), prediction.map);
    const std::size_t stage = capture.memory.rank / capture.tensorParallel;
    if (prediction.map.pool().plannedBytes() == captured.plannedBytes() || !capture.memory.budget ||
        stage >= launch.availableGib.size())
        return prediction;
    // Early releases size each rank's tensors by its own budget, and not by the least.
    launch.availableGib[stage] = capture.memory.budget->toDouble() / GiB.toDouble();
    Result own = predict(launch);
    if (own.map.pool().plannedBytes() != captured.plannedBytes())
        return prediction;
    Pool pool = own.map.pool();
    pool.numBlocks = prediction.map.pool().numBlocks;
    own.map = mapOf({std::move(pool), own.map.buffers(), own.map.views()}, Provenance::Predicted);
    return own;
}

std::vector<Check> checkCapture(const RecordedLayout& layout, const Result& prediction, bool hasAllRanks) {
    const Pool& seen = layout.pool;
    const Pool& expected = prediction.map.pool();
    std::vector<Check> checks;
    // That the card held it all is no prediction of the engine's rules.
    if (expected.refusal && !expected.budgetIsEstimate && seen.known.start && !seen.refusal)
        checks.push_back({"starts", "Start", "a start", "a refusal", prediction.refusal->message});
    if (expected.groups.empty() && prediction.refusal)
        return checks;
    const bool countsBlocks = !expected.budgetIsEstimate && (hasAllRanks || seen.numBlocks >= expected.numBlocks);
    checks.push_back(listCheck("groups", "Groups", seen.groups, expected.groups, "group", layersText));
    if (blockTokensOf(seen) > 0)
        checks.push_back(countCheck("block_size", "Tokens in a block", blockTokensOf(seen), blockTokensOf(expected)));
    checks.push_back(sizeCheck("block_bytes", "Pages of one block", widestBlockOf(seen), widestBlockOf(expected)));
    checks.push_back(demandCheck(seen, prediction));
    if (countsBlocks) {
        checks.push_back(countCheck("num_blocks", "Blocks", seen.numBlocks, expected.numBlocks,
                                    expected.budget ? "in a budget of " + toExactText(*expected.budget) : ""));
    }
    if (countsBlocks && seen.known.sharing)
        checks.push_back(sizeCheck("planned_bytes", "Planned", seen.plannedBytes(), expected.plannedBytes()));
    if (!seen.known.strides)
        return checks;
    if (countsBlocks) {
        Bytes allocated;
        for (const MappedBuffer& buffer : layout.buffers)
            allocated += buffer.size;
        checks.push_back(sizeCheck("allocated_bytes", "Allocated", allocated, prediction.map.storageBytes()));
    }
    const bool wholly = countsBlocks && seen.plannedBlocks == expected.plannedBlocks;
    checks.push_back(listCheck("tensors", "Shapes and strides", layout.views, prediction.map.views(), "tensor",
                               [&](const View& view) { return formOfTensor(view, wholly); }));
    return checks;
}

void adoptNames(RecordedLayout& layout, const MemoryMap& predicted, bool explains) {
    Pool& pool = layout.pool;
    const Pool& expected = predicted.pool();
    pool.known.model = true;
    if (explains)
        pool.scheduling = expected.scheduling;
    const EngineLimits stated = std::exchange(pool.limits, expected.limits);
    pool.limits.transferAlignment = stated.transferAlignment ? stated.transferAlignment : pool.limits.transferAlignment;
    pool.limits.maxRegions = stated.maxRegions ? stated.maxRegions : pool.limits.maxRegions;
    for (Group& group : pool.groups) {
        const auto match = std::ranges::find_if(expected.groups, [&](const Group& other) {
            return other.kind == group.kind &&
                   std::ranges::find_first_of(other.layers, group.layers) != other.layers.end();
        });
        if (match == expected.groups.end())
            continue;
        group.copies = match->copies;
        if (explains)
            group.demand = match->demand;
    }
    std::multimap<std::string, const View*> byForm;
    for (const View& view : predicted.views())
        byForm.emplace(formOfTensor(view, true), &view);
    for (View& view : layout.views) {
        const std::string form = formOfTensor(view, true);
        const auto match = byForm.lower_bound(form);
        if (match == byForm.end() || match->first != form)
            continue;
        view.role = match->second->role;
        view.rowsPerBlock = pool.known.plan ? match->second->rowsPerBlock : view.rowsPerBlock;
        for (std::size_t index = 0; index < view.axes.size(); ++index) {
            view.axes[index].kind = match->second->axes[index].kind;
            view.axes[index].padding = match->second->axes[index].padding;
        }
        byForm.erase(match);
    }
}

void adoptSettings(Result& result, const Result& prediction, bool explains) {
    const PlanReport own = result.plan;
    PlanReport& plan = result.plan;
    if (explains) {
        plan = prediction.plan;
        plan.range.reset();
        plan.notes.clear();
        plan.adoptionTerms.clear();
        plan.torchCode.clear();
        std::erase_if(plan.derivations, [](const Derivation& each) {
            return each.topic == Topic::Budget || each.quantity == Quantity::ReservedBlocks;
        });
        // The groups may be numbered otherwise here.
        for (Derivation& derivation : plan.derivations) {
            if (derivation.group)
                derivation.label += fmt::format(", predicted group {}", std::exchange(derivation.group, {})->index);
        }
        plan.device = own.device;
    } else {
        for (const std::string& text : caveatsIn(prediction.plan.notes))
            plan.notes.push_back({NoteKind::Remark, "Of the prediction: " + text});
    }
    plan.model = prediction.plan.model;
    plan.accelerator = prediction.plan.accelerator;
    plan.engine = own.engine.empty() ? prediction.plan.engine : own.engine;
    plan.acceleratorTitle = own.acceleratorTitle.empty() ? prediction.plan.acceleratorTitle : own.acceleratorTitle;
    result.scenario.engine = prediction.scenario.engine;
    result.scenario.accelerator = prediction.scenario.accelerator;
}

} // namespace kvatlas
