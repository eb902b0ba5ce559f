#pragma once

#include "figure/scene/subject.h"

#include <span>

// Strides turned into things that can be drawn. Nothing here knows a layout by name, or holds anything for each block.
namespace kvatlas {

/// The slack at its start, which depends only on where the buffer happened to land.
[[nodiscard]] Bytes headSlackOf(const MappedBuffer& buffer);

/// What one id names in one view, within one pitch. A view has several if an axis lies outside its block axis.
struct Strip {
    ViewId view;
    int layer = 0;
    Role role = Role::KeyValue;
    Bytes offset; ///< From the start of the page.
    Bytes element;
    std::vector<Axis> axes; ///< Outermost first, without those of length 1.
    bool isPadding = false; ///< The whole strip is a padded head.

    /// From the first byte to the last of one index of axes[level - 1]; of the whole strip at level 0.
    [[nodiscard]] Bytes extent(std::size_t level = 0) const;
    [[nodiscard]] Bytes bytes(std::size_t level = 0) const;
    [[nodiscard]] double paddedShare(std::size_t level = 0) const;
    [[nodiscard]] bool holds(Bytes offsetInPage) const;
};

/// Pages one after another, one for each id, each with the same strips.
struct Plane {
    ByteRange range;
    Bytes pitch;
    Count blocks = 0;
    std::vector<Strip> strips; ///< By offset.
    Category gap = Category::PagePadding;
    std::string_view noun = "block"; ///< What the engine calls one id.

    /// Where a page's last strip ends.
    [[nodiscard]] Bytes used() const;
    [[nodiscard]] ByteRange page(Count block) const;
    /// The strips in order, with those that interleave together, as K and V do in a page of several kernel blocks.
    [[nodiscard]] std::vector<std::span<const Strip>> interleavedStrips() const;
};

/// How one group sees one buffer. A group with no layer there has no planes.
struct Lane {
    BufferId buffer;
    GroupId group;
    std::vector<int> layers;
    std::vector<Plane> planes; ///< By offset.
    GroupKind kind = GroupKind::Full;

    /// The byte's view and block, or the padding that it is.
    [[nodiscard]] Subject subjectAt(Bytes offset) const;
};

[[nodiscard]] std::vector<Lane> lanesOf(const MemoryMap& map, BufferId buffer, bool isDuplicate);

/// One page that holds all of a layer's views side by side, wherever they really lie, each in the order of its strides.
/// With `oneToken`, just a token's.
[[nodiscard]] Plane gatherPage(const MemoryMap& map, GroupId group, int layer, bool oneToken);

/// Whether two blocks that can be live at once share one of a few bytes tried in the range. Never true in error.
[[nodiscard]] bool showsCollision(const std::vector<Lane>& lanes, ByteRange range);

} // namespace kvatlas
