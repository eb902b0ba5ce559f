#include "engines/vllm/tpu/pallas.h"

#include <bit>

namespace kvatlas::vllm {

BlockSizes pallasBlockSize(BlockSizes blocks, Count length) {
    constexpr Count longContext = 8192;
    if (length > longContext) {
        blocks.setBlockSize(16, "fixed on a TPU for more than 8,192 tokens");
    } else {
        blocks.setBlockSize(std::clamp<Count>(std::bit_ceil(length) / 16, 16, 256),
                            "on a TPU, a sixteenth of the longest request's power of two, from 16 to 256");
    }
    return blocks;
}

Bytes tpuKernelPage(Count blockSize, Count kvHeads, Count headSize, DType dtype) {
    const Count perWord = Bytes(4) / sizeOf(dtype);
    return sizeOf(dtype) * checkedProduct(blockSize, roundUp(2 * kvHeads, perWord), roundUp(headSize, tpuLaneWidth));
}

Count tpuSlicesPerBlock(Bytes page, Bytes scratch) {
    return page.isZero() ? tpuMaxSlices : std::min(tpuMaxSlices, std::bit_floor(scratch / page));
}

} // namespace kvatlas::vllm
