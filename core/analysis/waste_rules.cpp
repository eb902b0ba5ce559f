#include "analysis/rules.h"
#include "base/text.h"
#include "map/pool_wording.h"
#include "map/strides.h"
#include "map/wording.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

using rules::Evidence;

/// The views with bytes of their own that satisfy `matches`.
template <typename Predicate>
std::vector<ViewId> ownViews(const MemoryMap& map, const Predicate& matches) {
    std::vector<ViewId> ids;
    for (ViewId id; id.index < map.views().size(); ++id.index) {
        if (!map.view(id).borrowedFrom && matches(map.view(id)))
            ids.push_back(id);
    }
    return ids;
}

/// The first page that a request can hold.
Place firstPage(const View& view) {
    const Count block = view.blockCount() > 1 ? 1 : 0;
    const Bytes begin = view.offset + view.blockStride() * block;
    return {view.buffer, {begin, begin + view.blockStride()}};
}

std::string timesText(double factor) {
    const std::string number = fmt::format("{:.3g}", factor);
    return number == "2" ? "twice" : number + " times";
}

/// ": 1 for K, 1 for V, 3 for Mamba state"; empty if they are all alike, or what one holds is not known.
std::string contentsOfCopies(const MemoryMap& map, PlannedTensorId tensor) {
    std::vector<std::pair<std::string_view, Count>> kinds;
    for (BufferId id; id.index < map.buffers().size(); ++id.index) {
        if (map.buffer(id).tensor != tensor)
            continue;
        if (map.viewsOf(id).empty())
            return "";
        const Role role = map.view(map.viewsOf(id).front()).role;
        const auto isOfRole = [&](ViewId view) {
            return map.view(view).role == role || (isState(role) && isState(map.view(view).role));
        };
        if (!std::ranges::all_of(map.viewsOf(id), isOfRole))
            return "";
        const std::string_view name = isState(role) ? "Mamba state" : roleText(role);
        const auto kind = std::ranges::find(kinds, name, &std::pair<std::string_view, Count>::first);
        ++(kind == kinds.end() ? kinds.emplace_back(name, 0) : *kind).second;
    }
    std::vector<std::string> parts;
    parts.reserve(kinds.size());
    for (const auto& [name, count] : kinds)
        parts.push_back(fmt::format("{} for {}", count, name));
    return parts.size() < 2 ? "" : ": " + joined(parts, ", ");
}

std::string shareOfCache(const Evidence& evidence, Bytes bytes) {
    return fmt::format("With requests of {} that is {}, {} of the cache.",
                       counted(evidence.pool.requestLength, "token"), evidence.sizeText(bytes),
                       percentText(bytes, evidence.map.allocatedBytes()));
}

} // namespace

std::optional<Finding> rules::duplicateAllocation(const Evidence& evidence) {
    const Bytes duplicated = evidence.ledger[Category::Duplicate];
    if (duplicated.isZero())
        return std::nullopt;
    const MemoryMap& map = evidence.map;
    Finding finding{
        .severity = Severity::Error, .bytes = duplicated, .title = "Shared tensors are allocated more than once"};
    const std::vector<bool> isDuplicate = duplicateBuffers(map);
    for (BufferId id; id.index < isDuplicate.size(); ++id.index) {
        if (isDuplicate[id.index])
            finding.buffers.push_back(id);
    }
    const MappedBuffer& first = map.buffer(finding.buffers.front());
    const PlannedTensor& tensor = evidence.pool.tensors[first.tensor.index];
    const auto copies = static_cast<Count>(std::ranges::count(map.buffers(), first.tensor, &MappedBuffer::tensor));
    std::vector<int> layers = tensor.sharedBy;
    std::ranges::sort(layers);
    const Bytes body = map.allocatedBytes() - evidence.ledger[Category::AlignmentPadding];
    finding.focus = Place{finding.buffers.front(), {Bytes(), first.size}};
    finding.message =
        fmt::format("The engine plans one tensor of {} for {} {}, but allocates {}{}. The cache takes {} "
                    "its planned size, and holds no more tokens.",
                    evidence.sizeText(tensor.size), tensor.sharedBy.size() == 1 ? "layer" : "layers",
                    rangesText(layers), counted(copies, "buffer"),
                    first.isConcatenation ? ", one of them a concatenated copy" : contentsOfCopies(map, first.tensor),
                    timesText(body.toDouble() / std::max(body - duplicated, Bytes(1)).toDouble()));
    finding.advice =
        first.isConcatenation
            ? "Concatenating copies its parts. Allocate one buffer, and slice the parts out of it."
            : "Allocate each planned tensor once, and give the layers that share it views with one block stride.";
    return finding;
}

