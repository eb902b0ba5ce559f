#pragma once

#include "base/bytes.h"
#include "base/ids.h"
#include "base/names.h"
#include "map/scheduling.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

namespace kvatlas {

enum class GroupKind { Full, SlidingWindow, ChunkedLocal, Cross, Mamba };

constexpr Names<5> namesOf(GroupKind /*tag*/) {
    return {"full", "sliding_window", "chunked_local", "cross", "mamba"};
}

/// The most blocks that one request takes from a group.
struct BlockDemand {
    Count tokensPerBlock = 1;         ///< The block size, times the ranks that split a request's tokens.
    std::optional<Count> tokenCap;    ///< A window or chunk, plus the tokens in flight.
    std::optional<Count> fixedTokens; ///< In place of the request's length: an encoder's output, or 0 for state.
    Count extraBlocks = 0;
    /// Those of `extraBlocks` that only hold on to earlier tokens, so that a short request never takes them.
    std::optional<Count> passingBlocks;
    std::optional<Count> decodingBlocks; ///< The most that is kept once prefill is over, if blocks are let go.
    /// The earlier tokens that a window keeps, or the size of a chunk. 1 for states that are let go as they are passed.
    std::optional<Count> reachTokens;

    [[nodiscard]] Count tokensFor(Count length) const {
        return fixedTokens.value_or(std::min(length, tokenCap.value_or(length)));
    }
    /// What the engine's check at start-up asks for, which a short request may never hold.
    [[nodiscard]] Count blocksRequiredFor(Count length) const {
        return checkedAdd(ceilDiv(tokensFor(length), tokensPerBlock), extraBlocks);
    }
    [[nodiscard]] Count blocksFor(Count length) const {
        const Count most = blocksRequiredFor(length);
        if (!passingBlocks)
            return most;
        return std::min(most,
                        checkedAdd(ceilDiv(length, tokensPerBlock), checkedSubtract(extraBlocks, *passingBlocks)));
    }
    [[nodiscard]] Count blocksWhileDecoding(Count length) const {
        return std::min(blocksFor(length), decodingBlocks.value_or(UINT64_MAX));
    }
};

/// Every pool has this id space, and most have no other. It is the one whose blocks the engine logs.
inline constexpr IdSpace mainSpace{0};

/// Layers that use the same block ids. The groups of one id space draw from the same ids, so an id there has one owner
/// at a time. The same number in another space is another block.
struct Group {
    GroupKind kind = GroupKind::Full;
    std::vector<int> layers; ///< Those with bytes of their own; a layer that borrows a cache is in no group.
    Bytes pageSize;          ///< One block of one layer, as the plan counts it.
    BlockDemand demand;
    Count copies = 1; ///< How many tensor-parallel ranks hold these same values.
    /// The sum of its layers' pages, if they differ; `pageSize` is then the first layer's.
    std::optional<Bytes> unequalPages;
    IdSpace space = mainSpace;

    [[nodiscard]] Bytes blockBytes() const { return unequalPages.value_or(pageSize * layers.size()); }
};

/// An id space that the engine knows as a pool of its own.
struct SpaceLabel {
    std::string name;    ///< The engine's word: "swa".
    std::string sizedBy; ///< The flag that gives it more, or less, at the main space's cost. Empty if none does.
};

/// Bytes that the first id spaces all take their blocks from. Each one's ids cover all of them, and the engine keeps
/// the live blocks of different spaces apart, so what one does not use is free for the others.
struct Arena {
    Bytes sink;                 ///< The first bytes, which hold every space's null block.
    std::vector<Bytes> pitches; ///< What one id takes of it, for each of those spaces.
    /// The scheduler takes no longer request, even if the bytes would hold it.
    std::optional<Count> longestRequest;
};

/// What an engine keeps on the device beside the cache, to say which request has which blocks.
enum class TableKind { Requests, FreeList, Mapping };

constexpr Names<3> namesOf(TableKind /*tag*/) {
    return {"requests", "free_list", "mapping"};
}

/// A buffer that belongs to no layer and holds no blocks.
struct Table {
    TableKind kind = TableKind::Mapping;
    std::string name;         ///< The engine's own: "req_to_token".
    std::vector<Count> shape; ///< For TableKind::Requests, a row for each request and a column for each token.
};

/// Cache that the engine allocates without taking it from the budget.
struct Uncharged {
    std::string what; ///< "the draft's pool"
    Bytes size;
};

/// One allocation as the plan intends it. Buffers beyond one copy of it are duplicates.
struct PlannedTensor {
    Bytes size;
    std::vector<int> sharedBy;
    std::optional<Table> table;
};

/// Why the engine would not start.
struct Refusal {
    std::string name; ///< "not_enough_memory"
    std::string message;
    std::string advice;
    Bytes shortfall; ///< Zero unless more memory would help.
};

struct EngineLimits {
    std::optional<Bytes> transferAlignment; ///< Set when a connector registers regions and needs them aligned.
    std::optional<Count> maxRegions;        ///< Set when a connector registers regions and can hold only so many.
    bool registersBuffers = false;          ///< The connector joins the views of a buffer into one region.
    std::optional<Bytes> scratchNeeded;     ///< On-chip memory that the cache-update kernel takes.
    std::optional<Bytes> scratchLimit;
};

/// What a source could tell. A prediction knows it all.
struct Knowledge {
    bool plan = true;    ///< The groups, what a request takes from each, and the request length.
    bool sharing = true; ///< The planned tensors. Without it, each buffer stands for one.
    bool tensors = true; ///< The buffers.
    bool strides = true; ///< The views.
    bool model = true;   ///< Head padding, copies across ranks, and the engine's limits.
    bool start = true;   ///< Whether the engine starts.
    /// How the device orders a tensor's elements. Without it, the strides only stand for the order of its axes.
    bool placement = true;

