#include "engines/vllm/kv_cache/groups.h"

#include "engines/vllm/kv_cache/tuple_groups.h"
#include "engines/vllm/models/model_class.h"

#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

using Caches = std::vector<LayerSpec>;

/// can_share_block_table in v1/core/kv_cache_planning.py
bool canShareBlockTable(const LayerSpec& one, const LayerSpec& other) {
    const KvCacheSpec& left = one.spec;
    const KvCacheSpec& right = other.spec;
    return left.kind == right.kind && left.reachTokens == right.reachTokens && left.blockSize == right.blockSize &&
           left.keepsTailOnly == right.keepsTailOnly && left.isRing == right.isRing &&
           left.isReplicated == right.isReplicated &&
           (left.kind != GroupKind::Mamba || left.pageSize == right.pageSize);
}

bool haveEqualSpecs(const LayerSpec& one, const LayerSpec& other) {
    return one.spec == other.spec;
}

bool haveEqualPages(const LayerSpec& one, const LayerSpec& other) {
    return one.spec.pageSize == other.spec.pageSize;
}

using Likeness = bool (*)(const LayerSpec&, const LayerSpec&);

/// The buckets are in the order in which their first layers are met.
std::vector<Caches> bucketsOf(const Caches& caches, Likeness areAlike) {
    std::vector<Caches> buckets;
    for (const LayerSpec& cache : caches) {
        auto bucket = std::ranges::find_if(buckets, [&](const Caches& each) { return areAlike(each.front(), cache); });
        (bucket == buckets.end() ? buckets.emplace_back() : *bucket).push_back(cache);
    }
    return buckets;
}

bool areAll(const Caches& caches, Likeness areAlike) {
    return std::ranges::all_of(caches, [&](const LayerSpec& cache) { return areAlike(caches.front(), cache); });
}

/// Sliding-window and chunked layers become full attention: unify_hybrid_kv_cache_specs. False if several types remain.
bool unifyHybridSpecs(Caches& caches) {
    const auto full = std::ranges::find(caches, GroupKind::Full, [](const auto& cache) { return cache.spec.kind; });
    if (full == caches.end())
        return areAll(caches, canShareBlockTable);
    for (LayerSpec& cache : caches) {
        KvCacheSpec& spec = cache.spec;
        if ((spec.kind == GroupKind::SlidingWindow && !spec.isRing && spec.takesSameStepHits) ||
            spec.kind == GroupKind::ChunkedLocal) {
            const Bytes padded = spec.pageSize > spec.unpaddedPage() ? spec.pageSize : Bytes();
            spec.kind = GroupKind::Full;
            spec.reachTokens = 0;
            spec.keepsTailOnly = false;
            spec.setBlockSize(full->spec.blockSize);
            spec.pageSize = std::max(spec.pageSize, padded);
        }
    }
    // An indexer's circular buffer (CircularBufferManager) that is replicated on every rank may keep its own group.
    return std::ranges::all_of(caches, [&](const LayerSpec& cache) {
        return canShareBlockTable(*full, cache) || (cache.spec.isRing && cache.spec.isReplicated);
    });
}

bool mixesLatentAndWindow(const Caches& caches) {
    return std::ranges::any_of(caches, &KvCacheSpec::isLatent, &LayerSpec::spec) &&
           std::ranges::any_of(caches, [](const auto& cache) { return cache.spec.kind == GroupKind::SlidingWindow; });
}

/// The block grows by a whole factor if the page, without its padding or else with it, divides `page`.
void scaleAndPad(KvCacheSpec& spec, Bytes page) {
    const Bytes unit = (page % spec.unpaddedPage()).isZero() ? spec.unpaddedPage() : spec.pageSize;
    if ((page % unit).isZero())
        spec.blockSize *= page / unit;
    spec.pageSize = page;
}

