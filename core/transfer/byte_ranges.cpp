#include "transfer/byte_ranges.h"

#include "map/strides.h"
#include "transfer/needed_runs.h"

#include <algorithm>
#include <fmt/core.h>
#include <iterator>
#include <numeric>
#include <tuple>

// The rules are _tp_byte_ranges and _prep_descs in distributed/kv_transfer/kv_connector/v1/nixl/base_worker.py.
namespace kvatlas {
namespace {

using PieceLanes = std::vector<PieceLane>;

constexpr Count mostConvolutionRows = 1024;

/// The region as an array of steps. Where a kernel block takes several, or has another order, each is a dense page as
/// prefill stores it; decode rearranges them after they have landed.
View viewOfSteps(const DescribedRegion& region, Count stepsInRow, bool putsHeadsFirst) {
    View view = *region.view;
    if (stepsInRow == 1 && !putsHeadsFirst)
        return view;
    std::vector<std::size_t> order(view.axes.size());
    std::iota(order.begin(), order.end(), 0);
    if (!putsHeadsFirst)
        std::ranges::stable_sort(order, std::greater{}, [&](std::size_t index) { return view.axes[index].stride; });
    for (Axis& axis : view.axes) {
        if (axis.kind == AxisKind::Token)
            axis.count /= stepsInRow;
    }
    view.axes = packAxes(std::move(view.axes), view.dtype, order);
    view.axes[view.blockAxis()].stride = region.length / stepsInRow;
    return view;
}

RunEnd endOfSteps(const DescribedRegion& region, Count stepsInRow, Bytes offset) {
    const Count steps = checkedProduct(region.rows, stepsInRow);
    const Bytes stepStride = stepsInRow > 1 ? region.length / stepsInRow : region.stride;
    return {region.buffer, region.view->group,
            offset,        region.stride * region.rows,
            steps,         steps > 1 ? stepStride : Bytes()};
}

/// The tensors that a page holds back to back, each with its heads and tokens in the page's order:
/// MultiComponentSpec.split in v1/kv_cache_interface.py.
std::vector<View> componentsOf(const Peer& peer, const View& page) {
    const auto parts = peer.settings.pageParts.find(page.layer);
    if (parts == peer.settings.pageParts.end() || page.role != Role::KeyValue)
        return {page};
    const Count heads = peer.settings.kvHeads.at(page.layer) / shardsOf(peer, page);
    const Count tokens = std::ranges::find(page.axes, AxisKind::Token, &Axis::kind)->count;
    std::vector<std::size_t> order = {0, 1, 2, 3};
    if (layoutName(page) == "NHD")
        std::swap(order[1], order[2]);
    std::vector<View> views;
    View view = page;
    view.dtype = DType::UInt8;
    for (const Count size : parts->second) {
        using enum AxisKind;
        view.axes = packAxes({{Block}, {Head, heads}, {Token, tokens}, {Element, size}}, view.dtype, order);
        view.axes.front() = page.axes[page.blockAxis()];
        views.push_back(view);
        view.offset += Bytes(size) * heads * tokens;
    }
    return views;
}

/// Channels that several ranks hold, as B and C of one group, are not cut, and so can touch their neighbours in the
/// same row of a convolution state or the next. To be joined, each row needs a lane of its own.
PieceLanes withRowsApart(PieceLanes lanes) {
    const auto isUncut = [](const PieceLane& each) { return each.piece.from.parts == 1 && each.piece.to.parts == 1; };
    const auto hasRows = [](const PieceLane& each) { return each.lane.repeats.size() == 1; };
    if (lanes.size() == 1 || std::ranges::none_of(lanes, isUncut) || !std::ranges::all_of(lanes, hasRows))
        return lanes;
    PieceLanes rows;
    for (PieceLane& each : lanes) {
        const RunSet::Repeat repeat = each.lane.repeats.front();
        if (repeat.count > mostConvolutionRows)
            throw InputError(
                fmt::format("transfer splits a convolution state of at most {} tokens", mostConvolutionRows));
        each.lane.repeats.clear();
        for (Count row = 0; row < repeat.count; ++row) {
            rows.push_back(each);
            each.lane.from.offset += repeat.fromStride;
            each.lane.to.offset += repeat.toStride;
        }
    }
    return rows;
}

bool areRunsInOneOrder(const View& from, const View& to) {
    return std::ranges::equal(from.axes, to.axes, {}, &Axis::kind, &Axis::kind) &&
           strideOrder(from) == strideOrder(to) && isOneRun(from) && isOneRun(to);
}

/// One step of a region pair, in the order of the decode side's bytes. Only the offsets of the lanes' ends are final.
std::optional<PieceLanes> rangesOf(const RegionPair& pair, const Peer& decode, Count decodeRank,
                                   const Stepping& stepping) {
    const Peer& prefill = *pair.prefill;
    const bool isReordered = !isState(pair.to.role) && prefill.settings.layout != decode.settings.layout;
    const View from = viewOfSteps(pair.from, stepping.inFromRow, false);
    const View to = viewOfSteps(pair.to, stepping.inToRow, isReordered && decode.settings.permutesOnArrival);

    // Equal views need no pairing, and the page moves with its padding.
    const Bytes page = pair.to.length / stepping.inToRow;
    const auto strideOf = [](const View& view) { return view.axes[view.blockAxis()].stride; };
    const bool repeatAlike = isState(to.role) || strideOf(from) == (isReordered ? page : strideOf(to));
    if (pair.from.shards == pair.to.shards && pair.from.length / stepping.inFromRow == page && repeatAlike &&
        areRunsInOneOrder(from, to)) {
        const std::vector<Piece> pieces = piecesFor({prefill.settings.tensorParallel, pair.from.shards},
                                                    {decode.settings.tensorParallel, pair.to.shards}, decodeRank);
        const RunLane lane{.layer = to.layer,
                           .role = to.role,
                           .from = {.offset = from.offset},
                           .to = {.offset = to.offset},
                           .length = page};
        return PieceLanes{{lane, pieces.front()}};
    }

    const std::vector<View> sources = componentsOf(prefill, from);
    const std::vector<View> targets = componentsOf(decode, to);
    if (sources.size() != targets.size())
        return std::nullopt;
    PieceLanes lanes;
    for (std::size_t index = 0; index < targets.size(); ++index) {
        std::optional<PieceLanes> more =
            neededLanes({&prefill, &sources[index], &targets[index]}, decode, decodeRank, {});
        if (!more)
            return std::nullopt;
        std::ranges::move(*more, std::back_inserter(lanes));
    }
    if (to.role == Role::Conv)
        lanes = withRowsApart(std::move(lanes));
    std::ranges::stable_sort(lanes, {}, [](const PieceLane& each) { return each.lane.to.offset; });
    return lanes;
}

/// coalesce_byte_ranges in distributed/kv_transfer/kv_connector/utils.py
bool continuesRun(const RunLane& run, const RunLane& next) {
    const auto continuesAt = [&](const RunEnd& end, const RunEnd& start) {
        return end.buffer == start.buffer && end.offset + run.length == start.offset;
    };
    return run.repeats.empty() && next.repeats.empty() && continuesAt(run.from, next.from) &&
           continuesAt(run.to, next.to);
}

/// As the layers' names sort: an indexer's caches follow the others of their layer.
std::vector<const RegionPair*> inNameOrder(std::span<const RegionPair> pairs) {
    std::vector<const RegionPair*> ordered;
    ordered.reserve(pairs.size());
    for (const RegionPair& pair : pairs)
        ordered.push_back(&pair);
    std::ranges::stable_sort(ordered, {}, [](const RegionPair* pair) {
        return std::pair(pair->to.layer, pair->to.role == Role::Indexer || pair->to.role == Role::IndexerCompressor);
    });
    return ordered;
}

} // namespace

std::optional<RankReads> byteRangeReads(std::span<const RegionPair> pairs, const Peer& decode, Count decodeRank,
                                        Count tokens) {
    std::vector<std::pair<const RegionPair*, PieceLane>> joined;
    // A range may continue the last one of its rank and group in blocks that repeat alike; or, where a block takes
    // several steps, of its region.
    std::map<std::tuple<Count, GroupId, Bytes, Bytes, const RegionPair*>, std::size_t> lastAlike;
    for (const RegionPair* pair : inNameOrder(pairs)) {
        const auto& [prefill, from, to] = *pair;
        const Stepping stepping =
            steppingOf({*prefill, from.view->group, from.rows}, {decode, to.view->group, to.rows}, tokens, true);
        std::optional<PieceLanes> ranges = rangesOf(*pair, decode, decodeRank, stepping);
        if (!ranges)
            return std::nullopt;
        const bool isResized = stepping.inFromRow > 1 || stepping.inToRow > 1;
        for (PieceLane& range : *ranges) {
            RunLane& lane = range.lane;
            lane.from = endOfSteps(from, stepping.inFromRow, lane.from.offset);
            lane.to = endOfSteps(to, stepping.inToRow, lane.to.offset);
            stepping.applyTo(lane);
            const auto [last, isFirst] =
                lastAlike.try_emplace({prefill->firstRank + range.piece.prefillRank, lane.to.group, from.stride,
                                       to.stride, isResized ? pair : nullptr});
            if (!isFirst && continuesRun(joined[last->second].second.lane, lane)) {
                joined[last->second].second.lane.length += lane.length;
            } else {
                last->second = joined.size();
                joined.emplace_back(pair, std::move(range));
            }
        }
    }
    RankReads reads{decodeRank};
    for (auto& [pair, range] : joined)
        reads.add(std::move(range.lane), range.piece, *pair->prefill, decode, *pair->to.view);
    return reads;
}

} // namespace kvatlas
