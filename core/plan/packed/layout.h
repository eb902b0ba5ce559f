#pragma once

#include "memory/steps.h"
#include "plan/packed/page_planes.h"

namespace kvatlas::packed {

/// One allocation that holds a slot for each of the engine's planned tensors, and in each slot the same planes.
class Layout {
public:
    explicit Layout(const MemoryMap& engineMap);

    /// The most blocks, up to `limit`, that the budget holds with all slack counted.
    [[nodiscard]] Count blocksWithin(Bytes budget, Count limit) const;
    [[nodiscard]] Bytes allocationSize(Count blocks) const;

    [[nodiscard]] const PagePlanes& planes() const { return m_planes; }
    [[nodiscard]] Count slotCount() const { return m_slotCount; }
    [[nodiscard]] Bytes alignment() const { return m_alignment; }

    [[nodiscard]] std::vector<Step> steps(Count blocks) const;
    /// Python that builds the same views.
    [[nodiscard]] std::string torchCode(Count blocks) const;

private:
    struct Layer {
        GroupId group;
        int number = 0;
        std::size_t slot = 0;
        std::optional<int> borrowedFrom;
        friend bool operator==(const Layer&, const Layer&) = default;
    };

    /// From the start of a slot. One past the last plane gives the slot's size.
    [[nodiscard]] Bytes planeOffset(std::size_t plane, Count blocks) const;
    [[nodiscard]] Bytes slotSize(Count blocks) const { return planeOffset(m_planes.entrySizes.size(), blocks); }
    [[nodiscard]] View viewOf(const Layer& layer, const PlacedView& placed, Count blocks) const;

    PagePlanes m_planes;
    std::vector<Layer> m_layers;
    Count m_slotCount = 0;
    Bytes m_alignment;
};

} // namespace kvatlas::packed