std::optional<Finding> rules::alignmentPadding(const Evidence& evidence) {
    const Bytes slack = evidence.ledger[Category::AlignmentPadding];
    // A reservation's slack is the driver's rounding to whole pages, which the engine counts and no flag changes.
    if (slack.isZero() || std::ranges::all_of(evidence.map.buffers(), &MappedBuffer::isReservation))
        return std::nullopt;
    Finding finding{.bytes = slack, .title = "Buffers are padded for alignment"};
    Bytes most;
    for (BufferId id; id.index < evidence.map.buffers().size(); ++id.index) {
        const MappedBuffer& buffer = evidence.map.buffer(id);
        if (buffer.slack.empty())
            continue;
        if (finding.buffers.empty())
            finding.focus = Place{id, buffer.slack.front()};
        finding.buffers.push_back(id);
        most = std::max(most, buffer.slackBytes());
    }
    if (finding.buffers.size() == 1) {
        finding.message =
            fmt::format("One buffer has {} to spare, so that its regions can start on a boundary.", toText(slack));
        finding.advice = "Nothing to change: this is what keeps the regions aligned at any address.";
    } else {
        finding.message = fmt::format("{} are each allocated up to {} too large, so that a slice of them can start "
                                      "on a boundary: {} in all.",
                                      counted(finding.buffers.size(), "buffer"), toText(most), toText(slack));
        finding.advice = "The engine does not count this padding, so leave room for it beside the budget.";
    }
    return finding;
}

std::optional<Finding> rules::uncoveredBytes(const Evidence& evidence) {
    Finding finding{.title = "Some bytes belong to no layer"};
    Place largest;
    for (BufferId id; id.index < evidence.map.buffers().size(); ++id.index) {
        const MappedBuffer& buffer = evidence.map.buffer(id);
        if (!buffer.uncovered.empty())
            finding.buffers.push_back(id);
        finding.bytes += buffer.uncoveredBytes();
        for (const ByteRange& range : buffer.uncovered)
            largest = range.size() > largest.bytes.size() ? Place{id, range} : largest;
    }
    if (finding.buffers.empty())
        return std::nullopt;
    finding.focus = largest;
    finding.message = fmt::format("No view covers {}, {} of the cache, and no alignment accounts for it. The largest "
                                  "stretch is {} of buffer {}.",
                                  toText(finding.bytes), percentText(finding.bytes, evidence.map.allocatedBytes()),
                                  rangeText(largest.bytes), largest.buffer.index);
    finding.advice = "Allocate only what the views take, or give them more blocks. If the room is for a boundary, "
                     "state it as transfer_alignment.";
    return finding;
}

