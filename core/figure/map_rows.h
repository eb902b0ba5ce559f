#pragma once

#include "figure/planes.h"
#include "pipeline/result.h"

namespace kvatlas {

struct BufferRow {
    BufferId buffer;
    std::vector<Lane> lanes;
    bool isDuplicate = false;
    std::optional<std::size_t> collision; ///< The finding that lists this buffer as colliding.
    std::vector<std::size_t> faults;      ///< Warnings and errors that single it out.

    /// Whether the buffer needs a bar of its own above its lanes.
    [[nodiscard]] bool hasHeader() const { return lanes.size() != 1 || isDuplicate || collision; }
};

/// Buffers that are alike in size, slack, strides and faults, in order of first appearance. None is empty.
using Fold = std::vector<BufferRow>;

[[nodiscard]] std::vector<Fold> foldBuffers(const Result& result);

} // namespace kvatlas
