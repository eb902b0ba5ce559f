#pragma once

#include "base/progress.h"
#include "memory/copy_method.h"

#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace kvatlas {

class Device;

/// A run of bytes to copy, repeated along each of `repeats`. With none it is one run.
struct RunSet {
    struct Repeat {
        Count count = 1;
        Bytes fromStride;
        Bytes toStride;
    };

    Address from;
    Address to;
    Bytes length;
    std::vector<Repeat> repeats; ///< Outermost first.
};

/// How many runs the repeats make of one.
[[nodiscard]] Count runsAlong(std::span<const RunSet::Repeat> repeats);
/// How far the index-th of them lies from the first, at the source and at the destination. The innermost moves fastest.
[[nodiscard]] std::pair<Bytes, Bytes> shiftsAlong(std::span<const RunSet::Repeat> repeats, Count index);

struct MoveTiming {
    CopyMethod method = CopyMethod::PerRun;
    double seconds = 0;
    Bytes wrong; ///< Destination bytes that did not hold their source's value afterwards.
};

struct MoveRecord {
    Count runs = 0;
    Bytes bytes;
    std::vector<MoveTiming> timings; ///< Without a method that the device lacks.
    std::optional<Address> firstWrong;
};

/// Fills the source runs with noise that has no zero byte. Then, for each method, it clears the destination runs,
/// copies, and checks every byte. Both sides keep the noise. Every run must lie in memory that the caller holds on
/// this device. Throws DeviceError.
[[nodiscard]] MoveRecord moveRuns(Device& device, std::span<const RunSet> sets, const ProgressSink& progress);

struct CurvePoint {
    CopyMethod method = CopyMethod::PerRun;
    Bytes runLength;
    double bytesPerSecond = 0; ///< Of payload.
};

struct BandwidthCurve {
    std::vector<CurvePoint> points;      ///< By method, then run length.
    double contiguousBytesPerSecond = 0; ///< One plain copy.
    /// Each buffer's size, if little was free. The device's caches may then hold them, and flatter the rates.
    std::optional<Bytes> cutTo;
};

/// Copies runs of 64 B to 4 MiB, in random order, between two buffers of its own. Their size suits the device unless
/// it is given, and is cut to what is free. Throws DeviceError.
[[nodiscard]] BandwidthCurve measureCurve(Device& device, const ProgressSink& progress,
                                          std::optional<Bytes> size = std::nullopt);

} // namespace kvatlas
