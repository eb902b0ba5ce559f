#pragma once

#include "base/names.h"
#include "base/progress.h"

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace kvatlas {

class Device;
class MemoryMap;

/// What a save waits for.
enum class Fence { None, FirstLayer, PerLayer, PerStep };

constexpr Names<4> namesOf(Fence /*tag*/) {
    return {"none", "first-layer", "per-layer", "step"};
}

/// A key for each block, or for each block and layer.
enum class SaveMode { WholeRequest, Layerwise };

constexpr Names<2> namesOf(SaveMode /*tag*/) {
    return {"whole-request", "layerwise"};
}

/// Whose blocks these are.
struct PoolRank {
    std::string model;
    Count tpRank = 0;
    Count ppRank = 0;
};

struct PoolOptions {
    PoolRank rank;
    Fence fence = Fence::PerLayer;
    std::optional<SaveMode> mode; ///< By default the whole request for Fence::PerStep, and layerwise for the others.
    Count tokens = 0;             ///< The request's length; 0 for the one that the map's ledger assumes.
    Bytes limit = MiB * 256;      ///< The request is cut to about this, and to the blocks that exist.
    std::chrono::milliseconds timeout{30'000};
    bool holdsProducer = true; ///< Otherwise it runs freely, and what an unsound fence saves is left to chance.
};

/// The producer writes and fires events. The sender waits and saves.
enum class SpanKind { Write, Event, Wait, Save };

constexpr Names<4> namesOf(SpanKind /*tag*/) {
    return {"write", "event", "wait", "save"};
}

/// In seconds from the step's start, by the device's clock. An event starts and ends at once.
struct TimelineSpan {
    SpanKind kind = SpanKind::Write;
    int firstLayer = 0; ///< For an event or a wait, the layer that the event follows.
    int lastLayer = 0;  ///< Differs only for a save of the whole request.
    double start = 0;
    double end = 0;
    Count staleBlocks = 0; ///< For a save.
};

struct PoolRecord {
    Fence fence = Fence::PerLayer;
    SaveMode mode = SaveMode::Layerwise;
    Count tokens = 0; ///< After any cut.
    Count layers = 0;
    Count blocks = 0;            ///< Saved by this rank, loaded back and compared.
    Count blocksLeftToPeers = 0; ///< Other ranks hold the same heads, and save these.
    Count keys = 0;
    Count keysSkipped = 0; ///< When the request came again, and found them in the store.
    Count pieces = 0;      ///< In all the scatter lists.
    Bytes bytes;
    std::string firstKey;
    Count staleBlocks = 0; ///< Those that came back without what the producer wrote, in any layer.
    std::vector<int> staleLayers;
    Count overwrittenBlocks = 0;        ///< Damaged in the cache itself by a collision; that does not count as stale.
    std::vector<TimelineSpan> timeline; ///< By start.
};

/// Saves one request from an allocated map while a producer writes it, then loads it back and compares. The producer
/// is held back until a save waits for it, so every run finds the same stale blocks. Nothing if the map has too few
/// blocks for any request. Throws DeviceError, also when an event does not fire in time.
[[nodiscard]] std::optional<PoolRecord> runPool(Device& device, const MemoryMap& map, const PoolOptions& options,
                                                const ProgressSink& progress);

} // namespace kvatlas
