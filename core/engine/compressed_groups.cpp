#include "engine/compressed_groups.h"

#include "engine/model_groups.h"
#include "engine/profile.h"

#include <fmt/core.h>
#include <map>

namespace kvatlas {
namespace {

std::map<Bytes, Count> tallyPages(const std::vector<LayerCache>& caches) {
    std::map<Bytes, Count> tally;
    for (const LayerCache& cache : caches)
        ++tally[cache.spec.pageSize];
    return tally;
}

Count tuplesIn(const std::vector<LayerCache>& caches) {
    Count most = 0;
    for (const auto& [page, count] : tallyPages(caches))
        most = std::max(most, count);
    return most;
}

} // namespace

bool groupsInTuples(const Deployment& deployment) {
    return deployment.model.traits.compressed &&
           (!deployment.engine.has(Rule::OneBuffer) || deployment.engine.platforms.front() == Platform::Ascend);
}

Grouping groupInTuples(const Deployment& deployment, const std::vector<LayerCache>& caches) {
    std::vector<std::vector<LayerCache>> buckets = bucketsSharingIds(caches);
    std::ranges::stable_sort(buckets, {}, [](const std::vector<LayerCache>& bucket) {
        return bucket.front().spec.kind == GroupKind::Full ? bucket.front().spec.blockSize : UINT64_MAX;
    });
    std::vector<Count> tuples;
    std::ranges::transform(buckets, std::back_inserter(tuples), tuplesIn);
    const Count length = lengthWithLeastPadding(tuples, tuples.front());
    const std::map<Bytes, Count> sizes = tallyPages(buckets.front());

    Grouping grouping{.working = fmt::format("layers that keep the same tokens, with at most {} pages of each size in "
                                             "a window's group",
                                             length)};
    for (std::vector<LayerCache>& bucket : buckets) {
        if (bucket.front().spec.kind == GroupKind::Full) {
            grouping.groups.push_back(groupOf(std::move(bucket)));
            continue;
        }
        for (LayerCache& cache : bucket) {
            if (deployment.engine.has(Rule::UnpaddedTuples))
                break;
            const auto fitting = sizes.lower_bound(cache.spec.pageSize);
            if (fitting == sizes.end())
                return {};
            cache.spec.pageSize = fitting->first;
        }
        for (std::vector<LayerCache>& hand : dealTuples(bucket, ceilDiv(tuplesIn(bucket), length)))
            grouping.groups.push_back(groupOf(std::move(hand)));
    }
    return grouping;
}

std::vector<std::vector<Tenant>> slotsByPage(const Grouping& grouping) {
    std::vector<Bytes> order;
    std::map<Bytes, std::vector<std::vector<Tenant>>> bySize;
    for (GroupId id; id.index < grouping.groups.size(); ++id.index) {
        std::map<Bytes, std::size_t> taken;
        const std::vector<LayerCache>& members = grouping.groups[id.index].members;
        for (std::size_t index = 0; index < members.size(); ++index) {
            const Bytes page = members[index].spec.pageSize;
            std::vector<std::vector<Tenant>>& slots = bySize[page];
            if (slots.empty())
                order.push_back(page);
            const std::size_t place = taken[page]++;
            (place == slots.size() ? slots.emplace_back() : slots[place]).push_back({members[index].layer, id, index});
        }
    }
    std::vector<std::vector<Tenant>> all;
    for (const Bytes page : order)
        all.insert(all.end(), bySize[page].begin(), bySize[page].end());
    return all;
}

std::vector<Bytes> tupleOf(const Grouping& grouping) {
    std::vector<Bytes> sizes;
    for (const auto& [page, count] : tallyPages(grouping.groups.at(0).members))
        sizes.push_back(page);
    return sizes;
}

Bytes widestTuples(const Grouping& grouping) {
    Count most = 0;
    for (const CacheGroup& group : grouping.groups)
        most = std::max(most, tuplesIn(group.members));
    Bytes total;
    for (const Bytes page : most > 0 ? tupleOf(grouping) : std::vector<Bytes>())
        total += page * most;
    return total;
}

} // namespace kvatlas
