#pragma once

#include "analysis/ledger.h"
#include "replay/replay.h"

namespace kvatlas {

/// What a mark, a table row or the selection is about. It holds ids alone, so it outlives a recomputation.
struct Subject {
    std::optional<std::size_t> finding; ///< A position in the review.
    std::optional<Category> category;
    std::optional<GroupId> group;
    std::optional<BufferId> buffer;
    std::optional<ViewId> view;
    std::optional<Count> block;          ///< The scheduler's id.
    std::optional<Bytes> offset;         ///< One byte of the buffer.
    std::optional<BufferId> fold;        ///< The handle that folds and unfolds the buffers like this one.
    std::optional<RequestIndex> request; ///< Of a replay, like the next two.
    std::optional<Count> step;
    std::optional<MissCause> cause;

    [[nodiscard]] bool isEmpty() const { return *this == Subject(); }
    friend bool operator==(const Subject&, const Subject&) = default;
};

} // namespace kvatlas
