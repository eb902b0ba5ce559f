#pragma once

#include "map/memory_map.h"
#include "map/strides.h"

// Small maps built by hand, so that a test's expected values are plain arithmetic.
namespace kvatlas::test {

/// Each id is one run of bytes, `stride` after the one before.
inline View runView(int layer, Role role, std::size_t group, Count offset, Count blocks, Count stride, Count run) {
    return {.layer = layer,
            .role = role,
            .group = {group},
            .dtype = DType::UInt8,
            .axes = {{AxisKind::Block, blocks, Bytes(stride)}, {AxisKind::Element, run, Bytes(1)}},
            .offset = Bytes(offset)};
}

inline View inBuffer(std::size_t buffer, View view) {
    view.buffer = {buffer};
    return view;
}

inline Group attentionGroup(std::vector<int> layers, Count pageSize) {
    return {.layers = std::move(layers), .pageSize = Bytes(pageSize), .demand = {.tokensPerBlock = 16}};
}

inline Group stateGroup(std::vector<int> layers, Count pageSize) {
    return {.kind = GroupKind::Mamba,
            .layers = std::move(layers),
            .pageSize = Bytes(pageSize),
            .demand = {.fixedTokens = 0, .extraBlocks = 1}};
}

/// The parts of a map, open to change.
struct Sketch {
    Pool pool;
    std::vector<MappedBuffer> buffers;
    std::vector<View> views;
    Bytes peak;

    /// `tensors` planned tensors of `blocks` pages, each in a buffer of its own, with just enough budget.
    Sketch(std::vector<Group> groups, Count blocks, std::size_t tensors = 1) {
        const Bytes size = groups.front().pageSize * blocks;
        pool = {.groups = std::move(groups),
                .numBlocks = blocks,
                .plannedBlocks = blocks,
                .requestLength = 16,
                .budget = size * tensors};
        for (std::size_t index = 0; index < tensors; ++index) {
            pool.tensors.push_back({size, {static_cast<int>(index)}});
            buffers.push_back({.size = size, .tensor = {index}});
        }
    }

    [[nodiscard]] MemoryMap build() const {
        MemoryMapBuilder builder(pool, Provenance::Predicted);
        for (const MappedBuffer& buffer : buffers)
            builder.addBuffer(buffer);
        for (const View& view : views)
            builder.addView(view);
        return std::move(builder).build(peak);
    }
};

} // namespace kvatlas::test
