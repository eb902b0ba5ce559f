#pragma once

#include "transfer/connector_regions.h"
#include "transfer/pairing.h"

// A connector that pairs the two sides' views, and moves the byte ranges that they share.
namespace kvatlas {

/// The descriptors of one request for Regions::ByView. Nothing if two views cannot be paired. Throws InputError.
[[nodiscard]] std::optional<RankReads> byteRangeReads(std::span<const RegionPair> pairs, const Peer& decode,
                                                      Count decodeRank, Count tokens);

} // namespace kvatlas