/// Brings every page to the size of the largest, by a larger block size or by padding: unify_kv_cache_spec_page_size.
/// False if neither works for some layer.
bool unifyPageSizes(const Version& engine, Caches& caches) {
    Bytes largest;
    for (const LayerSpec& cache : caches)
        largest = std::max(largest, cache.spec.pageSize);
    for (LayerSpec& cache : caches) {
        KvCacheSpec& spec = cache.spec;
        if (spec.pageSize == largest)
            continue;
        const bool isState = spec.kind == GroupKind::Mamba;
        const bool takesStride = engine.has(Change::OneBuffer) || cache.backend.blocksFirst;
        if (!isState && !spec.isLatent() && engine.has(Change::UnifiedFromUnpaddedPage))
            scaleAndPad(spec, largest);
        else if (!isState && (largest % spec.pageSize).isZero() && engine.has(Change::PageUnification))
            spec.setBlockSize(spec.blockSize * (largest / spec.pageSize));
        else if (isState ? engine.has(Change::PaddedStatePages)
                         : engine.has(Change::PaddedAttentionPages) && !spec.isLatent() && takesStride)
            spec.pageSize = largest;
        if (spec.pageSize != largest)
            return false;
    }
    return true;
}

/// Cuts each type of layer into groups of one size, padding the last: _get_kv_cache_groups_uniform_page_size.
Grouping groupUniformPageSize(const Version& engine, const Caches& caches) {
    const std::vector<Caches> buckets =
        bucketsOf(caches, engine.has(Change::BucketsShareBlockTable) ? canShareBlockTable : haveEqualSpecs);
    const auto isDraftWindow = [](const Caches& bucket) {
        return bucket.front().spec.kind == GroupKind::SlidingWindow && std::ranges::all_of(bucket, &LayerSpec::isDraft);
    };
    const bool skipsDraftWindows =
        engine.has(Change::DraftWindowsApart) && !std::ranges::all_of(buckets, isDraftWindow);
    std::vector<std::size_t> sizes;
    for (const Caches& bucket : buckets) {
        if (!skipsDraftWindows || !isDraftWindow(bucket))
            sizes.push_back(bucket.size());
    }
    const auto [minLayers, maxLayers] = std::ranges::minmax(sizes);
    const std::size_t quarters = engine.has(Change::WiderEqualKinds) ? 6 : 5; // A ratio of 1.5 or 1.25.
    const bool padsUp = engine.has(Change::NearlyEqualKinds) && 4 * maxLayers < quarters * minLayers;
    const std::size_t length = padsUp ? maxLayers : minLayers;
    const bool deals = engine.has(Change::DealtLayers);

    Grouping grouping{.working = fmt::format("layers with the same cache, {} at most {}, the count of the {} kind",
                                             deals ? "assigned round-robin to groups of" : "in runs of", length,
                                             padsUp ? "commonest" : "rarest")};
    for (const Caches& bucket : buckets) {
        std::vector<Caches> parts(ceilDiv(bucket.size(), length));
        for (std::size_t index = 0; index < bucket.size(); ++index)
            parts[deals ? index % parts.size() : index / length].push_back(bucket[index]);
        for (Caches& part : parts)
            grouping.groups.push_back(groupOf(std::move(part)));
    }
    return grouping;
}

/// Layers that can share a block table, and the same layers split by page size.
struct Bucket {
    Caches caches;
    std::vector<Caches> byPage;

    /// Whether every page size has equally many layers, so that they form a repeated pattern.
    [[nodiscard]] bool isBalanced() const {
        return std::ranges::all_of(byPage, [&](const Caches& alike) { return alike.size() == repeats(); });
    }
    [[nodiscard]] Count repeats() const { return byPage.front().size(); }
    /// The bytes of one block in the widest group, if the bucket is cut into this many.
    [[nodiscard]] Bytes widestOf(Count groups) const {
        Bytes width;
        for (const Caches& alike : byPage)
            width += alike.front().spec.pageSize * ceilDiv(alike.size(), groups);
        return width;
    }
};

/// How many repeats of its pattern a group gets. A bucket with several page sizes is never cut, so its repeats are the
/// least. Nothing if no bucket has several sizes.
std::optional<Count> repeatsPerGroup(const std::vector<Bucket>& buckets) {
    std::vector<Count> repeats;
    Count least = 0;
    for (const Bucket& bucket : buckets) {
        if (bucket.isBalanced()) {
            repeats.push_back(bucket.repeats());
            least = std::max(least, bucket.byPage.size() > 1 ? bucket.repeats() : 0);
        }
    }
    return least == 0 ? std::nullopt : std::optional(approximateGcd(repeats, least));
}

