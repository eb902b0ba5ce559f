#pragma once

#include "map/memory_map.h"

namespace kvatlas {

/// Unknown holds the bytes whose use a source cannot tell; a prediction has none.
enum class Category {
    Kv,
    State,
    PagePadding,
    PaddingLayers,
    HeadPadding,
    AlignmentPadding,
    Duplicate,
    Unused,
    Stranded,
    Tables,
    Unknown
};

constexpr Names<11> namesOf(Category /*tag*/) {
    return {"kv",        "state",  "page_padding", "padding_layers", "head_padding", "alignment_padding",
            "duplicate", "unused", "stranded",     "tables",         "unknown"};
}

inline constexpr std::array allCategories = {Category::Kv,          Category::State,
                                             Category::PagePadding, Category::PaddingLayers,
                                             Category::HeadPadding, Category::AlignmentPadding,
                                             Category::Duplicate,   Category::Unused,
                                             Category::Stranded,    Category::Tables,
                                             Category::Unknown};

/// The others are listed only where they hold bytes.
[[nodiscard]] constexpr bool isAlwaysListed(Category category) {
    return category != Category::Stranded && category != Category::Tables && category != Category::Unknown;
}

/// Each allocated byte of one rank in exactly one category. Sizes are as requested, before an allocator rounds them.
class Ledger {
public:
    [[nodiscard]] Bytes operator[](Category category) const { return m_bytes.at(static_cast<std::size_t>(category)); }
    Bytes& operator[](Category category) { return m_bytes.at(static_cast<std::size_t>(category)); }

    [[nodiscard]] Bytes total() const;
    /// Keys, values and state.
    [[nodiscard]] Bytes usable() const { return (*this)[Category::Kv] + (*this)[Category::State]; }
    [[nodiscard]] Bytes wasted() const {
        return total() - usable() - (*this)[Category::Tables] - (*this)[Category::Unknown];
    }

private:
    std::array<Bytes, allCategories.size()> m_bytes{};
};

/// What happens to the bytes of one block id, in all layers together, while a group holds it.
struct GroupUse {
    Count heldBlocks = 0; ///< The group's share of the pool, by what the requests that fit hold of it.
    Count tokens = 0;     ///< So many of every `tokenSlots` in those blocks are in use.
    Count tokenSlots = 1;
    Bytes payload;
    Bytes headPadding;
    Bytes pagePadding;
    Bytes idle; ///< Pages in the tensors where the group has no layer.
};

/// One for each group.
[[nodiscard]] std::vector<GroupUse> groupUses(const MemoryMap& map);

/// Describes the pool filled with requests of its request length, each group holding its share of the blocks.
[[nodiscard]] Ledger makeLedger(const MemoryMap& map);

/// Nothing if the source cannot tell, for Unknown if it can, and for what an engine does not have.
[[nodiscard]] std::optional<Bytes> knownBytes(const Ledger& ledger, const Knowledge& known, Category category);

/// How many requests of the pool's request length the scheduler keeps running at once without preempting, as far as
/// memory decides; nothing without a cache or a plan.
[[nodiscard]] std::optional<Count> requestsThatFit(const Pool& pool);

/// For each buffer, whether it is a further copy of a planned tensor that earlier buffers already provide.
[[nodiscard]] std::vector<bool> duplicateBuffers(const MemoryMap& map);

} // namespace kvatlas
