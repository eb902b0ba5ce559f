#pragma once

#include "analysis/finding.h"
#include "transfer/compatibility.h"
#include "transfer/runs.h"

// The rules that need two caches.
namespace kvatlas {

/// What one decode rank reads for one request, before any merging, with both caches in one stride order.
struct OrderedRuns {
    std::string order; ///< "HND", "NHD", "BLHNC"; empty if the strides cannot tell, as with one head.
    /// False if the connector cannot read this order between these ranks. The lanes are then what it would take.
    bool isSupported = true;
    std::vector<RunLane> lanes;
};

[[nodiscard]] Finding pdIncompatible(const Incompatibility& found, std::string_view connector);

/// If the other order needs at most a quarter of the runs.
[[nodiscard]] std::optional<Finding> fragmentedTransfer(const OrderedRuns& runs, const OrderedRuns& other,
                                                        const FlagNames& flags);

/// The decode side's faults that stop a transfer, reworded to stand among the prefill side's findings.
[[nodiscard]] std::vector<Finding> decodeFaults(const Review& decode);
/// Whether it is one of those.
[[nodiscard]] bool isOnDecodeSide(const Finding& finding);

/// Removes what an earlier transfer added.
void dropTransferFindings(Review& review);

} // namespace kvatlas
