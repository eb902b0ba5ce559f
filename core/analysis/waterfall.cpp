#include "analysis/waterfall.h"

#include "analysis/ledger.h"
#include "base/text.h"
#include "map/occupancy.h"

#include <fmt/core.h>
#include <map>
#include <tuple>

namespace kvatlas {
namespace {

Change difference(Change before, Change after) {
    Change change = 0;
    if (__builtin_sub_overflow(after, before, &change))
        throw SizeOverflow();
    return change;
}

void addCause(Waterfall& waterfall, std::string name, std::string title, Change change) {
    if (change != 0)
        waterfall.causes.push_back({std::move(name), std::move(title), change});
}

/// The steps from a budget to what is allocated.
struct AllocationParts {
    Bytes budget;
    Bytes tables;
    Bytes planned; ///< With the tables.
    Bytes duplicate;
    Bytes slack;
    Bytes uncovered;
    Change unplanned = 0;

    explicit AllocationParts(const MemoryMap& map)
        : tables(map.pool().tableBytes()), planned(map.pool().plannedBytes()) {
        const Ledger ledger = makeLedger(map);
        budget = map.pool().budget.value_or(planned);
        duplicate = ledger[Category::Duplicate];
        slack = ledger[Category::AlignmentPadding];
        // A plan may itself ask for bytes that no view covers.
        Bytes body;
        for (const MappedBuffer& buffer : map.buffers()) {
            uncovered += buffer.uncoveredBytes();
            body += buffer.bodyBytes();
        }
        uncovered = uncovered.beyond((planned + duplicate).beyond(body));
        unplanned = changeFrom(planned + duplicate + slack + uncovered, map.allocatedBytes());
    }
};

/// What one block id holds in one layer.
struct LayerPage {
    const Pool* pool = nullptr;
    const Group* group = nullptr;
    Bytes payload;
    Bytes element{1};

    [[nodiscard]] bool isState() const { return group->kind == GroupKind::Mamba; }
    [[nodiscard]] Count blocksFor(Count length) const { return keptBy(*pool, *group, length).blocks; }
    [[nodiscard]] Count tokensFor(Count length) const { return keptBy(*pool, *group, length).tokens; }
    /// The values of so many tokens, packed tight, in elements of that size.
    [[nodiscard]] Bytes bytesOf(Count tokens, Bytes elementSize) const {
        return Bytes(scale((elementSize * tokens).count(), payload / element, group->demand.tokensPerBlock));
    }
    [[nodiscard]] Bytes tightBytes(Count length) const {
        return isState() ? payload * blocksFor(length) : bytesOf(tokensFor(length), element);
    }
};

/// A layer's number does not tell its attention from its state or its cross-attention, nor its state from a draft's.
using LayerKey = std::tuple<int, GroupKind, bool>;

struct Demand {
    Count length = 0;
    std::map<LayerKey, LayerPage> layers;
    Bytes tight;
    Bytes inWholeBlocks;
    Bytes inPages;

    explicit Demand(const MemoryMap& map) : length(map.pool().requestLength) {
        for (const View& view : map.views()) {
            if (view.borrowedFrom)
                continue;
            const Group& group = map.group(view.group);
            const bool isApart = group.kind == GroupKind::Mamba || group.kind == GroupKind::Cross;
            LayerPage& page = layers[{view.layer, isApart ? group.kind : GroupKind::Full, isDraftState(view.role)}];
            page = {&map.pool(), &group, page.payload + view.bytesPerBlock() - view.paddingPerBlock(),
                    sizeOf(view.dtype)};
        }
        for (const auto& [key, page] : layers) {
            tight += page.tightBytes(length);
            inWholeBlocks += page.payload * page.blocksFor(length);
        }
        for (const Group& group : map.pool().groups)
            inPages += group.blockBytes() * keptBy(map.pool(), group, length).blocks;
    }
};

/// The layers that both sides have, as one input after another takes its new value.
struct SharedLayers {
    Bytes start;
    Bytes afterLength;
    Bytes afterWindow;
    Bytes afterValues;
    Bytes end;
    Bytes stateBefore;
    Bytes stateAfter;

