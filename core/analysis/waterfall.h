#pragma once

#include "map/memory_map.h"

namespace kvatlas {

/// A signed number of bytes.
using Change = std::int64_t;

/// Throws SizeOverflow.
[[nodiscard]] Change changeFrom(Bytes before, Bytes after);
/// "▲ +" or "▼ -". An estimate's mark stands in place of the sign, as "~-" reads as neither.
[[nodiscard]] std::string changeLead(bool isUp, std::string_view estimateMark = "");
/// "▲ +4 GiB", "▼ ~512 B", "no change"
[[nodiscard]] std::string changeText(Change change, std::string_view estimateMark = "");

struct Cause {
    std::string name; ///< For programs: "element_size".
    std::string title;
    Change change = 0;
};

/// The causes sum exactly to the change, and none is zero.
struct Waterfall {
    Bytes before;
    Bytes after;
    std::vector<Cause> causes;
};

/// What two maps can be compared by: their buffers, or failing that their plans.
enum class SizeBasis { Allocated, Planned, Unknown };

[[nodiscard]] SizeBasis sizeBasisOf(const MemoryMap& before, const MemoryMap& after);

/// Of the sizes that sizeBasisOf names; empty if it names none.
[[nodiscard]] Waterfall allocatedWaterfall(const MemoryMap& before, const MemoryMap& after);

/// Of the pages that a running request of each pool's request length keeps. Where causes multiply, each is measured
/// with the earlier ones already applied. Nothing unless both maps have a plan.
[[nodiscard]] std::optional<Waterfall> neededWaterfall(const MemoryMap& before, const MemoryMap& after);

} // namespace kvatlas
