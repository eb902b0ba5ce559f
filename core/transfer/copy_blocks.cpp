#include "transfer/copy_blocks.h"

namespace kvatlas {

Count idsInside(const MemoryMap& map, ViewId view) {
    View first = map.view(view);
    const Count ids = first.blockCount();
    first.axes[first.blockAxis()].count = first.rowsPerBlock;
    const Bytes end = first.span().end;
    const Bytes size = map.buffer(first.buffer).size;
    if (end > size || first.bytesPerBlock().isZero())
        return 0;
    return first.blockStride().isZero() ? ids : std::min(ids, (size - end) / first.blockStride() + 1);
}

} // namespace kvatlas
