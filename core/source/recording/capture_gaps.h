#pragma once

#include "map/memory_map.h"

// The bytes of a recorded buffer that lie in no view, and what they are for.
namespace kvatlas {

/// What the views leave uncovered. A last page's padding counts as covered.
[[nodiscard]] std::vector<ByteRange> gapsOf(std::vector<const View*> views, Bytes size);

/// What may account for a buffer's gaps.
struct GapCauses {
    Bytes padding;                  ///< Of pages, which the plan counts.
    std::optional<Bytes> alignment; ///< One that the source states.
    bool mayBeUnstated = false;     ///< An engine may align without the capture saying so.
    Bytes elementSize{1};
};

/// Takes the padding out of the buffer's uncovered bytes, and moves to its slack those that an alignment accounts for.
void sortGaps(MappedBuffer& buffer, const GapCauses& causes);

} // namespace kvatlas
