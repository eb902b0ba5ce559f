#include "engine/stage_report.h"

#include "base/text.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

std::string shapeText(const StateTensor& state) {
    std::vector<std::string> factors;
    factors.reserve(state.shape.size());
    for (const Count count : state.shape)
        factors.push_back(grouped(count));
    return fmt::format("{} {} x {}", nameOf(state.role), joined(factors, " x "), toExactText(sizeOf(state.dtype)));
}

std::string pageWorking(const CacheSpec& spec) {
    const std::string element = toExactText(sizeOf(spec.dtype));
    if (spec.isLatent()) {
        return fmt::format("{} x ({} latent + {} RoPE) x {}", counted(spec.blockSize, "token"),
                           spec.headSize - spec.ropeSize, spec.ropeSize, element);
    }
    if (spec.states.empty()) {
        return fmt::format("2 (K and V) x {} x {} x {} x {}", counted(spec.blockSize, "token"),
                           counted(spec.heads, "head"), spec.headSize, element);
    }
    std::vector<std::string> terms;
    Bytes padding = spec.pageSize;
    for (const StateTensor& state : spec.states) {
        terms.push_back(shapeText(state));
        padding -= state.size();
    }
    if (!padding.isZero())
        terms.push_back(toExactText(padding) + " of padding");
    return joined(terms, " + ");
}

std::string demandWorking(const CacheSpec& spec, const BlockDemand& demand, const Deployment& deployment) {
    if (spec.kind == GroupKind::Mamba)
        return demand.extraBlocks > 1 ? "one state, and one for each draft token" : "one state, whatever the length";
    const Count tokens = demand.tokensFor(deployment.maxModelLen);
    std::string source;
    if (spec.kind == GroupKind::Cross)
        source = " of encoder output";
    else if (tokens < deployment.maxModelLen)
        source = fmt::format(" (a reach of {} and one batch)", grouped(spec.reachTokens));
    return fmt::format("{}{} / {} a block{}, rounded up{}", counted(tokens, "token"), source,
                       grouped(demand.tokensPerBlock),
                       demand.tokensPerBlock > spec.blockSize ? " over all context-parallel ranks" : "",
                       demand.extraBlocks > 0 ? ", + 1 as a window can straddle blocks" : "");
}

void reportGroups(const Deployment& deployment, const Stage& stage, Worksheet& sheet) {
    for (const CacheGroup& group : stage.grouping.groups) {
        const CacheSpec& spec = group.spec;
        const GroupId id{sheet.pool().groups.size()};
        BlockDemand demand = demandOf(spec, deployment);
        if (spec.kind == GroupKind::Mamba)
            demand.extraBlocks += deployment.draftTokens();
        sheet.pool().groups.push_back({spec.kind, group.layers, spec.pageSize, demand, group.copies});
        sheet.derive(Topic::Page, "Page size", toExactText(spec.pageSize), pageWorking(spec), id);
        sheet.derive(Topic::Capacity, "Blocks for one request", grouped(demand.blocksFor(deployment.maxModelLen)),
                     demandWorking(spec, demand, deployment), id);
        if (group.copies > 1) {
            sheet.derive(Topic::Groups, "Copies", grouped(group.copies),
                         fmt::format("{} tensor-parallel ranks, of which {} hold different values",
                                     deployment.options.tensorParallel,
                                     deployment.options.tensorParallel / group.copies),
                         id);
        }
    }
    for (const std::vector<Tenant>& tenants : stage.grouping.tensors) {
        PlannedTensor& tensor = sheet.pool().tensors.emplace_back(PlannedTensor{.size = stage.tensorSize()});
        for (const Tenant& tenant : tenants)
            tensor.sharedBy.push_back(tenant.layer);
    }
}

void explainGrouping(const Deployment& deployment, const Stage& stage, Worksheet& sheet) {
    const Count groups = stage.grouping.groups.size();
    const Count tensors = stage.grouping.tensors.size();
    const CacheSpec& first = stage.grouping.groups.front().spec;
    std::string working = "every layer has the same cache";
    if (groups > 1) {
        working = fmt::format("layers with the same cache, in runs of {}, the count of the rarest kind", tensors);
    } else if (first.kind == GroupKind::Full && first.reachTokens > 0) {
        working = fmt::format("{} turns the hybrid manager off, so local layers keep every token",
                              deployment.hybridManagerOffBy);
        sheet.remark(fmt::format("Local layers keep every token, because {} turns the hybrid cache manager off.",
                                 deployment.hybridManagerOffBy));
    }
    sheet.derive(Topic::Groups, "Groups", grouped(groups), working);
    sheet.derive(Topic::Groups, "Tensors", grouped(tensors),
                 groups > 1 ? "each is shared by one layer of every group" : "one for each layer");
    if (const Count padding = groups * tensors - stage.caches.size(); padding > 0) {
        sheet.derive(Topic::Groups, "Padding layers", grouped(padding),
                     fmt::format("{} x {} places - {}", counted(groups, "group"), tensors,
                                 counted(stage.caches.size(), "layer")));
    }
}

