#include "document/json_reader.h"

#include "document/document.h"
#include "document/replay_document.h"
#include "document/transfer_document.h"
#include "pipeline/reconcile/snapshot_run.h"
#include "source/open/saved_file.h"
#include <map>

namespace kvatlas {

void axisFields(const JsonValue& in, View& view) {
    const auto shape = in["shape"].as<std::vector<Count>>();
    const auto strides = in[in["planned_strides"].isPresent() ? "planned_strides" : "strides"].as<std::vector<Count>>();
    const auto kinds = in["axes"].as<std::vector<AxisKind>>();
    const auto padding = in["padding"].as<std::vector<Count>>();
    in.expect(strides.size() == shape.size() && kinds.size() == shape.size() && padding.size() == shape.size(),
              "a view whose shape, strides, axes and padding are equally long");
    for (std::size_t index = 0; index < shape.size(); ++index)
        view.axes.push_back({kinds[index], shape[index], sizeOf(view.dtype) * strides[index], padding[index]});
}

Result readSavedResult(const SavedResult& saved) try {
    Result result = json::toResult(saved.values);
    result.scenario.config.origin = saved.file.origin;
    return result;
} catch (const InputError& error) {
    throw inSavedFile(saved.file, error);
}

} // namespace kvatlas

namespace kvatlas::json {
namespace {

MemoryMap toMap(const JsonValue& document) {
    const JsonValue summary = document["summary"];
    auto pool = document["pool"].as<Pool>();
    // Named pools keep their numbers, whatever the order of their groups.
    std::map<IdSpace, IdSpace> spaces;
    while (pool.spaceCount() < pool.labels.size()) {
        const IdSpace space = pool.addSpace(0);
        spaces.emplace(space, space);
    }
    for (SavedGroup& saved : document["groups"].as<std::vector<SavedGroup>>()) {
        if (saved.ownBlocks) {
            const bool isShared = saved.space && spaces.contains(*saved.space);
            saved.group.space = isShared ? spaces.at(*saved.space) : pool.addSpace(*saved.ownBlocks);
            pool.otherSpaces.at(saved.group.space.index - 1) = *saved.ownBlocks;
            if (saved.space)
                spaces.emplace(*saved.space, saved.group.space);
        }
        pool.groups.push_back(std::move(saved.group));
    }
    pool.numBlocks = summary["num_blocks"].as<std::optional<Count>>().value_or(0);
    pool.known = document["known"].as<std::optional<Knowledge>>().value_or(Knowledge());
    summary("max_running_requests", pool.requestSlots);
    summary("budget_bytes", pool.budget);
    summary("budget_is_estimate", pool.budgetIsEstimate);
    summary.added("sizes_are_assumed", pool.sizesAreAssumed);

    MemoryMapBuilder builder(std::move(pool), document["provenance"].as<Provenance>());
    for (MappedBuffer& buffer : document["buffers"].as<std::vector<MappedBuffer>>())
        builder.addBuffer(std::move(buffer));
    for (View& view : document["views"].as<std::vector<View>>())
        builder.addView(std::move(view));
    const Bytes peak = summary["peak_bytes"].as<std::optional<Bytes>>().value_or(Bytes());
    return withConsumers(std::move(builder).build(peak),
                         document["consumers"].as<std::optional<Consumers>>().value_or(Consumers()));
}

/// The figures index the map with these ids unchecked.
bool refersOnlyToItsMap(const Result& result) {
    bool holds = true;
    const auto buffer = [&](BufferId id) { holds &= id.index < result.map.buffers().size(); };
    const auto view = [&](ViewId id) { holds &= id.index < result.map.views().size(); };
    for (const Finding& finding : result.review.findings) {
        std::ranges::for_each(finding.buffers, buffer);
        std::ranges::for_each(finding.views, view);
        if (finding.focus)
            buffer(finding.focus->buffer);
        for (const Collision& collision : finding.collisions) {
            buffer(collision.buffer);
            view(collision.first.view);
            view(collision.second.view);
        }
    }
    for (const Corruption& corruption : result.verification.value_or(Verification()).first) {
        view(corruption.victim.view);
        view(corruption.writer.view);
    }
    for (const Derivation& derivation : result.plan.derivations)
        holds &= !derivation.group || derivation.group->index < result.map.pool().groups.size();
    return holds;
}

} // namespace

Result toResult(const JsonValue& document) {
    requireKnownVersion(document);
    Result result{.map = toMap(document)};
    resultFields(document, result);
    auto basis = document["scenario"].as<ObservedScenario>();
    result.scenario = std::move(basis.scenario);
    result.observation = std::move(basis.observation);
    const JsonValue summary = document["summary"];
    summaryFields(summary, result.plan);
    document("refusal", result.refusal);
    result.snapshot = shownSnapshot(result.scenario, result.observation.recording);
    for (const Category category : allCategories) {
        const JsonValue bytes = document["ledger"][nameOf(category)];
        if (bytes.isPresent() || knownBytes(result.ledger, result.map.pool().known, category))
            result.ledger[category] = bytes.as<Bytes>();
    }
    document["ledger"].expect(result.ledger.total() == result.map.allocatedBytes(), "as large as the buffers");
    document.expect(refersOnlyToItsMap(result), "naming only buffers, views and groups that it has");
    const PlanReport& plan = result.plan;
    document["plan"].expect(plan.rank < checkedProduct(plan.tensorParallel, plan.pipelineParallel),
                            "for one of its ranks");
    if (const JsonValue transfer = document["transfer"]; transfer.isPresent())
        result.transfer = toTransfer(transfer, result);
    if (const JsonValue replay = document["replay"]; replay.isPresent()) {
        result.replay = toReplay(replay);
        replay["scheduler"]["groups"].expect(result.replay->facts.groups.size() <= result.map.pool().groups.size() ||
                                                 showsRecording(result),
                                             "those of its pool");
    }
    return result;
}

} // namespace kvatlas::json
