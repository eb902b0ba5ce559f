#include "engine/stage.h"

#include "base/text.h"
#include "engine/profile.h"

#include <fmt/core.h>
#include <numeric>

namespace kvatlas {
namespace {

template <typename Projection>
bool areAlike(const std::vector<LayerCache>& caches, Projection part) {
    return std::ranges::all_of(caches, [&](const LayerCache& cache) { return part(cache) == part(caches.front()); });
}

/// Without the hybrid manager, local layers keep every token like their full neighbours. Nothing if a mix remains.
std::optional<std::vector<LayerCache>> asOneKind(const Stage& stage) {
    std::vector<LayerCache> caches = stage.caches;
    if (stage.holds(GroupKind::Full)) {
        Count window = 0;
        for (LayerCache& cache : caches) {
            if (cache.spec.kind == GroupKind::SlidingWindow || cache.spec.kind == GroupKind::ChunkedLocal) {
                cache.spec.kind = GroupKind::Full;
                window = cache.spec.reachTokens;
            }
        }
        for (LayerCache& cache : caches)
            cache.spec.reachTokens = window;
    }
    if (!areAlike(caches, [](const LayerCache& cache) -> const CacheSpec& { return cache.spec; }))
        return std::nullopt;
    return caches;
}

std::string adviceOnMemory(const Deployment& deployment, const std::vector<Stage>& stages, std::string_view shortfall) {
    const Count longest = longestThatFits(deployment, stages);
    std::vector<std::string> ways;
    if (longest > 0)
        ways.push_back(fmt::format("use --max-model-len {} or less", longest));
    if (!deployment.hasQuantizedCache() && deployment.model.attention && longest > 0)
        ways.emplace_back("halve the attention cache with --kv-cache-dtype fp8");
    if (deployment.options.blockCount && deployment.engine.has(Rule::OverrideIsBudget))
        ways.emplace_back("raise --num-gpu-blocks-override");
    else if (longest > 0)
        ways.push_back(fmt::format("give the cache {} more", shortfall));
    ways.emplace_back("spread the model over more cards or larger ones");
    std::string advice = joined(ways, ", or ") + ".";
    advice.front() = static_cast<char>(advice.front() - 'a' + 'A');
    return advice;
}

void group(const Deployment& deployment, Stage& stage, Worksheet& sheet) {
    std::optional<std::vector<LayerCache>> unified;
    if (!deployment.hybridManagerOffBy.empty()) {
        unified = asOneKind(stage);
        if (!unified)
            refuseWithoutManager(deployment, sheet);
    }
    if (!areAlike(stage.caches, [](const LayerCache& cache) { return cache.spec.pageSize; })) {
        sheet.refuse("page_sizes_differ", "The layers' pages differ in size, and this release needs them equal.",
                     "Raise --tensor-parallel-size until every layer has one KV head on each rank.");
        stage.blocks = 0;
        return;
    }
    stage.grouping = deployment.engine.grouping(unified ? *unified : stage.caches);
    stage.blockBytes = stage.pageSize() * stage.grouping.tensors.size();
    stage.blocks = deployment.options.blockCount.value_or(stage.plannerBudget / stage.blockBytes);
    const CacheSpec& first = stage.grouping.groups.front().spec;
    if (stage.grouping.groups.size() == 1 && first.kind == GroupKind::Full && first.reachTokens > 0)
        stage.grouping.working = fmt::format("{} turns the hybrid manager off", deployment.hybridManagerOffBy);
}

/// The engine compares the stages' groups pair by pair, as far as the shorter list goes.
void checkAgreement(const std::vector<Stage>& stages, Worksheet& sheet) {
    const std::vector<CacheGroup>& first = stages.front().grouping.groups;
    for (std::size_t index = 1; index < stages.size(); ++index) {
        const std::vector<CacheGroup>& other = stages[index].grouping.groups;
        const auto [left, right] = std::ranges::mismatch(first, other, {}, &CacheGroup::spec, &CacheGroup::spec);
        if (left != first.end() && right != other.end()) {
            sheet.refuse("pipeline_stages_disagree",
                         fmt::format("Pipeline stages 0 and {} group their layers differently, and the engine stops "
                                     "on a bare assertion.",
                                     index),
                         "Give every stage the same mix of layer kinds with VLLM_PP_LAYER_PARTITION, or use tensor "
                         "parallelism instead.");
        }
    }
}

} // namespace

Bytes CacheGroup::blockBytes() const {
    Bytes total;
    for (const LayerCache& member : members)
        total += member.spec.pageSize;
    return total;
}

CacheGroup groupOf(std::vector<LayerCache> members) {
    CacheGroup group{.spec = members.front().spec, .copies = members.front().copies};
    for (const LayerCache& member : members) {
        group.layers.push_back(member.layer);
        group.copies = std::min(group.copies, member.copies);
    }
    group.members = std::move(members);
    return group;
}

void checkFit(const Deployment& deployment, const std::vector<Stage>& stages, std::size_t index, Worksheet& sheet) {
    const Stage& stage = stages[index];
    const auto slides = [](const CacheGroup& group) {
        return group.spec.kind == GroupKind::SlidingWindow && !group.spec.isRing;
    };
    const bool hasWindow = deployment.engine.has(Rule::FitByGroups) ? std::ranges::any_of(stage.grouping.groups, slides)
                                                                    : stage.holds(GroupKind::SlidingWindow);
    if (deployment.options.contextParallel > 1 && hasWindow) {
        sheet.refuse("dcp_unsupported", "Decode context parallelism does not work with a sliding window.",
                     "Remove --decode-context-parallel-size.");
    }
    const Bytes needed = neededBytes(deployment, stage, deployment.maxModelLen);
    if (needed <= stage.checkedBudget || sheet.pool().refusal)
        return;
    // These are the figures in the engine's message, whichever rank is shown.
    sheet.report().neededBytes = needed;
    sheet.report().maxModelLenThatFits = longestThatFits(deployment, {&stage, 1});
    std::string where = stages.size() > 1 ? fmt::format(" on pipeline stage {}", index) : "";
    if (stage.chargedBlockBytes > stage.blockBytes && !deployment.engine.has(Rule::FitByStage))
        where += ", which this release wrongly charges for the layers of all stages";
    const std::string supply = stage.plannerBudget.isZero()
                                   ? "the weights and activations leave nothing for it"
                                   : fmt::format("only {} is available", sheet.budgeted(toText(stage.checkedBudget)));
    const Bytes shortfall = needed - stage.checkedBudget;
    sheet.refuse("not_enough_memory",
                 fmt::format("One request of {} needs {} of cache{}, but {}.", counted(deployment.maxModelLen, "token"),
                             toText(needed), where, supply),
                 adviceOnMemory(deployment, stages, sheet.budgeted(toText(shortfall))), shortfall);
}

void refuseWithoutManager(const Deployment& deployment, Worksheet& sheet) {
    const std::string& cause = deployment.hybridManagerOffBy;
    sheet.refuse("hybrid_manager_required",
                 fmt::format("This model's layers keep different kinds of cache, which takes the hybrid cache "
                             "manager, and {} turns that off.",
                             cause),
                 cause.starts_with("--") ? fmt::format("Remove {}.", cause) : "Serve it with --engine vllm.");
}

void refuseTwoBlocks(Worksheet& sheet) {
    sheet.refuse("flags_conflict",
                 "With exactly two blocks, the engine cannot tell a hybrid model's block axis from its K and V.",
                 "Give the cache more memory, or raise --num-gpu-blocks-override.");
}

void remarkOnPromotion(const Deployment& deployment, Worksheet& sheet) {
    sheet.remark(fmt::format("Local layers keep every token, because {} turns the hybrid cache manager off.",
                             deployment.hybridManagerOffBy));
}

Grouping groupInRuns(const std::vector<LayerCache>& caches) {
    std::vector<CacheGroup> buckets;
    for (const LayerCache& cache : caches) {
        auto bucket = std::ranges::find(buckets, cache.spec, &CacheGroup::spec);
        if (bucket == buckets.end())
            bucket = buckets.insert(bucket, {.spec = cache.spec, .copies = cache.copies});
        bucket->layers.push_back(cache.layer);
        bucket->copies = std::min(bucket->copies, cache.copies);
    }
    std::size_t run = caches.size();
    for (const CacheGroup& bucket : buckets)
        run = std::min(run, bucket.layers.size());
    std::vector<CacheGroup> groups;
    for (const CacheGroup& bucket : buckets) {
        for (std::size_t index = 0; index < bucket.layers.size(); ++index) {
            if (index % run == 0)
                groups.push_back({.spec = bucket.spec, .copies = bucket.copies});
            groups.back().layers.push_back(bucket.layers[index]);
            groups.back().members.push_back({bucket.layers[index], bucket.spec, bucket.copies});
        }
    }

    // Groups are sorted by their kind's name after the tensors are dealt, so tenants keep the order from before.
    std::vector<std::size_t> order(groups.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t index) {
        return std::pair<std::string_view, const CacheSpec&>(nameOf(groups[index].spec.kind), groups[index].spec);
    });
    Grouping result{.groups = std::vector<CacheGroup>(groups.size()), .tensors = std::vector<std::vector<Tenant>>(run)};
    for (std::size_t index = 0; index < groups.size(); ++index) {
        const GroupId id{static_cast<std::size_t>(std::ranges::find(order, index) - order.begin())};
        for (std::size_t place = 0; place < groups[index].layers.size(); ++place)
            result.tensors[place].push_back({groups[index].layers[place], id, place});
        result.groups[id.index] = groups[index];
    }
    result.working = groups.size() == 1
                         ? "every layer has the same cache"
                         : fmt::format("layers with the same cache, in runs of {}, the count of the rarest kind", run);
    return result;
}

