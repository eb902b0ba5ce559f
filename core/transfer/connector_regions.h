#pragma once

#include "transfer/peer.h"

// A cache as a connector describes it to its transfer library.
namespace kvatlas {

/// A descriptor for every kernel block: `length` bytes at `page + lead + row * stride`.
struct DescribedRegion {
    const View* view = nullptr; ///< It is read for this view's group.
    int layer = 0;
    Role role = Role::KeyValue;
    Count part = 0;         ///< Tells the regions of one layer and role apart.
    bool isSpare = false;   ///< The group has no layer in this tensor, but it is read all the same.
    bool canBeCut = false;  ///< An equal part of its bytes is an equal part of the shard.
    bool startsRow = false; ///< It may be widened to all that its block id names.
    BufferId buffer;
    Bytes page;
    Bytes lead;
    Bytes length;
    Bytes stride;
    Count rows = 1; ///< For each block id.
    Count shards = 1;
};

struct RegionPair {
    const Peer* prefill = nullptr;
    DescribedRegion from;
    DescribedRegion to;
};

/// Whether a kernel block is one run of bytes. Blocks of another size or layout can land only in such a one.
[[nodiscard]] bool isOneRun(const View& view);

/// The rules' regions must not be Unknown.
[[nodiscard]] std::vector<DescribedRegion> describeRegions(const Peer& peer, const ConnectorRules& rules);

struct RegisteredCache {
    Count regions = 0; ///< As the connector counts them.
    std::vector<RegisteredRange> ranges;
};

[[nodiscard]] RegisteredCache registrationOf(const Peer& peer, const ConnectorRules& rules);

} // namespace kvatlas
