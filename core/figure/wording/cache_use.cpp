#include "figure/wording/cache_use.h"

#include "figure/wording/wording.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

/// For each group, the bytes of one block that lie in buffers where blocks collide.
std::vector<Bytes> collidingPayloads(const Result& result, const Subject& collision) {
    std::vector<Bytes> payloads(result.map.pool().groups.size());
    if (!collision.finding)
        return payloads;
    for (const BufferId buffer : result.review.findings[*collision.finding].buffers) {
        for (const ViewId id : result.map.viewsOf(buffer)) {
            if (const View& view = result.map.view(id); !view.borrowedFrom)
                payloads[view.group.index] += view.bytesPerBlock() - view.paddingPerBlock();
        }
    }
    return payloads;
}

/// What stays empty when the pool is full and no two requests share a prefix.
Bytes emptyBytesOfTable(const Finding& table) {
    const Count entries = checkedProduct(figureOf(&table, "rows"), figureOf(&table, "columns"));
    const Count tokens = figureOf(&table, "pool_tokens");
    return tokens < entries ? Bytes(scale(table.bytes.count(), entries - tokens, entries)) : Bytes();
}

std::string_view ruleBehind(Category category) {
    constexpr Names<allCategories.size()> rules = {"",
                                                   "",
                                                   "page-padding",
                                                   "padding-layers",
                                                   "head-padding",
                                                   "alignment-padding",
                                                   "duplicate-allocation",
                                                   "",
                                                   "stranded-pool"};
    return rules.at(static_cast<std::size_t>(category));
}

} // namespace

Bytes CacheUse::usable() const {
    Bytes sum;
    for (const CachePart& part : parts)
        sum += part.isData ? part.size : Bytes();
    return sum;
}

Bytes CacheUse::wasted() const {
    Bytes sum;
    for (const CachePart& part : parts)
        sum += part.isWaste ? part.size : Bytes();
    return sum;
}

std::optional<CachePart> CacheUse::largestWaste() const {
    std::optional<CachePart> largest;
    for (const CachePart& part : parts) {
        if (part.isWaste && (!largest || part.size > largest->size))
            largest = part;
    }
    return largest;
}

CacheUse cacheUseOf(const Result& result) {
    Ledger left = result.ledger;
    CachePart colliding{"Unsafe: blocks collide", {}, Ink::Collision, subjectOfRule(result, "block-collision")};
    CachePart copies{"Copies of other ranks", {}, Ink::RankCopy, subjectOfRule(result, "replicated-across-ranks")};
    const auto move = [&](Category from, Bytes size, CachePart& to) {
        size = std::min(size, left[from]);
        left[from] -= size;
        to.size += size;
        to.isWaste = true;
    };
    if (colliding.subject.finding || copies.subject.finding) {
        const std::vector<GroupUse> uses = groupUses(result.map);
        const std::vector<Bytes> unsafe = collidingPayloads(result, colliding.subject);
        for (std::size_t index = 0; index < uses.size(); ++index) {
            const GroupUse& use = uses[index];
            const Group& group = result.map.pool().groups[index];
            const Category category = group.kind == GroupKind::Mamba ? Category::State : Category::Kv;
            const auto filled = [&](Bytes held) {
                return category == Category::State ? held : Bytes(scale(held.count(), use.tokens, use.tokenSlots));
            };
            const Bytes held = use.payload * use.heldBlocks;
            const Bytes lost = std::min(unsafe[index], use.payload) * use.heldBlocks;
            move(category, filled(lost), colliding);
            // As in the finding, the unfilled end of a copied block is a copy too.
            const Bytes copied = (held - lost) - (held - lost) / group.copies;
            move(category, filled(copied), copies);
            move(Category::Unused, copied - filled(copied), copies);
        }
    }
    CachePart emptyRows{"Empty request table", {}, Ink::Unused, subjectOfRule(result, "oversized-table")};
    if (emptyRows.subject.finding)
        move(Category::Tables, emptyBytesOfTable(result.review.findings[*emptyRows.subject.finding]), emptyRows);
    CacheUse use;
    for (const Category category : allCategories) {
        const bool isData = category == Category::Kv || category == Category::State;
        use.parts.push_back({std::string(titleOf(category)),
                             left[category],
                             inkOf(category),
                             {.category = category},
                             isData,
                             !isData && category != Category::Tables && category != Category::Unknown});
        if (category == Category::State)
            use.parts.insert(use.parts.end(), {colliding, copies});
        if (category == Category::Tables)
            use.parts.push_back(emptyRows);
    }
    std::erase_if(use.parts, [](const CachePart& part) { return part.size.isZero(); });
    return use;
}

std::string whyWasted(const Result& result, const CachePart& part) {
    if (part.size < result.ledger.total() / 100)
        return "Too little to matter.";
    if (part.ink == Ink::Collision)
        return "Blocks overwrite each other in these buffers, so none of their data can be trusted.";
    const Subject subject =
        part.subject.category ? subjectOfRule(result, ruleBehind(*part.subject.category)) : part.subject;
    if (!subject.finding)
        return part.subject.category ? std::string(meaningOf(*part.subject.category)) : "";
    const std::string& message = result.review.findings[*subject.finding].message;
    const std::size_t end = message.find(". ");
    return end == std::string::npos ? message : message.substr(0, end + 1);
}

std::string largestWasteText(const Result& result) {
    const std::optional<CachePart> part = cacheUseOf(result).largestWaste();
    if (!part || !result.map.pool().known.use())
        return "";
    const Budgeted budgeted(result.map.pool());
    return fmt::format("{}, {} of {}. {}", part->title, budgeted(part->size), budgeted(result.ledger.total()),
                       whyWasted(result, *part));
}

} // namespace kvatlas
