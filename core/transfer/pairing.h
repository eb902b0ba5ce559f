#pragma once

#include "transfer/peer.h"
#include "transfer/runs.h"

// Which part of a cache each decode rank takes from which prefill rank.
namespace kvatlas {

/// How a cache is spread over the tensor-parallel ranks.
enum class Spread {
    Split,      ///< Each rank has heads of its own.
    Replicated, ///< One side has more ranks than heads, so several hold each head.
    Whole,      ///< Every rank holds all of it, as with MLA.
    State,      ///< Each rank has its part of the channels and heads of a state.
};

constexpr Names<4> namesOf(Spread /*tag*/) {
    return {"split", "replicated", "whole", "state"};
}

/// What one decode rank needs from one prefill rank, of the caches of one kind.
struct RankShare {
    Count decodeRank = 0;
    Count prefillRank = 0;
    Spread spread = Spread::Split;
    Count first = 0; ///< Among `total`: the model's KV heads, or the equal parts that a state is cut into.
    Count count = 1;
    Count total = 1;
    Count runs = 0;
    Bytes bytes;
};

/// A cache cut into equal shards, each held by a run of neighbouring ranks.
struct Sharding {
    Count ranks = 1;
    Count shards = 1;
};

/// Some of the equal parts that one rank's shard consists of.
struct Cut {
    Count first = 0;
    Count parts = 1; ///< In the shard.
};

/// The parts that one prefill rank gives, in units that both sides' shards are made of.
struct Piece {
    Count prefillRank = 0; ///< Within its stage.
    Count first = 0;
    Count count = 1;
    Count total = 1;
    Cut from;
    Cut to;
};

/// Together they are the decode rank's shard. Of the ranks that hold a copy, the one opposite it is asked.
[[nodiscard]] std::vector<Piece> piecesFor(Sharding prefill, Sharding decode, Count decodeRank);

/// How many ranks hold different values of this view.
[[nodiscard]] Count shardsOf(const Peer& peer, const View& view);

/// A state's channels by projection; one part if no more is known.
[[nodiscard]] std::vector<ChannelPart> channelPartsOf(const Peer& peer, const View& conv);

/// How many of the group's ids a connector lists for a prompt. Those that have left a window are not among them.
[[nodiscard]] Count blocksToMove(const Peer& peer, GroupId group, Count tokens);

/// How one group's blocks line up, in steps that divide the kernel blocks of both sides.
struct Stepping {
    Count steps = 0;
    Count inFromRow = 1; ///< Steps in one kernel block.
    Count inToRow = 1;
    Count skippedFrom = 0; ///< Windows end together, so the longer list starts part of the way into a block.
    Count skippedTo = 0;

    void applyTo(RunLane& lane) const {
        lane.steps = steps;
        lane.from.skippedSteps = skippedFrom;
        lane.to.skippedSteps = skippedTo;
    }
};

/// One side's group, and the kernel blocks in each of its blocks.
struct GroupRows {
    const Peer& peer;
    GroupId group;
    Count rows = 1;

    [[nodiscard]] Count tokensInRow() const;
};

/// With `trims`, blocks that differ in size are moved only up to the last token.
[[nodiscard]] Stepping steppingOf(const GroupRows& from, const GroupRows& to, Count tokens, bool trims);

/// The reads of one decode rank.
struct RankReads {
    Count decodeRank = 0; ///< Within its stage.
    std::vector<RunLane> lanes;
    std::vector<RankShare> shares;

    /// Adds a lane that takes this piece of the decode side's view.
    void add(RunLane lane, const Piece& piece, const Peer& prefill, const Peer& decode, const View& view);
};

} // namespace kvatlas
