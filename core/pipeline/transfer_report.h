#pragma once

#include "pipeline/result.h"
#include "transfer/pairing.h"
#include "transfer/runs.h"

namespace kvatlas {

/// What one decode rank reads for one request, before any merging, with both caches in one stride order.
struct OrderedRuns {
    std::string order; ///< "HND", "NHD", "BLHNC"; empty if the strides cannot tell, as with one head.
    /// False if the connector cannot read this order between these ranks. The lanes are then what it would take.
    bool isSupported = true;
    std::vector<RunLane> lanes;
};

/// A setting in which the two servers differ and must not.
struct Incompatibility {
    std::string field; ///< "block size", "kernel block", "layout", "dtype", "groups", "draft layers"...
    std::string message;
    std::string advice;
};

/// One request's way from the prefill server, whose Result holds this, to a decode server.
struct TransferReport {
    std::string connector;           ///< "NixlConnector"
    bool connectorIsAssumed = false; ///< The flags name none whose descriptors are known.
    Count tokens = 0;
    /// Of the decode rank that `runs` is for. Its `transfer` is null.
    Result decode;

    Count regions = 0;       ///< As the connector describes the decode rank's cache.
    Count registrations = 0; ///< The ranges that it hands to the transfer library,
    Bytes registeredBytes;   ///< and their sum.
    OrderedRuns runs;        ///< Without lanes if the two cannot be paired at all.
    /// The same with VLLM_KV_CACHE_LAYOUT set to its `order` on both sides, if that changes the runs. Its lanes are
    /// in the buffers of those plans.
    std::optional<OrderedRuns> otherOrder;
    std::vector<RankShare> shares; ///< For every decode rank of the shown one's pipeline stage.
    std::vector<Incompatibility> incompatibilities;
    std::vector<Note> notes;
};

} // namespace kvatlas