void explainBlocks(const Deployment& deployment, const Stage& stage, Worksheet& sheet) {
    if (stage.plannerBudget != stage.budget) {
        sheet.derive(Topic::Budget, "Budget given to the planner", toExactText(stage.plannerBudget),
                     "the budget, less the share that head padding will take");
    }
    sheet.derive(Topic::Blocks, "Blocks", grouped(stage.blocks),
                 deployment.options.blockCount
                     ? "--num-gpu-blocks-override"
                     : fmt::format("{} / {} a page / {}, rounded down", toExactText(stage.plannerBudget),
                                   toExactText(stage.pageSize()), counted(stage.grouping.tensors.size(), "tensor")));
    if (sheet.pool().numBlocks < stage.blocks) {
        sheet.derive(Topic::Blocks, "Usable blocks", grouped(sheet.pool().numBlocks),
                     fmt::format("the fewest of any pipeline stage, on rank {}", sheet.report().limitingRank));
    }
    sheet.derive(Topic::Blocks, "Tensor size", toExactText(stage.tensorSize()),
                 fmt::format("{} x {}", counted(stage.blocks, "block"), toExactText(stage.pageSize())));
}

void reportLoggedFigures(const Deployment& deployment, const Stage& stage, Worksheet& sheet) {
    const std::vector<CacheGroup>& groups = stage.grouping.groups;
    Count perRequest = 0;
    Count smallestBlock = groups.front().spec.blockSize;
    for (const CacheGroup& group : groups) {
        perRequest += demandOf(group.spec, deployment).blocksFor(deployment.maxModelLen);
        smallestBlock = std::min(smallestBlock, group.spec.blockSize);
    }
    const Count ranks = deployment.options.contextParallel;
    PlanReport& report = sheet.report();
    std::string working;
    if (groups.size() == 1) {
        report.kvCacheTokens = checkedProduct(stage.blocks, deployment.blockSize, ranks);
        working = fmt::format("{} x {}{}", counted(stage.blocks, "block"), counted(deployment.blockSize, "token"),
                              ranks > 1 ? fmt::format(" x {} context-parallel ranks", ranks) : "");
    } else {
        report.kvCacheTokens = checkedProduct(stage.blocks / groups.size(), smallestBlock);
        working = fmt::format("{} / {}, rounded down, x {}; with several groups this is no real capacity",
                              counted(stage.blocks, "block"), counted(groups.size(), "group"),
                              counted(smallestBlock, "token"));
    }
    report.maxConcurrency = static_cast<double>(stage.blocks) / static_cast<double>(perRequest);
    sheet.derive(Topic::Capacity, "Logged tokens", grouped(*report.kvCacheTokens), working);
    sheet.derive(Topic::Capacity, "Logged concurrency", fmt::format("{:.2f}x", *report.maxConcurrency),
                 fmt::format("{} / {} for one request of {}", counted(stage.blocks, "block"), grouped(perRequest),
                             counted(deployment.maxModelLen, "token")));
}

void reportFit(const Deployment& deployment, const std::vector<Stage>& stages, const Stage& stage, Worksheet& sheet) {
    PlanReport& report = sheet.report();
    if (!report.neededBytes) {
        report.neededBytes = neededBytes(deployment, stage, deployment.maxModelLen);
        Count longest = deployment.maxModelLen;
        for (const Stage& other : stages)
            longest = std::min(longest, longestThatFits(deployment, other));
        report.maxModelLenThatFits = longest;
    }
    sheet.derive(Topic::Capacity, "Needed for one request", toExactText(*report.neededBytes),
                 "each layer's blocks x its page, as the start-up check counts them, without padding layers");
    sheet.derive(Topic::Capacity, "Longest that fits", counted(*report.maxModelLenThatFits, "token"),
                 "the longest request, up to the model's, that passes that check");
}

} // namespace

std::size_t limitingStage(const std::vector<Stage>& stages) {
    return static_cast<std::size_t>(std::ranges::min_element(stages, {}, &Stage::blocks) - stages.begin());
}

void reportStage(const Deployment& deployment, const std::vector<Stage>& stages, std::size_t shown, Worksheet& sheet) {
    const Count ranks = deployment.options.tensorParallel;
    const Stage& stage = stages.at(shown);
    const std::size_t limiting = limitingStage(stages);
    const Count usable = sheet.pool().numBlocks = stages[limiting].blocks;
    sheet.pool().plannedBlocks = stage.blocks;
    sheet.report().limitingRank = limiting * ranks;
    for (const Stage& each : stages) {
        const Count tensors = each.grouping.tensors.size();
        sheet.report().stages.push_back(
            {.firstRank = sheet.report().stages.size() * ranks,
             .layers = each.range.end - each.range.first,
             .budget = each.budget,
             .plannedBlocks = each.blocks,
             .stranded = tensors > 0 ? each.pageSize() * tensors * (each.blocks - usable) : Bytes()});
    }
    if (stages[limiting].caches.empty() && !deployment.model.layers.empty())
        sheet.remark(
            fmt::format("Pipeline stage {} has no cache, so the engine gives all stages one block.", limiting));
    if (!stage.grouping.groups.empty()) {
        reportGroups(deployment, stage, sheet);
        explainGrouping(deployment, stage, sheet);
        explainBlocks(deployment, stage, sheet);
        reportLoggedFigures(deployment, stage, sheet);
    }
    reportFit(deployment, stages, stage, sheet);
}

} // namespace kvatlas
