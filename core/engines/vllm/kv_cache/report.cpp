#include "engines/vllm/kv_cache/report.h"

#include "base/text.h"
#include "engines/vllm/config/checks/context_split.h"
#include "engines/vllm/kv_cache/tuple_groups.h"
#include "engines/vllm/scheduler/held_blocks.h"
#include "engines/vllm/worker/extensible_kv_cache.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

bool fillsOneBuffer(const VllmConfig& config, const KvCacheConfig& stage) {
    return config.isOneBuffer() || stage.tensors.packing != Packing::None;
}

/// False on a TPU with Mamba state, whose worker reports inflated pages that no array has.
bool hasRealPageSizes(const KvCacheConfig& stage) {
    return stage.memory.stateBlocks == 0;
}

std::string shapeText(const StateTensor& state) {
    std::vector<std::string> factors;
    factors.reserve(state.shape.size());
    for (const Count count : state.shape)
        factors.push_back(grouped(count));
    return fmt::format("{} {} x {}", nameOf(state.role), joined(factors, " x "), toExactText(sizeOf(state.dtype)));
}

std::string pageWorking(const KvCacheSpec& spec) {
    const std::string element = toExactText(sizeOf(spec.dtype));
    const std::string padded = spec.pageSize > spec.unpaddedPage()
                                   ? fmt::format(", + {} of padding", toExactText(spec.pageSize - spec.unpaddedPage()))
                                   : "";
    const bool isPlain = spec.isLatent() ? spec.role == Role::Latent : spec.valueSize == spec.headSize;
    if (spec.states.empty() && (spec.entrySize || !isPlain || spec.tokensPerEntry > 1 || !padded.empty())) {
        return fmt::format("{}{} x {} x {}{}{}", counted(spec.blockSize, "token"),
                           spec.tokensPerEntry > 1 ? fmt::format(" / {} in each entry", spec.tokensPerEntry) : "",
                           counted(spec.heads, "head"), toExactText(spec.entryBytes()),
                           spec.entrySize ? " of values and scales" : "", padded);
    }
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

std::string demandWorking(const KvCacheSpec& spec, const BlockDemand& demand, const VllmConfig& config,
                          const KvCacheConfig& stage) {
    if (spec.kind == GroupKind::Mamba) {
        const MambaCacheMode mode = config.mambaCacheMode;
        const std::string states = mode == MambaCacheMode::None ? "one state, whatever the length"
                                   : mode == MambaCacheMode::Align
                                       ? "the last two states"
                                       : fmt::format("a state for every {}", counted(spec.blockSize, "token"));
        return fmt::format(
            "{}{}{}{}", states, config.blocks.savesCheckpoints ? ", + 1 saved during prefill" : "",
            countsResumeState(spec, config, smallestBlockSize(stage)) ? ", + 1 for a later turn to resume from" : "",
            config.args.draftStates() > 0 ? ", + 1 for each draft token" : "");
    }
    if (spec.isRing)
        return "one circular buffer of the latest tokens, whatever the length";
    const Count tokens = demand.tokensFor(stage.maxModelLen);
    std::string source;
    if (spec.kind == GroupKind::Cross)
        source = " of encoder output";
    else if (tokens < stage.maxModelLen)
        source =
            fmt::format(" (a window or chunk of {}, and {} in flight)", grouped(spec.reachTokens),
                        counted(config.scheduler.maxConcurrentBatches * config.scheduler.maxNumBatchedTokens, "token"));
    return fmt::format("{}{} / {} a block{}, rounded up{}", counted(tokens, "token"), source,
                       grouped(demand.tokensPerBlock),
                       demand.tokensPerBlock > spec.blockSize ? " over all context-parallel ranks" : "",
                       demand.extraBlocks > 0 ? ", + 1 as a window can straddle blocks" : "");
}

void reportGroups(const VllmConfig& config, const KvCacheConfig& stage, Worksheet& sheet) {
    sheet.pool().scheduling = schedulingOf(config);
    sheet.pool().scheduling->maxModelLen = stage.maxModelLen;
    for (const KvCacheGroup& group : stage.groups) {
        const KvCacheSpec& spec = group.spec;
        const GroupId id{sheet.pool().groups.size()};
        BlockDemand demand = demandOf(spec, config, smallestBlockSize(stage));
        if (spec.kind == GroupKind::Mamba && !countsDraftStates(config))
            demand.extraBlocks += config.draftTokens();
        sheet.pool().groups.push_back(
            {spec.kind, group.layers, spec.pageSize, heldDemandOf(spec, config), group.copies});
        if (group.blockBytes() != spec.pageSize * group.layers.size()) {
            sheet.pool().groups.back().unequalPages = group.blockBytes();
            sheet.derive(Topic::Page, "All pages of a block", toExactText(group.blockBytes()),
                         fmt::format("the sum for {}, whose pages differ", counted(group.layers.size(), "cache")), id);
        }
        if (spec.kind != GroupKind::Mamba && spec.blockSize != config.blocks.blockSize)
            sheet.derive(Quantity::BlockSize, Topic::Page, "Block size", counted(spec.blockSize, "token"),
                         "this group's own, fitted to its kernels and to the other groups' pages", id);
        if (hasRealPageSizes(stage))
            sheet.derive(Topic::Page, "Page size", toExactText(spec.pageSize), pageWorking(spec), id);
        sheet.derive(Topic::Capacity, "Blocks for one request", grouped(demand.blocksFor(stage.maxModelLen)),
                     demandWorking(spec, demand, config, stage), id);
        if (group.copies > 1) {
            sheet.derive(Topic::Groups, "Copies", grouped(group.copies),
                         fmt::format("{} tensor-parallel ranks, of which {} hold different values",
                                     config.args.parallel.tpSize, config.args.parallel.tpSize / group.copies),
                         id);
        }
    }
    std::vector<PlannedTensor>& tensors = sheet.pool().tensors;
    for (std::size_t index = 0; index < stage.tensors.sharedBy.size(); ++index) {
        if (index == 0 || !fillsOneBuffer(config, stage))
            tensors.push_back({.size = fillsOneBuffer(config, stage) ? stage.tensors.blockBytes * stage.blocks
                                                                     : stage.tensorSize(index)});
        for (const LayerRef& ref : stage.tensors.sharedBy[index])
            tensors.back().sharedBy.push_back(ref.layer);
    }
}

void explainGrouping(const VllmConfig& config, const KvCacheConfig& stage, Worksheet& sheet) {
    const Count groups = stage.groups.size();
    const Count tensors = stage.tensors.sharedBy.size();
    const KvCacheSpec& first = stage.groups.front().spec;
    if (groups == 1 && first.kind == GroupKind::Full && first.reachTokens > 0)
        remarkOnUnifiedSpecs(config, sheet);
    sheet.derive(Topic::Groups, "Groups", grouped(groups), stage.groupsWorking);
    if (fillsOneBuffer(config, stage) && hasRealPageSizes(stage)) {
        sheet.derive(Topic::Groups, "Tensors", "1", "one for the whole cache; every group starts at its first byte");
    } else if (hasRealPageSizes(stage)) {
        sheet.derive(Topic::Groups, "Tensors", grouped(tensors),
                     groups > 1 ? "each is shared by one layer of every group" : "one for each layer");
    }
    const bool hasEqualPages = stage.tensors.blockBytes == stage.pageSize() * tensors;
    if (const Count padding = groups * tensors - stage.caches.size(); padding > 0 && hasEqualPages) {
        sheet.derive(Quantity::PaddingLayers, Topic::Groups, "Padding layers", grouped(padding),
                     fmt::format("{} x {} places - {}", counted(groups, "group"), tensors,
                                 counted(stage.caches.size(), "layer")));
    }
}

void explainBlocks(const VllmConfig& config, const KvCacheConfig& stage, Worksheet& sheet) {
    const auto sizeText = [&](Bytes size) {
        return sheet.pool().budgetIsEstimate ? "~" + toText(size) : toExactText(size);
    };
    if (stage.memory.forPlanner != stage.memory.budget) {
        sheet.derive(Topic::Budget, "Budget given to the planner", sizeText(stage.memory.forPlanner),
                     "the budget" + stage.memory.forPlannerWorking);
    }
    const Count slots = stage.tensors.sharedBy.size();
    const bool hasEqualPages = stage.tensors.blockBytes == stage.pageSize() * slots;
    const std::string block = hasEqualPages
                                  ? fmt::format("{} a page / {}", toExactText(stage.pageSize()),
                                                counted(slots, fillsOneBuffer(config, stage) ? "layer" : "tensor"))
                                  : toExactText(stage.tensors.blockBytes) + " for the pages of the widest group";
    if (stage.reservation) {
        explainReservation(config, stage, sheet);
    } else {
        sheet.derive(
            Quantity::Blocks, Topic::Blocks, "Blocks", sheet.budgeted(grouped(stage.affordableBlocks)),
            stage.memory.numBlocksOverride
                ? (stage.memory.numBlocksWorking.empty() ? "--num-gpu-blocks-override" : stage.memory.numBlocksWorking)
                : fmt::format("{} / {}, rounded down", sizeText(stage.memory.forPlanner), block));
    }
    if (sheet.pool().numBlocks < stage.affordableBlocks) {
        sheet.derive(Topic::Blocks, "Usable blocks", sheet.budgeted(grouped(sheet.pool().numBlocks)),
                     fmt::format("the fewest of any pipeline stage, on rank {}", sheet.report().limitingRank));
    }
    if (!hasRealPageSizes(stage))
        return;
    const Bytes each = hasEqualPages && !fillsOneBuffer(config, stage) ? stage.pageSize() : stage.tensors.blockBytes;
    const bool areAlike = hasEqualPages || fillsOneBuffer(config, stage);
    sheet.derive(areAlike ? Quantity::TensorSize : Quantity::Other, Topic::Blocks,
                 areAlike ? "Tensor size" : "All tensors", sizeText(each * stage.blocks),
                 fmt::format("{} x {}", sheet.budgeted(counted(stage.blocks, "block")), toExactText(each)));
}

/// update_kv_cache_capacity and get_max_concurrency_for_kv_cache_config in v1/core/kv_cache_utils.py
void reportLoggedFigures(const VllmConfig& config, const KvCacheConfig& stage, Worksheet& sheet) {
    const std::vector<KvCacheGroup>& groups = stage.groups;
    Count perRequest = 0;
    Bytes requestBytes;
    const Count smallestBlock = smallestBlockSize(stage);
    for (const KvCacheGroup& group : groups) {
        const Count blocks = demandOf(group.spec, config, smallestBlock).blocksFor(stage.maxModelLen);
        perRequest += blocks;
        requestBytes += group.blockBytes() * blocks;
    }
    if (const Bytes first = groups.front().blockBytes();
        groupsInTuples(config) && !first.isZero() && !config.has(Change::ConcurrencyByGroup))
        perRequest = ceilDiv(requestBytes.count(), first.count());
    const Count ranks = config.args.parallel.dcpSize;
    PlanReport& report = sheet.report();
    report.maxConcurrency = static_cast<double>(stage.blocks) / static_cast<double>(perRequest);
    const bool groupsWholeModel = config.has(Change::WholeModelGroups);
    std::string working;
    if (config.has(Change::TokensFromConcurrency)) {
        const double tokens = *report.maxConcurrency * static_cast<double>(stage.maxModelLen);
        if (tokens >= 0x1p63)
            throw SizeOverflow();
        report.kvCacheTokens = static_cast<Count>(tokens);
        working = fmt::format("the logged concurrency x {}, rounded down", counted(stage.maxModelLen, "token"));
    } else if (groups.size() == 1) {
        const Count size = groupsWholeModel ? smallestBlock : config.blocks.blockSize;
        report.kvCacheTokens = checkedProduct(stage.blocks, size, ranks);
        working = fmt::format("{} x {}{}", counted(stage.blocks, "block"), counted(size, "token"),
                              ranks > 1 ? fmt::format(" x {} context-parallel ranks", ranks) : "");
    } else {
        report.kvCacheTokens =
            checkedProduct(stage.blocks / groups.size(), smallestBlock, groupsWholeModel ? ranks : 1);
        working = fmt::format("{} / {}, rounded down, x {}; with several groups, requests cannot hold this many",
                              counted(stage.blocks, "block"), counted(groups.size(), "group"),
                              counted(smallestBlock, "token"));
    }
    sheet.derive(Quantity::LoggedTokens, Topic::Capacity, "Logged tokens",
                 sheet.budgeted(grouped(*report.kvCacheTokens)), working);
    sheet.derive(Quantity::LoggedConcurrency, Topic::Capacity, "Logged concurrency",
                 sheet.budgeted(fmt::format("{:.2f}x", *report.maxConcurrency)),
                 fmt::format("{} / {} for one request of {}", counted(stage.blocks, "block"), grouped(perRequest),
                             counted(stage.maxModelLen, "token")));
}

void reportFit(const VllmConfig& config, const std::vector<KvCacheConfig>& stages, const KvCacheConfig& stage,
               Worksheet& sheet) {
    PlanReport& report = sheet.report();
    if (!report.neededBytes) {
        report.neededBytes = stage.check.neededFor(stage.maxModelLen);
        report.maxModelLenThatFits = longestThatFits(checksOf(stages), stage.maxModelLen);
    }
    sheet.derive(Quantity::NeededBytes, Topic::Capacity, "Needed for one request", toExactText(*report.neededBytes),
                 config.has(Change::FitByGroups)
                     ? "the blocks that the start-up check counts x the bytes of one block id"
                     : "each layer's blocks x its page, as the start-up check counts them, without padding layers");
    sheet.derive(Quantity::LongestThatFits, Topic::Capacity, "Longest that fits",
                 sheet.budgeted(counted(*report.maxModelLenThatFits, "token")),
                 "the longest request, up to the model's, that passes that check");
}

} // namespace