std::vector<Stage> makeStages(const Deployment& deployment, const std::vector<LayerRange>& ranges) {
    std::vector<Stage> stages;
    for (const LayerRange& range : ranges) {
        Stage& stage = stages.emplace_back(Stage{.range = range});
        for (std::size_t index = 0; index < deployment.model.layers.size(); ++index) {
            const CacheLayer& layer = deployment.model.layers[index];
            if (layer.depth < range.first || layer.depth >= range.end)
                continue;
            if (layer.borrowsFrom) {
                stage.borrowers.push_back({layer.number, *layer.borrowsFrom});
                continue;
            }
            LayerCache cache{layer.number, deployment.engine.spec(deployment, index), copiesOf(layer.kind, deployment),
                             stages.size() - 1};
            cache.isDraft = layer.isDraft;
            if (!deployment.layerSetups.empty()) {
                cache.backend = deployment.layerSetups[index].backend;
                cache.hasSplitHalves = !cache.spec.isLatent() &&
                                       deployment.layerSetups[index].format->family == CacheFormat::Family::Nvfp4;
            }
            stage.caches.push_back(std::move(cache));
        }
    }
    return stages;
}

Bytes neededBytes(const Deployment& deployment, const Stage& stage, Count length) {
    if (deployment.engine.has(Rule::FitByGroups)) {
        Count blocks = 0;
        for (const CacheGroup& group : stage.grouping.groups) {
            if (blocks == 0 || deployment.engine.has(Rule::FitSumsGroups))
                blocks = checkedAdd(blocks, demandOf(group.spec, deployment).blocksFor(length));
        }
        return stage.chargedBlockBytes * blocks;
    }
    Bytes total;
    for (const LayerCache& cache : stage.caches)
        total += cache.spec.pageSize * demandOf(cache.spec, deployment).blocksFor(length);
    return total;
}

Count longestThatFits(const Deployment& deployment, std::span<const Stage> stages) {
    Count longest = deployment.maxModelLen;
    for (const Stage& stage : stages) {
        longest = largestThatFits(
            longest, [&](Count length) { return neededBytes(deployment, stage, length) <= stage.checkedBudget; });
    }
    return longest;
}

void planStages(const Deployment& deployment, std::vector<Stage>& stages, Worksheet& sheet) {
    for (std::size_t index = 0; index < stages.size(); ++index) {
        if (stages[index].caches.empty())
            continue;
        checkFit(deployment, stages, index, sheet);
        group(deployment, stages[index], sheet);
        stages[index].affordableBlocks = stages[index].blocks;
    }
    checkAgreement(stages, sheet);
}

} // namespace kvatlas
