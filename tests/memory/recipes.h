#pragma once

#include "map/strides.h"
#include "memory/steps.h"

// Small caches for the tests and benchmarks of core/memory.
namespace kvatlas::recipes {

inline Recipe withoutSteps(Count blocks, std::size_t groups = 1, std::optional<std::string> allocator = "") {
    return {.pool = {.groups = std::vector<Group>(groups), .tensors = {{}}, .numBlocks = blocks},
            .torchAllocatorConfig = std::move(allocator)};
}

/// `size` contiguous bytes for each id.
inline View runs(Count blocks, Bytes stride, Bytes size, std::size_t group = 0, Bytes offset = Bytes()) {
    return {.group = {group},
            .dtype = DType::UInt8,
            .axes = {{AxisKind::Block, blocks, stride}, {AxisKind::Element, size.count(), Bytes(1)}},
            .offset = offset};
}

/// Allocates `alignment` more than `size`, and leaves the aligned part as `tensor`.
inline void addAligned(Recipe& recipe, TensorId tensor, Bytes size, Bytes alignment = MiB * 2) {
    recipe.steps.emplace_back(AllocateStep{.result = tensor, .size = size + alignment, .purpose = "an aligned tensor"});
    recipe.steps.emplace_back(SliceStep{.result = tensor, .source = tensor, .size = size, .alignment = alignment});
}

inline void addBuffer(Recipe& recipe, Bytes size, const std::vector<View>& views, std::string purpose = "a buffer") {
    recipe.steps.emplace_back(AllocateStep{.size = size, .purpose = std::move(purpose)});
    for (const View& view : views)
        recipe.steps.emplace_back(ViewStep{.view = view});
}

/// Buffers of K and V planes, as for Llama's 8 heads of 128 in blocks of 16.
inline Recipe dense(Count layers, Count blocks) {
    Recipe recipe = withoutSteps(blocks);
    const View view{.axes = packAxes({{AxisKind::KeyValue, 2},
                                      {AxisKind::Block, blocks},
                                      {AxisKind::Token, 16},
                                      {AxisKind::Head, 8},
                                      {AxisKind::Element, 128}},
                                     DType::BFloat16)};
    for (Count layer = 0; layer < layers; ++layer)
        addBuffer(recipe, KiB * 64 * blocks, {view});
    return recipe;
}

struct PageShape {
    Count tokens = 16;
    Count heads = 2;
    Count headSize = 32;
    bool headsFirst = false; ///< HND
};

/// Numbered layers of K and V planes in bf16, each in a buffer. A request takes all but two of the blocks.
inline Recipe layered(int layers, Count blocks, const PageShape& page = {}) {
    Recipe recipe = withoutSteps(blocks);
    recipe.pool.groups[0].demand.tokensPerBlock = page.tokens;
    recipe.pool.requestLength = (blocks - 2) * page.tokens;
    const std::array<std::size_t, 5> order{0, 1, page.headsFirst ? 3U : 2U, page.headsFirst ? 2U : 3U, 4};
    View view{.axes = packAxes({{AxisKind::KeyValue, 2},
                                {AxisKind::Block, blocks},
                                {AxisKind::Token, page.tokens},
                                {AxisKind::Head, page.heads},
                                {AxisKind::Element, page.headSize}},
                               DType::BFloat16, order)};
    for (; view.layer < layers; ++view.layer)
        addBuffer(recipe, view.bytesPerBlock() * blocks, {view});
    return recipe;
}

enum class KeyValueOrder { Halves, Interleaved };

/// Qwen3-Next at tp 4 in blocks of 320: each buffer serves one attention layer (group 0) and three state layers.
/// K and V are the first two views of each. In halves they collide with the states; interleaved, they do not.
inline Recipe hybrid(Count buffers, Count blocks, KeyValueOrder order) {
    const Bytes page(327'680);
    const Bytes conv(12'288);
    const Bytes ssm(262'144);
    const bool halves = order == KeyValueOrder::Halves;
    const Bytes stride = halves ? page / 2 : page;
    std::vector views{runs(blocks, stride, page / 2),
                      runs(blocks, stride, page / 2, 0, page / 2 * (halves ? blocks : 1))};
    for (std::size_t group = 1; group < 4; ++group) {
        views.push_back(runs(blocks, page, conv, group));
        views.push_back(runs(blocks, page, ssm, group, conv));
    }
    Recipe recipe = withoutSteps(blocks, 4);
    for (Count buffer = 0; buffer < buffers; ++buffer)
        addBuffer(recipe, page * blocks, views);
    return recipe;
}

} // namespace kvatlas::recipes
