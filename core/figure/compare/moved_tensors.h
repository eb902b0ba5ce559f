#pragma once

#include "map/memory_map.h"

#include <map>
#include <tuple>

namespace kvatlas {

/// Tensors of one buffer that lie elsewhere, or otherwise, on the other side.
struct MovedTensors {
    std::vector<Role> roles;
    std::vector<ByteRange> spans; ///< One for each role, over all its layers in the buffer.
    std::string how;              ///< "block stride 160 KiB → 320 KiB", from the earlier side to the later.
};

/// "K and V"
[[nodiscard]] std::string roleNames(const std::vector<Role>& roles);

/// Matches tensors by layer and role, never by address. One that only has more or fewer blocks has not moved.
class TensorMoves {
public:
    TensorMoves(const MemoryMap& before, const MemoryMap& after);

    [[nodiscard]] std::vector<MovedTensors> in(BufferId buffer, bool isAfter) const;

private:
    struct Side {
        const MemoryMap* map = nullptr;
        std::map<std::tuple<int, bool, Role>, View> parts; ///< By layer, whether it is cross-attention, and role.
        std::vector<std::vector<Role>> roles;              ///< Of each buffer, like the next.
        std::vector<std::size_t> layers;

        explicit Side(const MemoryMap& of);
        [[nodiscard]] std::tuple<int, bool, Role> keyOf(const View& part) const;
        /// Null if there is none. K and V that are packed together stand for each of them apart.
        [[nodiscard]] const View* counterpartOf(std::tuple<int, bool, Role> key) const;
    };

    [[nodiscard]] std::string changeOf(const View& old, const View& now) const;

    Side m_before;
    Side m_after;
};

} // namespace kvatlas
