#pragma once

#include "figure/scene/subject.h"
#include "figure/scene/theme.h"
#include "pipeline/result.h"

namespace kvatlas {

struct CachePart {
    std::string title;
    Bytes size;
    Ink ink = Ink::Unused;
    Subject subject; ///< A category of the ledger, or the finding that sets these bytes apart.
    bool isData = false;
    bool isWaste = false;
};

/// The ledger as a person would count it. The ledger knows one rank and trusts its views, so it counts as data what
/// other ranks hold too, and what lies where blocks collide; nor does it judge a table. Here those are parts of their
/// own, and the sum is the same.
struct CacheUse {
    std::vector<CachePart> parts; ///< None is empty.

    [[nodiscard]] Bytes usable() const;
    [[nodiscard]] Bytes wasted() const;
    [[nodiscard]] std::optional<CachePart> largestWaste() const;
};

[[nodiscard]] CacheUse cacheUseOf(const Result& result);

/// One sentence on how the part comes about in this result.
[[nodiscard]] std::string whyWasted(const Result& result, const CachePart& part);
/// "Copies of other ranks, 43.70 GiB of 50 GiB." and why; empty if there is no waste, or the source cannot tell.
[[nodiscard]] std::string largestWasteText(const Result& result);

} // namespace kvatlas
