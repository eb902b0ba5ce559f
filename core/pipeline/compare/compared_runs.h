#pragma once

#include "pipeline/result.h"

namespace kvatlas {

/// What one decode rank reads for one request from each side. A connector gives each run a descriptor.
struct ComparedRuns {
    struct Side {
        Count runs = 0;
        Bytes meanLength;
        bool isSupported = true;              ///< Else the connector cannot move these runs at all.
        std::shared_ptr<const Result> result; ///< The side with its `transfer`.
    };

    Side before;
    Side after;
    bool isDecodeAssumed = false; ///< No side names the decode server's tensor parallelism.
};

/// Where a side has a transfer, names a decode side or a connector, or the stride orders differ. Between equal ranks
/// whole blocks move in any order, so differing orders are read by twice the ranks unless a decode side is named.
[[nodiscard]] std::optional<ComparedRuns> comparedRuns(const Result& before, const Result& after, bool ordersDiffer);

} // namespace kvatlas
