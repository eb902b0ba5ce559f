#include "map/view.h"

#include <algorithm>

namespace kvatlas {

std::size_t View::blockAxis() const {
    return static_cast<std::size_t>(std::ranges::find(axes, AxisKind::Block, &Axis::kind) - axes.begin());
}

Count View::blockCount() const {
    return axes.at(blockAxis()).count / rowsPerBlock;
}

Bytes View::blockStride() const {
    return axes.at(blockAxis()).stride * rowsPerBlock;
}

Bytes View::bytesPerBlock() const {
    Bytes size = sizeOf(dtype);
    for (const Axis& axis : axes)
        size = size * (axis.kind == AxisKind::Block ? rowsPerBlock : axis.count);
    return size;
}

Bytes View::paddingPerBlock() const {
    Bytes used = sizeOf(dtype);
    for (const Axis& axis : axes)
        used = used * (axis.kind == AxisKind::Block ? rowsPerBlock : axis.count - axis.padding);
    return bytesPerBlock() - used;
}

ByteRange View::span() const {
    Bytes end = offset + sizeOf(dtype);
    for (const Axis& axis : axes) {
        if (axis.count == 0)
            return {offset, offset};
        end += axis.stride * (axis.count - 1);
    }
    return {offset, end};
}

} // namespace kvatlas