std::size_t limitingStage(const std::vector<KvCacheConfig>& stages) {
    return static_cast<std::size_t>(std::ranges::min_element(stages, {}, &KvCacheConfig::affordableBlocks) -
                                    stages.begin());
}

void reportStage(const VllmConfig& config, const std::vector<KvCacheConfig>& stages, std::size_t shown,
                 Worksheet& sheet) {
    const Count ranks = config.args.parallel.tpSize;
    const KvCacheConfig& stage = stages.at(shown);
    const std::size_t limiting = limitingStage(stages);
    const Count usable = sheet.pool().numBlocks = stages[limiting].blocks;
    sheet.pool().plannedBlocks = stage.blocks;
    if (stage.blockSize != config.blocks.blockSize) {
        sheet.report().blockSize = stage.blockSize;
        sheet.derive(Topic::Page, "Block size on this stage", counted(stage.blockSize, "token"),
                     "each pipeline stage settles it by the backends of its own layers");
    }
    sheet.report().limitingRank = limiting * ranks;
    for (const KvCacheConfig& each : stages) {
        sheet.report().stages.push_back({.firstRank = sheet.report().stages.size() * ranks,
                                         .layers = each.range.end - each.range.first,
                                         .budget = each.memory.budget,
                                         .plannedBlocks = each.affordableBlocks,
                                         .stranded = each.tensors.blockBytes * (each.blocks - usable)});
    }
    if (stages[limiting].caches.empty() && !config.model.layers.empty())
        sheet.remark(
            fmt::format("Pipeline stage {} has no cache, so the engine gives all stages one block.", limiting));
    if (!stage.groups.empty()) {
        reportGroups(config, stage, sheet);
        warnOfContextSplit(config, sheet);
        explainGrouping(config, stage, sheet);
        explainBlocks(config, stage, sheet);
        reportLoggedFigures(config, stage, sheet);
    }
    reportFit(config, stages, stage, sheet);
}

} // namespace kvatlas::vllm
