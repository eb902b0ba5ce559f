// Planning in the releases after 0.10.2: one grouping for the whole model, of which each stage takes its layers.
#include "base/text.h"
#include "engine/compressed_groups.h"
#include "engine/model_groups.h"
#include "engine/profile.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

/// A group stays even where the stage has none of its layers, since its block ids are the same on every stage.
Grouping projected(const Grouping& whole, std::size_t stage) {
    Grouping grouping{.working = whole.working};
    for (const CacheGroup& group : whole.groups) {
        std::vector<LayerCache> members = group.members;
        std::erase_if(members, [&](const LayerCache& cache) { return cache.stage != stage; });
        const GroupId id{grouping.groups.size()};
        grouping.tensors.resize(std::max(grouping.tensors.size(), members.size()));
        for (std::size_t place = 0; place < members.size(); ++place)
            grouping.tensors[place].push_back({members[place].layer, id, place});
        grouping.groups.push_back(members.empty() ? CacheGroup{.spec = group.spec} : groupOf(std::move(members)));
    }
    return grouping;
}

void fitLength(Deployment& deployment, const std::vector<Stage>& stages, Worksheet& sheet) {
    const Count longest = longestThatFits(deployment, stages);
    if (longest == 0)
        return;
    sheet.derive(Topic::Capacity, "Fitted length", sheet.budgeted(counted(longest, "token")),
                 fmt::format("--max-model-len auto: the longest request, up to {}, that passes the start-up check",
                             grouped(deployment.maxModelLen)));
    sheet.report().maxModelLen = deployment.maxModelLen = longest;
}

Bytes blockBytesOf(const Deployment& deployment, const Grouping& grouping) {
    Bytes widest;
    Bytes alignment(1);
    for (const CacheGroup& group : grouping.groups) {
        widest = std::max(widest, group.blockBytes());
        for (const LayerCache& cache : group.members) {
            alignment = commonMultiple(alignment, cache.spec.strideAlignment);
            const Count rows = cache.backend.alignedRows;
            if (rows > 0 && rows != cache.spec.blockSize && deployment.engine.kernels >= Release{0, 32, 0})
                alignment = commonMultiple(alignment, cache.spec.entryBytes() * rows);
        }
    }
    return interleavesLayers(deployment.layout) ? widest.roundedUpTo(alignment) : widest;
}

} // namespace

void planStagesTogether(Deployment& deployment, std::vector<Stage>& stages, Worksheet& sheet) {
    const EngineProfile& engine = deployment.engine;
    const auto checkAll = [&] {
        for (std::size_t index = 0; index < stages.size(); ++index)
            checkFit(deployment, stages, index, sheet);
    };
    std::vector<LayerCache> caches;
    for (const Stage& stage : stages)
        caches.insert(caches.end(), stage.caches.begin(), stage.caches.end());
    if (caches.empty())
        return;
    if (!engine.has(Rule::FitByGroups))
        checkAll();
    const Grouping whole = groupWholeModel(deployment, std::move(caches), sheet);

    const std::optional<Count> forced = deployment.options.blockCount;
    Count fewest = UINT64_MAX;
    for (std::size_t index = 0; index < stages.size(); ++index) {
        Stage& stage = stages[index];
        stage.grouping = projected(whole, index);
        stage.blockBytes = blockBytesOf(deployment, stage.grouping);
        engine.arrange(deployment, stage);
        stage.chargedBlockBytes = engine.has(Rule::FitByStage) ? stage.blockBytes : blockBytesOf(deployment, whole);
        if (groupsInTuples(deployment) && !stage.blockBytes.isZero() && !engine.has(Rule::OneBuffer))
            stage.chargedBlockBytes = widestTuples(stage.grouping);
        stage.checkedBudget =
            forced && engine.has(Rule::OverrideIsBudget) ? stage.blockBytes * *forced : stage.plannerBudget;
        if (engine.has(Rule::NullBlockSetAside))
            stage.checkedBudget = stage.checkedBudget.beyond(stage.blockBytes);
        if (stage.blockBytes.isZero()) {
            stage.grouping = {};
            stage.blocks = whole.groups.empty() ? 0 : 1;
        } else {
            stage.blocks = forced.value_or(stage.plannerBudget / stage.blockBytes);
        }
        stage.affordableBlocks = stage.blocks;
        fewest = std::min(fewest, stage.blocks);
    }
    if (deployment.options.fitsLength)
        fitLength(deployment, stages, sheet);
    if (engine.has(Rule::FitByGroups))
        checkAll();
    if (engine.has(Rule::ShrunkTensors)) {
        for (Stage& stage : stages)
            stage.blocks = fewest;
    }
}

} // namespace kvatlas