std::optional<Finding> rules::pagePadding(const Evidence& evidence) {
    const auto views =
        ownViews(evidence.map, [&](const View& view) { return !evidence.uses[view.group.index].pagePadding.isZero(); });
    if (views.empty())
        return std::nullopt;
    const auto paddingOf = [&](ViewId id) { return evidence.uses[evidence.map.view(id).group.index].pagePadding; };
    const View& view = evidence.map.view(std::ranges::max(views, {}, paddingOf));
    const Group& group = evidence.map.group(view.group);
    const Bytes padding = evidence.uses[view.group.index].pagePadding / std::max<Count>(group.layers.size(), 1);
    const Bytes total = evidence.ledger[Category::PagePadding];
    const bool isStatePage = group.kind == GroupKind::Mamba;
    if (evidence.pool.isInArena(group.space)) {
        return Finding{.bytes = total,
                       .title = "Entries in the unified memory are padded",
                       .message = fmt::format(
                           "The arena aligns its entries, so each {} of the {} ends with {} that hold nothing. {}",
                           idNoun(evidence.pool, group.space), poolText(evidence.pool, group.space),
                           toText(evidence.uses[view.group.index].pagePadding), shareOfCache(evidence, total)),
                       .advice = "Another tensor-parallel size or dtype changes how much is left over.",
                       .views = views,
                       .focus = firstPage(view)};
    }
    if (std::ranges::any_of(evidence.pool.groups, [](const Group& each) { return each.unequalPages.has_value(); })) {
        return Finding{.bytes = total,
                       .title = "Pages are padded",
                       .message = fmt::format("Pages are rounded up to the sizes that their kernels need. {}",
                                              shareOfCache(evidence, total)),
                       .advice = fmt::format("Another {} size or cache dtype changes how much is left over.",
                                             evidence.pool.hasNamedPools() ? "page" : "block"),
                       .views = views,
                       .focus = firstPage(view)};
    }
    return Finding{.bytes = total,
                   .title = isStatePage ? "State pages are padded" : "Pages are padded",
                   .message = fmt::format("All groups need pages of one size, {}, so each {} page ends with {} ({}) "
                                          "that hold nothing. {}",
                                          toText(group.pageSize), kindText(group.kind), toText(padding),
                                          percentText(padding, group.pageSize), shareOfCache(evidence, total)),
                   .advice = "It costs more with short requests, which --request-len shows. Another tensor-parallel "
                             "size, block size or cache dtype changes how closely the pages match.",
                   .views = views,
                   .focus = firstPage(view)};
}

std::optional<Finding> rules::paddingLayers(const Evidence& evidence) {
    const auto views =
        ownViews(evidence.map, [&](const View& view) { return !evidence.uses[view.group.index].idle.isZero(); });
    if (views.empty())
        return std::nullopt;
    const GroupId shortId = evidence.map.view(views.front()).group;
    const Group& group = evidence.map.group(shortId);
    const Bytes idle = evidence.uses[shortId.index].idle;
    const Count missing = ceilDiv(idle.count(), std::max<Count>(group.pageSize.count(), 1));
    // Dealt layers leave several groups short.
    Count allMissing = 0;
    bool isInWholePages = true;
    for (std::size_t index = 0; index < evidence.uses.size(); ++index) {
        const Group& each = evidence.pool.groups[index];
        const Count page = std::max<Count>(each.pageSize.count(), 1);
        allMissing += ceilDiv(evidence.uses[index].idle.count(), page);
        isInWholePages = isInWholePages && !each.unequalPages && evidence.uses[index].idle.count() % page == 0;
    }
    const Bytes total = evidence.ledger[Category::PaddingLayers];
    Finding finding{.bytes = total,
                    .title = fmt::format("{} {}", allMissing > missing ? "Groups have" : "A group has",
                                         counted(allMissing, "padding layer")),
                    .message = fmt::format("KV cache groups hold {} layers each, but a {} group has only {} ({}). Each "
                                           "block that it holds leaves {} idle. {}",
                                           group.layers.size() + missing, kindText(group.kind), group.layers.size(),
                                           rangesText(group.layers), toText(idle), shareOfCache(evidence, total)),
                    .advice = "This follows from how many layers of each kind the model has. Only pipeline parallelism "
                              "changes those numbers.",
                    .figures = {{"padding_layers", allMissing}}};
    if (!isInWholePages) {
        finding.title = "Groups fill their blocks unevenly";
        finding.message = fmt::format(
            "A block is as large as the widest group's pages, so each that a {} group holds leaves {} idle. {}",
            kindText(group.kind), toText(idle), shareOfCache(evidence, total));
        finding.figures.clear();
    }
    // The idle pages lie where the short group has no layer.
    for (BufferId id; id.index < evidence.map.buffers().size(); ++id.index) {
        const auto isOfGroup = [&](ViewId view) { return evidence.map.view(view).group == shortId; };
        if (std::ranges::none_of(evidence.map.viewsOf(id), isOfGroup))
            finding.buffers.push_back(id);
    }
    if (finding.buffers.empty())
        finding.views = views;
    else
        finding.focus = Place{finding.buffers.front(), {Bytes(), evidence.map.buffer(finding.buffers.front()).size}};
    return finding;
}

