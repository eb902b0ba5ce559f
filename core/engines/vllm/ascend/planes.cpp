#include "engines/vllm/ascend/planes.h"

#include "base/text.h"
#include "engines/vllm/ascend/allocate.h"

#include <fmt/core.h>

namespace kvatlas::vllm::ascend {
namespace {

/// A block's K is meant to overlay exactly the same block's larger state. The smaller state has a plane of its own.
struct Planes {
    Bytes smallerState;
    Bytes largerState;
    Bytes keyPerToken;

    [[nodiscard]] Count blockSize() const {
        return roundUp(ceilDiv(largerState.count(), keyPerToken.count()), kernelTokens);
    }
};

Planes planesOf(const VllmConfig& config) {
    const std::vector<StateTensor> states = specOf(config.model.state.value(), config).states;
    const KvCacheSpec attention = specOf(config.model.attention.value(), config);
    const auto [smaller, larger] = std::ranges::minmax_element(states, {}, &StateTensor::size);
    const bool isLone = states.size() == 1 && larger->shape.size() == 3;
    // Some models leave draft tokens out here, and their convolution state then outgrows its plane.
    const Bytes planned = states.size() == 2 ? plannedStateSize(config).beyond(larger->size()) : smaller->size();
    return {.smallerState = isLone ? Bytes() : planned,
            .largerState = larger->size(),
            .keyPerToken = sizeOf(attention.dtype) * attention.heads * (attention.headSize - attention.ropeSize)};
}

} // namespace

void checkPlanes(const VllmConfig& config, Worksheet& sheet) {
    const Planes planes = planesOf(config);
    if (planes.keyPerToken * planes.blockSize() != planes.largerState) {
        sheet.refuse("page_sizes_differ",
                     fmt::format("vllm-ascend needs a block whose K is as large as a Mamba state, but no multiple of "
                                 "{} tokens, at {} of K each, makes {}.",
                                 kernelTokens, toExactText(planes.keyPerToken), toExactText(planes.largerState)),
                     "Try another --tensor-parallel-size, or --engine ascend-0.35.0rc1.");
    }
}

BlockSizes raisedForPlanes(BlockSizes blocks, const VllmConfig& config) {
    const Planes planes = planesOf(config);
    if (blocks.blockSize < planes.blockSize()) {
        blocks.setBlockSize(planes.blockSize(),
                            fmt::format("{} of state / {} of K for each token, so that both fill one plane",
                                        toExactText(planes.largerState), toExactText(planes.keyPerToken)));
    }
    blocks.mambaPageSizePadded =
        specOf(config.model.attention.value(), config).bytesPerToken() * blocks.blockSize + planes.smallerState;
    return blocks;
}

void explainPlanes(const VllmConfig& config, Worksheet& sheet) {
    const KvCacheSpec state = specOf(config.model.state.value(), config);
    const Bytes page = config.blocks.mambaPageSizePadded.value();
    const Bytes attention = specOf(config.model.attention.value(), config).pageSize;
    const double percent = 100 * (page - attention).toDouble() / page.toDouble();
    const std::string logged = fmt::format("{:.2f}%", percent);
    sheet.report().loggedPaddingPercent = percent;
    sheet.derive(Quantity::StatePadding, Topic::Page, "State padding", logged,
                 fmt::format("as logged: the first plane's {} / a page of {}", toExactText(page - attention),
                             toExactText(page)));
    sheet.remark(fmt::format("The log says that state pages are padded by {}, but a state block uses only {} of its "
                             "page: the V plane lies idle.",
                             logged, percentText(state.unpaddedPage(), page)));
}

} // namespace kvatlas::vllm::ascend
