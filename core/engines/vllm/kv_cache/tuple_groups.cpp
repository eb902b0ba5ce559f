#include "engines/vllm/kv_cache/tuple_groups.h"

#include "engines/vllm/kv_cache/groups.h"

#include <fmt/core.h>
#include <map>

namespace kvatlas::vllm {
namespace {

std::map<Bytes, Count> tallyPages(const std::vector<LayerSpec>& caches) {
    std::map<Bytes, Count> tally;
    for (const LayerSpec& cache : caches)
        ++tally[cache.spec.pageSize];
    return tally;
}

Count tuplesIn(const std::vector<LayerSpec>& caches) {
    Count most = 0;
    for (const auto& [page, count] : tallyPages(caches))
        most = std::max(most, count);
    return most;
}

/// Pads each page to the next of `sizes`. False if one is larger than all of them.
bool padToSizes(std::vector<LayerSpec>& caches, const std::map<Bytes, Count>& sizes) {
    for (LayerSpec& cache : caches) {
        const auto fitting = sizes.lower_bound(cache.spec.pageSize);
        if (fitting == sizes.end())
            return false;
        cache.spec.pageSize = fitting->first;
    }
    return true;
}

} // namespace

bool groupsInTuples(const VllmConfig& config) {
    return config.model.traits.compressed &&
           (!config.has(Change::OneBuffer) || config.version.platforms.front() == Platform::Ascend);
}

Grouping groupInTuples(const VllmConfig& config, const std::vector<LayerSpec>& caches) {
    std::vector<std::vector<LayerSpec>> buckets = bucketLayers(caches);
    std::ranges::stable_sort(buckets, {}, [](const std::vector<LayerSpec>& bucket) {
        return bucket.front().spec.kind == GroupKind::Full ? bucket.front().spec.blockSize : UINT64_MAX;
    });
    std::vector<Count> tuples;
    std::ranges::transform(buckets, std::back_inserter(tuples), tuplesIn);
    const Count length = approximateGcd(tuples, tuples.front());
    const std::map<Bytes, Count> sizes = tallyPages(buckets.front());

    Grouping grouping{.working = fmt::format(
                          "layers of one type, with at most {} pages of each size in a sliding-window group", length)};
    for (std::vector<LayerSpec>& bucket : buckets) {
        if (bucket.front().spec.kind == GroupKind::Full) {
            grouping.groups.push_back(groupOf(std::move(bucket)));
            continue;
        }
        if (!config.has(Change::UnpaddedTuples) && !padToSizes(bucket, sizes))
            return {};
        for (std::vector<LayerSpec>& part : dealTuples(bucket, ceilDiv(tuplesIn(bucket), length)))
            grouping.groups.push_back(groupOf(std::move(part)));
    }
    return grouping;
}

std::vector<std::vector<LayerRef>> slotsByPage(const std::vector<KvCacheGroup>& groups) {
    std::vector<Bytes> order;
    std::map<Bytes, std::vector<std::vector<LayerRef>>> bySize;
    for (GroupId id; id.index < groups.size(); ++id.index) {
        std::map<Bytes, std::size_t> taken;
        const std::vector<LayerSpec>& members = groups[id.index].members;
        for (std::size_t index = 0; index < members.size(); ++index) {
            const Bytes page = members[index].spec.pageSize;
            std::vector<std::vector<LayerRef>>& slots = bySize[page];
            if (slots.empty())
                order.push_back(page);
            const std::size_t place = taken[page]++;
            (place == slots.size() ? slots.emplace_back() : slots[place]).push_back({members[index].layer, id, index});
        }
    }
    std::vector<std::vector<LayerRef>> all;
    for (const Bytes page : order)
        all.insert(all.end(), bySize[page].begin(), bySize[page].end());
    return all;
}

std::vector<Bytes> tupleOf(const std::vector<KvCacheGroup>& groups) {
    std::vector<Bytes> sizes;
    for (const auto& [page, count] : tallyPages(groups.at(0).members))
        sizes.push_back(page);
    return sizes;
}

Bytes widestTuples(const std::vector<KvCacheGroup>& groups) {
    Count most = 0;
    for (const KvCacheGroup& group : groups)
        most = std::max(most, tuplesIn(group.members));
    Bytes total;
    for (const Bytes page : most > 0 ? tupleOf(groups) : std::vector<Bytes>())
        total += page * most;
    return total;
}

} // namespace kvatlas::vllm