/// With blocks outermost, pages need not be equal, since a group's pages lie side by side in one block:
/// _get_packed_kv_cache_groups.
Grouping groupPacked(const Caches& caches) {
    std::vector<Bucket> buckets;
    for (const Caches& bucket : bucketsOf(caches, canShareBlockTable))
        buckets.push_back({bucket, bucketsOf(bucket, haveEqualPages)});
    const std::optional<Count> repeats = repeatsPerGroup(buckets);
    const auto groupsOf = [&](const Bucket& bucket) {
        return repeats && bucket.isBalanced() ? ceilDiv(bucket.repeats(), *repeats) : 1;
    };
    // Mamba states, circular buffers and, where no pattern repeats, sliding windows must not widen the block, so they
    // are split into as many groups as that takes.
    const auto isSplitToFit = [&](const Bucket& bucket) {
        const KvCacheSpec& spec = bucket.caches.front().spec;
        return spec.kind == GroupKind::Mamba || spec.isRing || (!repeats && spec.kind == GroupKind::SlidingWindow);
    };
    Bytes block;
    for (const Bucket& bucket : buckets)
        block = std::max(block, bucket.widestOf(isSplitToFit(bucket) ? bucket.caches.size() : groupsOf(bucket)));

    Grouping grouping{.working = "layers of one type, split so that each group's pages fit side by side in one block"};
    for (const Bucket& bucket : buckets) {
        Count count = groupsOf(bucket);
        if (isSplitToFit(bucket)) {
            const Count inBlock = std::max<Count>(block / bucket.caches.front().spec.pageSize, 1);
            count = std::max(count, ceilDiv(bucket.caches.size(), inBlock));
        }
        for (Caches& part : count == 1 ? std::vector<Caches>{bucket.caches} : dealTuples(bucket.caches, count))
            grouping.groups.push_back(groupOf(std::move(part)));
    }
    return grouping;
}

/// Groups the other layers as usual, then adds each indexer to the group of its layer's attention.
Grouping groupIndexersLast(const VllmConfig& config, Caches caches, Worksheet& sheet) {
    const auto rest =
        std::ranges::stable_partition(caches, [](const auto& cache) { return cache.spec.role != Role::Indexer; });
    const Caches indexers(rest.begin(), rest.end());
    caches.erase(rest.begin(), rest.end());
    Grouping grouping = getKvCacheGroups(config, std::move(caches), sheet);
    for (KvCacheGroup& group : grouping.groups) {
        Caches members = group.members;
        for (const LayerSpec& indexer : indexers) {
            if (std::ranges::find(group.layers, indexer.layer) != group.layers.end())
                members.push_back(indexer);
        }
        group = groupOf(std::move(members));
    }
    return grouping;
}

} // namespace

Bytes KvCacheGroup::blockBytes() const {
    Bytes total;
    for (const LayerSpec& member : members)
        total += member.spec.pageSize;
    return total;
}

KvCacheGroup groupOf(std::vector<LayerSpec> members) {
    KvCacheGroup group{.spec = members.front().spec, .copies = members.front().copies};
    for (const LayerSpec& member : members) {
        group.layers.push_back(member.layer);
        group.copies = std::min(group.copies, member.copies);
    }
    group.members = std::move(members);
    return group;
}

std::vector<KvCacheGroup> projectGroups(const std::vector<KvCacheGroup>& groups, LayerRange range) {
    std::vector<KvCacheGroup> projected;
    for (const KvCacheGroup& group : groups) {
        Caches members;
        std::ranges::copy_if(group.members, std::back_inserter(members),
                             [&](const LayerSpec& cache) { return range.holds(cache.depth); });
        projected.push_back(members.empty() ? KvCacheGroup{.spec = group.spec} : groupOf(std::move(members)));
    }
    return projected;
}

void refuseWithoutHybridManager(const VllmConfig& config, Worksheet& sheet) {
    const HybridManager manager = config.hybridManager;
    const bool isByFlag = manager != HybridManager::OffByPlatform && manager != HybridManager::OffByChunkedAttention;
    sheet.refuse("hybrid_manager_required",
                 fmt::format("This model's layers keep different kinds of cache, which needs the hybrid cache manager, "
                             "and {} turns that off.",
                             nameOf(manager)),
                 isByFlag ? fmt::format("Remove {}.", nameOf(manager)) : "Serve it with --engine vllm.");
}

