#pragma once

#include "map/collisions.h"

#include <string>

namespace kvatlas {

/// The caching allocator's totals for the cache alone, with its rounding.
struct TorchTotals {
    Bytes reserved;
    Bytes allocated;
    bool expandableSegments = false;
    Bytes peak; ///< The most that `allocated` has been, as max_memory_allocated counts. Not saved.
};

struct DeviceInfo {
    std::string id;   ///< What --allocate takes: "host", "cuda:0", "torch:npu:0".
    std::string name; ///< "Host memory", "NVIDIA H100 80GB HBM3"
    Bytes total;
    Bytes free;
    std::string unavailable;       ///< Why it cannot be used; empty if it can.
    std::optional<int> capability; ///< CUDA's, as 90 for 9.0.
    std::string platform;          ///< "cuda", "rocm", "ascend", "tpu" or "xpu", as a framework tells. Empty for a CPU.
    std::string framework;         ///< "PyTorch 2.11.0". Empty if kvatlas reaches it by itself.
    bool knowsFree = true;         ///< False if that takes a context, and none was opened. `total` may then be 0 too.
};

/// A total as we predict it, and as the framework counts it.
struct Tally {
    Bytes predicted;
    Bytes measured;
};

/// What was seen on the device.
struct AllocationRecord {
    DeviceInfo device; ///< Just before the first step.
    Bytes predictedDrop;
    Bytes measuredDrop; ///< In the device's free memory; on the host, which others share, in this process's pages.
    double seconds = 0;
    // The rest is a framework's, as far as it keeps such a count.
    std::optional<Tally> peak;
    std::optional<Tally> allocated;
    std::optional<Tally> reserved;
    std::string allocatorSettings;  ///< Those in force, as NAME=value.
    std::vector<Bytes> deviceSizes; ///< What each JAX array takes on the device, padding included.
};

struct Corruption {
    BlockRef victim;
    BlockRef writer;
    ByteRange bytes; ///< In their buffer.
};

struct Verification {
    Bytes checked;
    Count corruptedBlocks = 0;
    std::vector<Corruption> first; ///< The first few.
    double seconds = 0;
};

/// What running the steps gave. It holds no memory.
struct Outcome {
    MemoryMap map;
    std::optional<TorchTotals> torch;
    std::optional<AllocationRecord> allocation;
    std::optional<Verification> verification;
};

} // namespace kvatlas
