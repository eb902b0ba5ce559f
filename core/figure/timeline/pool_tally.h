#pragma once

#include "figure/scene/theme.h"
#include "replay/scheduler_model.h"

#include <array>

namespace kvatlas {

/// In the order in which they are stacked.
enum class BlockStatus { Shared, Held, Cached, Empty };
inline constexpr std::array allBlockStatuses = {BlockStatus::Shared, BlockStatus::Held, BlockStatus::Cached,
                                                BlockStatus::Empty};

[[nodiscard]] BlockStatus statusOf(const BlockState& block);
[[nodiscard]] std::string_view titleOf(BlockStatus use);
[[nodiscard]] Ink inkOf(BlockStatus use);

/// A frame with running sums, so that drawing it costs by the pixel. Making one reads every block.
class PoolTally {
public:
    struct Counts {
        std::array<std::uint32_t, allBlockStatuses.size()> uses{};
        std::uint32_t duplicates = 0;

        [[nodiscard]] std::uint32_t of(BlockStatus use) const { return uses[static_cast<std::size_t>(use)]; }
    };

    explicit PoolTally(PoolFrame frame);

    [[nodiscard]] const PoolFrame& frame() const { return m_frame; }
    /// Of the ids from `first` up to `last`. The null block counts as nothing.
    [[nodiscard]] Counts between(Count first, Count last) const;
    /// How many of its blocks the request at this position of `running` shares.
    [[nodiscard]] Count sharedBy(std::size_t running) const { return m_shared[running]; }
    [[nodiscard]] bool isDuplicate(Count block) const;
    /// The other blocks with its hash, up to `most`.
    [[nodiscard]] std::vector<Count> duplicatesOf(Count block, std::size_t most) const;
    [[nodiscard]] std::vector<RequestIndex> holdersOf(Count block) const;
    /// Null unless it is running.
    [[nodiscard]] const PoolFrame::Running* find(RequestIndex request) const;

private:
    static constexpr Count stride = 16;

    void count(Counts& counts, Count first, Count last) const;

    PoolFrame m_frame;
    std::vector<Counts> m_before; ///< Of the ids below each multiple of the stride.
    std::vector<Count> m_shared;
};

} // namespace kvatlas