std::optional<Finding> rules::headPadding(const Evidence& evidence) {
    const auto views = ownViews(evidence.map, [](const View& view) { return !view.paddingPerBlock().isZero(); });
    if (views.empty())
        return std::nullopt;
    const View& view = evidence.map.view(views.front());
    const Axis& axis = *std::ranges::find_if(view.axes, [](const Axis& each) { return each.padding > 0; });
    return Finding{.bytes = evidence.ledger[Category::HeadPadding],
                   .title = "Heads are padded",
                   .message = fmt::format("{} {}s are stored in room for {}, so {} of every page holds nothing: {} in "
                                          "all.",
                                          axis.count - axis.padding, nameOf(axis.kind), axis.count,
                                          percentText(view.paddingPerBlock(), view.bytesPerBlock()),
                                          evidence.sizeText(evidence.ledger[Category::HeadPadding])),
                   .advice = "The device's tile size forces it. A layout that packs K and V, or several heads, into "
                             "one tile avoids it.",
                   .views = views,
                   .focus = firstPage(view)};
}

std::optional<Finding> rules::replicatedAcrossRanks(const Evidence& evidence) {
    const auto views =
        ownViews(evidence.map, [&](const View& view) { return evidence.map.group(view.group).copies > 1; });
    if (views.empty())
        return std::nullopt;
    Bytes held;
    Bytes redundant;
    for (std::size_t index = 0; index < evidence.uses.size(); ++index) {
        const Count copies = evidence.pool.groups[index].copies;
        const Bytes payload = evidence.uses[index].payload * evidence.uses[index].heldBlocks;
        held += copies > 1 ? payload : Bytes();
        redundant += payload - payload / copies;
    }
    const View& view = evidence.map.view(views.front());
    const Count copies = evidence.map.group(view.group).copies;
    const bool isLatent = view.role == Role::Latent || view.role == Role::Rope;
    const bool canSplitTokens = !evidence.pool.hasNamedPools() && evidence.pool.groups.size() == 1 &&
                                evidence.pool.groups[0].kind == GroupKind::Full;
    return Finding{
        .bytes = redundant,
        .title = fmt::format("The cache is stored {} across ranks", timesText(static_cast<double>(copies))),
        .message = fmt::format("{}, so {} ranks hold the same {}. Split between them, it would take {} less on each.",
                               isLatent ? "MLA's latent cache has no heads to split"
                                        : "There are more tensor-parallel ranks than KV heads",
                               copies, evidence.sizeText(held), evidence.sizeText(redundant)),
        .advice = fmt::format("{}{} or pipeline parallelism in place of tensor parallelism gives each card a cache "
                              "of its own.",
                              canSplitTokens
                                  ? fmt::format("{} splits tokens between those ranks, where the backend supports it. ",
                                                evidence.flags.contextParallel)
                                  : "",
                              evidence.pool.hasNamedPools() ? "Attention DP" : "Data"),
        .views = views,
        .figures = {{"copies", copies}}};
}

} // namespace kvatlas