    void add(const LayerPage& old, Count oldLength, const LayerPage& now, Count length) {
        if (old.isState()) {
            stateBefore += old.tightBytes(oldLength);
            stateAfter += now.tightBytes(length);
            return;
        }
        const Count kept = now.tokensFor(length);
        start += old.tightBytes(oldLength);
        afterLength += old.tightBytes(length);
        afterWindow += old.bytesOf(kept, old.element);
        afterValues += now.bytesOf(kept, old.element);
        end += now.tightBytes(length);
    }
};

} // namespace

Change changeFrom(Bytes before, Bytes after) {
    Change change = 0;
    if (__builtin_sub_overflow(after.count(), before.count(), &change) || change == INT64_MIN)
        throw SizeOverflow();
    return change;
}

std::string changeLead(bool isUp, std::string_view estimateMark) {
    return fmt::format("{} {}", isUp ? "▲" : "▼", !estimateMark.empty() ? estimateMark : isUp ? "+" : "-");
}

std::string changeText(Change change, std::string_view estimateMark) {
    if (change == 0)
        return "no change";
    return changeLead(change > 0, estimateMark) + toText(Bytes(static_cast<Count>(std::abs(change))));
}

SizeBasis sizeBasisOf(const MemoryMap& before, const MemoryMap& after) {
    const Knowledge& old = before.pool().known;
    const Knowledge& now = after.pool().known;
    if (old.tensors && now.tensors)
        return SizeBasis::Allocated;
    return old.sharing && now.sharing ? SizeBasis::Planned : SizeBasis::Unknown;
}

Waterfall allocatedWaterfall(const MemoryMap& before, const MemoryMap& after) {
    const SizeBasis basis = sizeBasisOf(before, after);
    if (basis == SizeBasis::Unknown)
        return {};
    const bool isOfPlans = basis == SizeBasis::Planned;
    Waterfall waterfall = isOfPlans ? Waterfall{before.pool().plannedBytes(), after.pool().plannedBytes()}
                                    : Waterfall{before.allocatedBytes(), after.allocatedBytes()};
    if (waterfall.before.isZero() || waterfall.after.isZero()) {
        addCause(waterfall, "no_layout", "One side has no cache", changeFrom(waterfall.before, waterfall.after));
        return waterfall;
    }
    const auto tellsCauses = [&](const Pool& pool) { return pool.known.sharing && (isOfPlans || pool.known.strides); };
    if (!tellsCauses(before.pool()) || !tellsCauses(after.pool())) {
        addCause(waterfall, "unknown", "Cause unknown", changeFrom(waterfall.before, waterfall.after));
        return waterfall;
    }
    const AllocationParts old(before);
    const AllocationParts now(after);
    addCause(waterfall, "budget", "Budget", changeFrom(old.budget, now.budget));
    const bool hasNamedPools = before.pool().hasNamedPools() || after.pool().hasNamedPools();
    addCause(
        waterfall, "block_count", hasNamedPools ? "Pools fitted to the budget" : "Blocks fitted to the budget",
        difference(changeFrom(old.budget, old.planned - old.tables), changeFrom(now.budget, now.planned - now.tables)));
    addCause(waterfall, "tables", "Tables", changeFrom(old.tables, now.tables));
    if (isOfPlans)
        return waterfall;
    addCause(waterfall, "unplanned", "Padding unknown to the plan", difference(old.unplanned, now.unplanned));
    addCause(waterfall, "duplicate", "Duplicates", changeFrom(old.duplicate, now.duplicate));
    addCause(waterfall, "alignment_padding", "Alignment padding", changeFrom(old.slack, now.slack));
    addCause(waterfall, "uncovered", "Bytes in no view", changeFrom(old.uncovered, now.uncovered));
    return waterfall;
}

std::optional<Waterfall> neededWaterfall(const MemoryMap& before, const MemoryMap& after) {
    const auto hasPages = [](const MemoryMap& map) {
        const Pool& pool = map.pool();
        return pool.known.plan && (pool.known.strides ? !map.views().empty() : !pool.groups.empty());
    };
    if (!hasPages(before) || !hasPages(after))
        return std::nullopt;
    const Demand old(before);
    const Demand now(after);
    if (before.views().empty() || after.views().empty()) {
        Waterfall totals{old.inPages, now.inPages};
        addCause(totals, "unknown", "Cause unknown", changeFrom(old.inPages, now.inPages));
        return totals;
    }
    SharedLayers shared;
    for (const auto& [key, page] : old.layers) {
        if (const auto match = now.layers.find(key); match != now.layers.end())
            shared.add(page, old.length, match->second, now.length);
    }
    Waterfall waterfall{old.inPages, now.inPages};
    addCause(waterfall, "layers", "Layers on this rank",
             changeFrom(old.tight - shared.start - shared.stateBefore, now.tight - shared.end - shared.stateAfter));
    addCause(waterfall, "request_length", "Request length", changeFrom(shared.start, shared.afterLength));
    addCause(waterfall, "tokens_kept", "Tokens that windows keep", changeFrom(shared.afterLength, shared.afterWindow));
    addCause(waterfall, "values_per_token", "Values for each token",
             changeFrom(shared.afterWindow, shared.afterValues));
    addCause(waterfall, "element_size", "Element size", changeFrom(shared.afterValues, shared.end));
    addCause(waterfall, "state", "State", changeFrom(shared.stateBefore, shared.stateAfter));
    const bool hasNamedPools = before.pool().hasNamedPools() || after.pool().hasNamedPools();
    addCause(waterfall, "whole_blocks", hasNamedPools ? "Whole pages, and spare tokens" : "Rounding to whole blocks",
             difference(changeFrom(old.tight, old.inWholeBlocks), changeFrom(now.tight, now.inWholeBlocks)));
    addCause(waterfall, "padding", "Page and head padding",
             difference(changeFrom(old.inWholeBlocks, old.inPages), changeFrom(now.inWholeBlocks, now.inPages)));
    return waterfall;
}

} // namespace kvatlas
