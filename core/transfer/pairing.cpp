#include "transfer/pairing.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace kvatlas {
namespace {

bool hasHeads(Role role) {
    return role == Role::KeyValue || role == Role::Key || role == Role::Value;
}

Count headsInModel(const Peer& peer, const View& view) {
    if (const auto known = peer.settings.kvHeads.find(view.layer); known != peer.settings.kvHeads.end())
        return known->second;
    const auto heads = std::ranges::find(view.axes, AxisKind::Head, &Axis::kind);
    return checkedProduct(heads == view.axes.end() ? 1 : heads->count, shardsOf(peer, view));
}

} // namespace

std::vector<Piece> piecesFor(Sharding prefill, Sharding decode, Count decodeRank) {
    const Count total = std::lcm(prefill.shards, decode.shards);
    const Count inPrefill = total / prefill.shards;
    const Count inDecode = total / decode.shards;
    const Count begin = scale(decodeRank, decode.shards, decode.ranks) * inDecode;
    const Count opposite = scale(decodeRank, prefill.ranks, decode.ranks);
    const auto firstHolder = [&](Count shard) { return ceilDiv(checkedProduct(shard, prefill.ranks), prefill.shards); };

    std::vector<Piece> pieces;
    for (Count unit = begin; unit < begin + inDecode; unit += pieces.back().count) {
        const Count shard = unit / inPrefill;
        pieces.push_back({.prefillRank = std::clamp(opposite, firstHolder(shard), firstHolder(shard + 1) - 1),
                          .first = unit,
                          .count = std::min((shard + 1) * inPrefill, begin + inDecode) - unit,
                          .total = total,
                          .from = {unit % inPrefill, inPrefill},
                          .to = {unit - begin, inDecode}});
    }
    return pieces;
}

Count shardsOf(const Peer& peer, const View& view) {
    const PeerSettings& settings = peer.settings;
    const Count ranks = settings.tensorParallel;
    const Count byGroup = std::max<Count>(ranks / peer.map.group(view.group).copies, 1);
    if (isState(view.role) || view.role == Role::Window || settings.contextParallel > 1)
        return byGroup;
    if (!hasHeads(view.role))
        return 1;
    const auto heads = settings.kvHeads.find(view.layer);
    return heads == settings.kvHeads.end() ? byGroup : std::min(ranks, heads->second);
}

std::vector<ChannelPart> channelPartsOf(const Peer& peer, const View& conv) {
    const auto axis = std::ranges::find(conv.axes, AxisKind::Element, &Axis::kind);
    const Count channels = axis == conv.axes.end() ? 1 : axis->count;
    if (const auto known = peer.settings.convParts.find(conv.layer); known != peer.settings.convParts.end()) {
        Count sum = 0;
        for (const ChannelPart& part : known->second)
            sum += part.channels;
        if (sum == channels)
            return known->second;
    }
    return {{channels, shardsOf(peer, conv)}};
}

Count blocksToMove(const Peer& peer, GroupId group, Count tokens) {
    const BlockDemand& demand = peer.map.group(group).demand;
    const Count all = std::max<Count>(ceilDiv(demand.fixedTokens.value_or(tokens), demand.tokensPerBlock), 1);
    if (peer.map.group(group).kind != GroupKind::SlidingWindow || !demand.tokenCap)
        return all;
    const Count window = *demand.tokenCap - std::min(*demand.tokenCap, peer.settings.tokensInFlight) + 1;
    return std::min(all, ceilDiv(window, demand.tokensPerBlock) + 1);
}

Count GroupRows::tokensInRow() const {
    return std::max<Count>(peer.map.group(group).demand.tokensPerBlock / rows, 1);
}

Stepping steppingOf(const GroupRows& from, const GroupRows& to, Count tokens, bool trims) {
    const bool holdsState = to.peer.map.group(to.group).kind == GroupKind::Mamba;
    const Count step = std::gcd(from.tokensInRow(), to.tokensInRow());
    Stepping stepping{.inFromRow = holdsState ? 1 : from.tokensInRow() / step,
                      .inToRow = holdsState ? 1 : to.tokensInRow() / step};
    const Count inFromBlock = checkedProduct(from.rows, stepping.inFromRow);
    const Count inToBlock = checkedProduct(to.rows, stepping.inToRow);
    const auto stepsOn = [&](const GroupRows& side, Count inBlock) {
        const Count filled = ceilDiv(tokens, step);
        const Count empty = trims && inFromBlock != inToBlock ? roundUp(filled, inBlock) - filled : 0;
        return checkedProduct(blocksToMove(side.peer, side.group, tokens), inBlock) - empty;
    };
    stepping.steps = std::min(stepsOn(from, inFromBlock), stepsOn(to, inToBlock));
    if (trims) {
        stepping.skippedFrom = (stepsOn(from, inFromBlock) - stepping.steps) % inFromBlock;
        stepping.skippedTo = (stepsOn(to, inToBlock) - stepping.steps) % inToBlock;
    }
    return stepping;
}

void RankReads::add(RunLane lane, const Piece& piece, const Peer& prefill, const Peer& decode, const View& view) {
    lane.prefillRank = prefill.firstRank + piece.prefillRank;
    RankShare share{decode.firstRank + decodeRank,
                    lane.prefillRank,
                    piece.total == 1 ? Spread::Whole : Spread::State,
                    piece.first,
                    piece.count,
                    piece.total};
    if (hasHeads(view.role)) {
        const Count heads = headsInModel(decode, view);
        const Count ranks = std::max(prefill.settings.tensorParallel, decode.settings.tensorParallel);
        share.spread = ranks > heads ? Spread::Replicated : Spread::Split;
        share.first = scale(piece.first, heads, piece.total);
        share.count = std::max<Count>(scale(piece.count, heads, piece.total), 1);
        share.total = heads;
    } else if (isState(view.role) && piece.total == prefill.settings.tensorParallel) {
        share.spread = Spread::State;
    }
    const auto keyOf = [](const RankShare& each) {
        return std::tie(each.prefillRank, each.spread, each.total, each.first, each.count);
    };
    auto same = std::ranges::lower_bound(shares, keyOf(share), {}, keyOf);
    if (same == shares.end() || keyOf(*same) != keyOf(share))
        same = shares.insert(same, share);
    same->runs = checkedAdd(same->runs, lane.runCount());
    same->bytes += lane.length * lane.runCount();
    lanes.push_back(std::move(lane));
}

} // namespace kvatlas