void checkLayoutHoldsPages(const VllmConfig& config, const std::vector<KvCacheGroup>& groups, Worksheet& sheet) {
    if (groups.size() < 2 || isBlockOutermost(config.layout) || !config.has(Change::MixedPagesNeedBlocksOutermost))
        return;
    Caches caches;
    for (const KvCacheGroup& group : groups)
        caches.insert(caches.end(), group.members.begin(), group.members.end());
    if (!areAll(caches, haveEqualPages)) {
        sheet.refuse("layout_unsupported",
                     fmt::format("The KV cache layout {} cannot hold several groups whose pages differ in size.",
                                 nameOf(config.layout)),
                     "Set VLLM_KV_CACHE_LAYOUT=BLHNC.");
    }
}

void remarkOnUnifiedSpecs(const VllmConfig& config, Worksheet& sheet) {
    sheet.remark(fmt::format(
        "Sliding-window and chunked layers keep every token, because {} turns the hybrid cache manager off.",
        nameOf(config.hybridManager)));
}

std::vector<Caches> bucketLayers(const Caches& caches) {
    return bucketsOf(caches, canShareBlockTable);
}

Count approximateGcd(const std::vector<Count>& counts, Count least) {
    const auto paddingWith = [&](Count length) {
        Count padding = 0;
        for (const Count count : counts)
            padding += roundUp(count, length) - count;
        return padding;
    };
    Count best = least;
    for (Count length = least; length <= std::ranges::max(counts); ++length)
        best = paddingWith(length) <= paddingWith(best) ? length : best;
    return best;
}

std::vector<Caches> dealTuples(const Caches& caches, Count count) {
    Bucket bucket{caches, bucketsOf(caches, haveEqualPages)};
    if (!bucket.isBalanced())
        bucket.byPage = {caches};
    std::vector<Caches> parts(std::min(count, bucket.repeats()));
    for (std::size_t index = 0; index < caches.size(); ++index) {
        const std::size_t repeat = index / bucket.byPage.size();
        parts[repeat % count].push_back(bucket.byPage[index % bucket.byPage.size()][repeat]);
    }
    return parts;
}

Grouping getKvCacheGroups(const VllmConfig& config, std::vector<LayerSpec> caches, Worksheet& sheet) {
    if (modelClassOf(config.model).groupsIndexersLast(config) &&
        std::ranges::any_of(caches, [](const auto& cache) { return cache.spec.role == Role::Indexer; }))
        return groupIndexersLast(config, std::move(caches), sheet);
    if (!config.hasHybridManager() && !areAll(caches, canShareBlockTable)) {
        if (Caches full = caches; unifyHybridSpecs(full)) {
            caches = std::move(full);
            remarkOnUnifiedSpecs(config, sheet);
        } else {
            refuseWithoutHybridManager(config, sheet);
        }
    }
    if (std::ranges::any_of(caches,
                            [](const auto& cache) { return cache.spec.pageSize < cache.spec.unpaddedPage(); })) {
        sheet.refuse("page_sizes_differ",
                     "This release sizes the Mamba page without the speculative tokens' conv state, so the state does "
                     "not fit in it.",
                     "Remove --speculative-config, or use a later release.");
        return {};
    }
    if (areAll(caches, config.has(Change::UnequalPagesInAGroup) ? canShareBlockTable : haveEqualSpecs))
        return {.groups = {groupOf(std::move(caches))}, .working = "every layer can share one block table"};
    if (groupsInTuples(config)) {
        if (Grouping grouping = groupInTuples(config, caches); !grouping.groups.empty())
            return grouping;
    } else if (isBlockOutermost(config.layout) && !areAll(caches, haveEqualPages)) {
        return groupPacked(caches);
    } else if (Caches unified = caches; unifyPageSizes(config.version, unified)) {
        return groupUniformPageSize(config.version, unified);
    } else if (config.has(Change::WindowsBesideLatent) && mixesLatentAndWindow(caches) && unifyHybridSpecs(caches) &&
               areAll(caches, canShareBlockTable)) {
        return {.groups = {groupOf(std::move(caches))},
                .working = "the pages cannot be made equal, so sliding layers keep every token"};
    }
    sheet.refuse("page_sizes_differ", "The layers' pages differ in size, and this release cannot make them equal.",
                 "Try a later release, another --kv-cache-dtype or another --tensor-parallel-size.");
    return {};
}

} // namespace kvatlas::vllm