    /// Whether every byte can be put in a category of the ledger.
    [[nodiscard]] bool use() const { return plan && strides; }
};

/// What the engine believes about one rank's cache, before any of it is allocated.
struct Pool {
    std::vector<Group> groups;
    std::vector<PlannedTensor> tensors;
    Count numBlocks = 0; ///< The ids of the main space. In every space, id 0 is the null block and is never handed out.
    std::vector<Count> otherSpaces; ///< The ids of each further space, from space 1 on.
    std::vector<SpaceLabel> labels; ///< By id space, if the engine divides its memory into pools; else empty.
    std::optional<Arena> arena;
    Count plannedBlocks = 0; ///< What this rank's tensors are sized for: more, if another pipeline stage limits.
    Count requestLength = 0; ///< What the ledger assumes.
    std::optional<Scheduling> scheduling; ///< None if the source does not tell.
    std::optional<Bytes> budget;
    bool budgetIsEstimate = false;
    bool sizesAreAssumed = false;  ///< A run told its counts, but not all that decides the bytes of a page.
    std::optional<Bytes> headroom; ///< Device memory that utilisation leaves free, beyond the budget.
    std::optional<Bytes> reserve;  ///< Set if the engine means memory beyond the budget to hold its tables.
    std::vector<Uncharged> uncharged;
    std::optional<Count> requestSlots; ///< The most requests that the engine has made room for, however short.
    EngineLimits limits;
    std::optional<Refusal> refusal;
    Knowledge known;

    [[nodiscard]] std::size_t spaceCount() const { return 1 + otherSpaces.size(); }
    [[nodiscard]] bool hasNamedPools() const { return !labels.empty(); }
    [[nodiscard]] Count blocksIn(IdSpace space) const {
        return space == mainSpace ? numBlocks : otherSpaces.at(space.index - 1);
    }
    /// Of any space.
    [[nodiscard]] Count mostBlocks() const {
        return std::max(numBlocks, otherSpaces.empty() ? 0 : std::ranges::max(otherSpaces));
    }
    [[nodiscard]] IdSpace addSpace(Count blocks) {
        otherSpaces.push_back(blocks);
        return {otherSpaces.size()};
    }
    [[nodiscard]] bool isInArena(IdSpace space) const { return arena && space.index < arena->pitches.size(); }
    /// Of a space in the arena.
    [[nodiscard]] Bytes pitchOf(IdSpace space) const { return arena.value().pitches.at(space.index); }
    /// As far as the ids of any space reach.
    [[nodiscard]] Bytes arenaBytes() const {
        Bytes size;
        for (IdSpace space; isInArena(space); ++space.index)
            size = std::max(size, pitchOf(space) * blocksIn(space));
        return size;
    }
    /// What requests can be given of the arena.
    [[nodiscard]] Bytes arenaRoom() const { return arenaBytes().beyond(arena.value().sink); }
    /// The ids that a group can be handed.
    [[nodiscard]] Count blocksOf(GroupId group) const { return blocksIn(groups.at(group.index).space); }

    /// From the main space, at its peak.
    [[nodiscard]] Count blocksPerRequest(Count length) const {
        Count blocks = 0;
        for (const Group& group : groups)
            blocks = checkedAdd(blocks, group.space == mainSpace ? group.demand.blocksFor(length) : 0);
        return blocks;
    }

    /// The part of plannedBytes that is not cache.
    [[nodiscard]] Bytes tableBytes() const {
        Bytes total;
        for (const PlannedTensor& tensor : tensors)
            total += tensor.table ? tensor.size : Bytes();
        return total;
    }

    [[nodiscard]] Bytes plannedBytes() const {
        Bytes total;
        for (const PlannedTensor& tensor : tensors)
            total += tensor.size;
        return total;
    }
};

} // namespace kvatlas
