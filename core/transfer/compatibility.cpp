#include "transfer/compatibility.h"

#include "base/text.h"
#include "map/strides.h"
#include "map/wording.h"
#include "transfer/descriptors.h"
#include "transfer/needed_runs.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr const char* ranksField = "tensor parallelism";

bool differ(const std::string& left, const std::string& right) {
    return !left.empty() && !right.empty() && left != right;
}

std::string bothText(std::string_view what, std::string_view prefill, std::string_view decode) {
    return fmt::format("{} is {} on prefill and {} on decode.", what, prefill, decode);
}

std::string sameAdvice(std::string_view flag) {
    return fmt::format("Give both servers the same {}.", flag);
}

std::string groupsText(const Pool& pool) {
    std::map<GroupKind, Count> kinds;
    for (const Group& group : pool.groups)
        ++kinds[group.kind];
    std::vector<std::string> parts;
    parts.reserve(kinds.size());
    for (const auto& [kind, count] : kinds)
        parts.push_back(counted(count, fmt::format("{} group", kindText(kind))));
    return joined(parts, " and ");
}

/// What one token takes over all shards, or one request's state.
Bytes wholeEntryOf(const Peer& peer, const View& view) {
    Count elements = 1;
    for (const Axis& axis : view.axes) {
        if (axis.kind != AxisKind::Block && (axis.kind != AxisKind::Token || isState(view.role)))
            elements = checkedProduct(elements, axis.count - axis.padding);
    }
    return sizeOf(view.dtype) * elements * shardsOf(peer, view);
}

class PairCheck {
public:
    PairCheck(std::span<const Peer> prefill, const Peer& decode, const ConnectorRules& rules, const FlagNames& flags)
        : m_stages(prefill),
          m_decode(decode),
          m_from(prefill.front().settings),
          m_to(decode.settings),
          m_rules(rules),
          m_flags(flags),
          m_pairs(pairViews(prefill, decode)) {}

    std::vector<Incompatibility> run() && {
        checkLayers();
        std::erase_if(m_pairs, [](const ViewPair& pair) { return pair.from == nullptr; });
        checkSettings();
        checkGroups();
        if (pairsViews())
            checkNamedLayout();
        else
            checkLayout();
        checkSizes();
        for (const ViewPair& pair : m_pairs)
            checkBlocks(pair);
        if (isKnown()) {
            checkRanks();
            checkStates();
            checkRegions();
        }
        return std::move(m_found);
    }

private:
    void add(Incompatibility found) {
        if (std::ranges::count(m_found, found.field, &Incompatibility::field) == 0)
            m_found.push_back(std::move(found));
    }
    void addLimit(std::string field, std::string_view what, std::string advice, bool isSilent = false) {
        add({std::move(field), fmt::format("{} of {} {}.", m_rules.name, m_to.engine, what), std::move(advice), true,
             isSilent});
    }
    [[nodiscard]] std::string headsFirstAdvice() const {
        return fmt::format("Set {}=HND on both sides, with a backend that follows it.", m_flags.strideOrder);
    }

    [[nodiscard]] bool isKnown() const { return m_rules.regions != ConnectorRules::Regions::Unknown; }
    [[nodiscard]] bool pairsViews() const { return m_rules.regions == ConnectorRules::Regions::ByView; }
    [[nodiscard]] bool isStaged() const { return m_from.pipelineParallel > 1 || m_to.pipelineParallel > 1; }

    void checkLayers() {
        const auto lacking = std::ranges::find(m_pairs, nullptr, &ViewPair::from);
        if (m_from.draftLayers != m_to.draftLayers && !m_from.drafter.empty() && !m_to.drafter.empty()) {
            add({"draft layers",
                 fmt::format("Prefill caches {} and decode {}.", counted(m_from.draftLayers.size(), "draft layer"),
                             m_to.draftLayers.size()),
                 sameAdvice(m_flags.speculation)});
        } else if (differ(m_from.drafter, m_to.drafter)) {
            add({"draft layers", bothText("The drafter", m_from.drafter, m_to.drafter),
                 sameAdvice(m_flags.speculation)});
        } else if (lacking != m_pairs.end()) {
            add({"model", fmt::format("Prefill has nothing for {}.", viewText(*lacking->to)),
                 "Serve the same model on the same engine on both sides."});
        } else if (!isStaged() && pairViews({&m_decode, 1}, m_stages.front()).size() != m_pairs.size()) {
            add({"model", "Prefill caches layers that decode lacks.", "Serve the same model on both sides."});
        }
    }

    void checkSettings() {
        const bool isSilent = isKnown() && !m_rules.checksSettings;
        const auto plainName = [&](const PeerSettings& side) {
            if (m_rules.checksSettings)
                return side.cacheDtype;
            return side.cacheDtype == "auto" ? side.dtype : side.cacheDtype == "fp8" ? "fp8_e4m3" : side.cacheDtype;
        };
        const auto resized = std::ranges::find_if(
            m_pairs, [](const ViewPair& pair) { return sizeOf(pair.from->dtype) != sizeOf(pair.to->dtype); });
        const std::string advice =
            fmt::format("Give both servers the same {}, {} and state types.", m_flags.dtype, m_flags.cacheDtype);
        if (differ(plainName(m_from), plainName(m_to)))
            add({"dtype", bothText("The cache's type", plainName(m_from), plainName(m_to)), advice, false,
                 isSilent && resized == m_pairs.end()});
        if (m_rules.checksSettings && differ(m_from.dtype, m_to.dtype))
            add({"dtype", bothText("The model's type", m_from.dtype, m_to.dtype), advice});
        for (const ViewPair& pair : m_pairs) {
            if (pair.from->dtype != pair.to->dtype)
                add({"dtype",
                     bothText("The type of " + viewText(*pair.to), nameOf(pair.from->dtype), nameOf(pair.to->dtype)),
                     advice});
        }
        if (m_rules.checksSettings && differ(m_from.engine, m_to.engine))
            add({"release", bothText("The engine", m_from.engine, m_to.engine), "Run one release on both sides."});
        if (m_rules.checksBackend && differ(m_from.backend, m_to.backend))
            add({"backend", bothText("The attention backend", m_from.backend, m_to.backend),
                 "Name the same attention backend on both sides."});
    }

    void checkGroups() {
        const Pool& from = m_stages.front().map.pool();
        const Pool& to = m_decode.map.pool();
        const auto isRegrouped = [&](const ViewPair& pair) {
            return pair.prefill->map.group(pair.from->group).kind != m_decode.map.group(pair.to->group).kind ||
                   (!isStaged() && pair.from->group != pair.to->group);
        };
        if (std::ranges::any_of(m_pairs, isRegrouped)) {
            add({"groups", fmt::format("Prefill has {}; decode has {}.", groupsText(from), groupsText(to)),
                 fmt::format("Set {} and {} alike on both sides.", m_flags.noHybridManager, m_flags.noSlidingWindow)});
        } else if (!m_rules.movesGroups && to.groups.size() > 1) {
            addLimit("groups",
                     fmt::format("transfers only one KV cache group, and this cache has {}", to.groups.size()),
                     fmt::format("Use a later release, or {} if the model has no state.", m_flags.noHybridManager));
        }
    }

    void checkLayout() {
        const std::string from = orderOf(m_stages.front());
        const std::string to = orderOf(m_decode);
        if (m_rules.checksLayout && m_to.permutesOnArrival && from == "HND" && to == "NHD")
            return;
        if (m_rules.checksLayout && !m_to.isLatent && differ(m_from.layout, m_to.layout))
            add({"layout", bothText("The layout", m_from.layout, m_to.layout), headsFirstAdvice()});
        if (differ(from, to)) {
            const bool isCaught = m_rules.checksBackend && m_from.tensorParallel != m_to.tensorParallel;
            add({"layout", bothText("The layout", from, to), headsFirstAdvice(), false, isKnown() && !isCaught});
        }
    }

    /// validate_remote_agent_handshake in distributed/kv_transfer/kv_connector/v1/nixl/validation.py
    void checkNamedLayout() {
        const auto hasSeveralHeads = [](const ViewPair& pair) {
            return !isState(pair.to->role) && std::ranges::any_of(pair.to->axes, [](const Axis& axis) {
                return (axis.kind == AxisKind::Head || axis.kind == AxisKind::KeyValue) && axis.count > 1;
            });
        };
        if (!differ(m_from.layout, m_to.layout) || std::ranges::none_of(m_pairs, hasSeveralHeads))
            return;
        const auto isFull = [](const Group& group) { return group.kind == GroupKind::Full; };
        const bool permutes = m_to.permutesOnArrival && m_from.layout == "HND" && m_to.layout == "NHD" &&
                              std::ranges::all_of(m_decode.map.pool().groups, isFull);
        if (!permutes)
            add({"layout", bothText("The layout", m_from.layout, m_to.layout), headsFirstAdvice()});
    }

    void checkSizes() {
        for (const ViewPair& pair : m_pairs) {
            const Bytes from = wholeEntryOf(*pair.prefill, *pair.from);
            const Bytes to = wholeEntryOf(m_decode, *pair.to);
            const bool isComparable = pair.to->role != Role::Conv || m_from.tensorParallel == m_to.tensorParallel;
            if (from != to && isComparable && m_found.empty() && m_from.contextParallel == m_to.contextParallel) {
                add({pair.to->role == Role::Conv ? "draft layers" : "model",
                     bothText(fmt::format("Over all ranks, an entry of {}", viewText(*pair.to)), toExactText(from),
                              toExactText(to)),
                     "Serve the same model, with as many draft tokens, on both sides."});
            }
        }
    }

    void checkBlocks(const ViewPair& pair) {
        if (isState(pair.to->role) || m_from.contextParallel != m_to.contextParallel)
            return;
        const GroupRows from{*pair.prefill, pair.from->group, pair.from->rowsPerBlock};
        const GroupRows to{m_decode, pair.to->group, pair.to->rowsPerBlock};
        const Count fromBlock = from.tokensInRow() * from.rows;
        const Count toBlock = to.tokensInRow() * to.rows;
        if (!m_rules.movesKernelBlocks && to.rows > 1) {
            addLimit("kernel block", "mistakes the size of a block that is cut into kernel blocks",
                     fmt::format("Give both servers {} {}.", m_flags.blockSize, to.tokensInRow()));
        }
        const bool isCut = shardsOf(*pair.prefill, *pair.from) > shardsOf(m_decode, *pair.to);
        const bool mayResize = m_rules.takesSmallerBlocks && (!isCut || m_rules.resizesWiderPrefill) &&
                               (!pairsViews() || isOneRun(*pair.to)) &&
                               (m_rules.resizesGroups || m_decode.map.pool().groups.size() == 1);
        const bool mayCut = m_rules.cutsLatentBlocks && m_to.isLatent && m_to.state;
        const bool fits = from.tokensInRow() == to.tokensInRow() || mayCut ||
                          (mayResize && to.tokensInRow() % from.tokensInRow() == 0);
        const bool mayRegroup = m_rules.takesSmallerBlocks && !(m_to.state && m_to.cachesPrefixes);
        if (fits && (from.rows == to.rows || mayRegroup))
            return;
        const std::string more =
            mayResize ? fmt::format(" {} needs decode's to be a multiple of prefill's.", m_rules.name) : "";
        if (fromBlock != toBlock) {
            add({"block size", bothText("A block", counted(fromBlock, "token"), grouped(toBlock)) + more,
                 fmt::format("Give both servers {} {}.", m_flags.blockSize, std::max(fromBlock, toBlock))});
        } else {
            add({"kernel block",
                 bothText("A kernel block", counted(from.tokensInRow(), "token"), grouped(to.tokensInRow())) + more,
                 "Name the same attention backend on both sides, or a block size that both run whole."});
        }
    }

    void checkRanks() {
        const Count from = m_from.tensorParallel;
        const Count to = m_to.tensorParallel;
        if (std::max(from, to) % std::min(from, to) != 0) {
            addLimit(ranksField, fmt::format("needs one side's ranks to divide the other's, not {} and {}", from, to),
                     sameAdvice(m_flags.tensorParallel));
        }
        if (from > to && !m_rules.takesWiderPrefill) {
            addLimit(ranksField, fmt::format("cannot read {} prefill ranks into {}", from, to),
                     "Give decode at least as many ranks as prefill, or use a later release.");
        }
        for (const auto& [layer, heads] : m_to.kvHeads)
            checkHeads(heads, from, to);
    }

    void checkHeads(Count heads, Count from, Count to) {
        if (to > heads && from < heads && !m_rules.takesCopiesOnDecode) {
            addLimit(ranksField, fmt::format("cannot split {} over {} decode ranks", counted(heads, "head"), to),
                     fmt::format("Give decode at most {0} ranks, or prefill at least {0}.", heads));
        }
        const bool isGathered =
            from > heads ? m_rules.takesCopiesOnPrefill : from < heads || m_rules.takesOneHeadOnPrefill;
        const bool isExcused = m_to.isLatent || (m_to.state && m_rules.states == ConnectorRules::States::Projections);
        // A connector that checks nothing sends one rank's copy, which is enough if decode holds one head too.
        if (from > to && !isGathered && !isExcused && (m_rules.checksBackend || to < heads)) {
            addLimit(ranksField, fmt::format("cannot gather {} from {} prefill ranks", counted(heads, "head"), from),
                     fmt::format("Give prefill fewer ranks, or decode at least {}.", from), !m_rules.checksBackend);
        }
        const bool isHeadsFirst = m_to.layout.empty() || m_to.layout == "HND" || m_to.layout == "BLHNC";
        if (m_rules.checksHeadOrder && from != to && from <= heads && !m_to.isLatent && !isHeadsFirst &&
            !m_to.permutesOnArrival)
            addLimit("layout", fmt::format("cannot pair {} and {} ranks in {}", from, to, m_to.layout),
                     headsFirstAdvice());
    }

    void checkStates() {
        using enum ConnectorRules::States;
        if (!m_to.state)
            return;
        if (m_rules.states == None) {
            addLimit("state", "does not transfer Mamba states", "Use a later release.");
            return;
        }
        if (std::ranges::any_of(m_pairs, [](const ViewPair& pair) { return pair.to->role == Role::Replay; })) {
            addLimit("state", "does not move a state that is replayed from its latest inputs",
                     "Run both sides without replaying the state.");
            return;
        }
        const bool hasProjections = *m_to.state == StateKind::Mamba2 || *m_to.state == StateKind::DeltaNet;
        if (m_rules.states == Components) {
            if (!hasProjections && *m_to.state != StateKind::Plain && m_from.tensorParallel != m_to.tensorParallel)
                addLimit(ranksField, "cannot split this kind of state between ranks",
                         sameAdvice(m_flags.tensorParallel));
            return;
        }
        const bool isMoved = hasProjections || (*m_to.state == StateKind::Mamba1 && m_rules.movesMamba1);
        if (m_rules.states == Projections && !isMoved)
            addLimit("state", "does not transfer this kind of Mamba state",
                     "Use MooncakeConnector, with as many ranks on each side.");
        if (m_rules.states != Projections && m_from.tensorParallel != m_to.tensorParallel) {
            addLimit(
                ranksField, "cannot split a Mamba state between ranks",
                fmt::format("Give both servers the same {}, or use a recent NixlConnector.", m_flags.tensorParallel),
                m_rules.states == Page);
        }
        for (const ViewPair& pair : m_pairs) {
            if (pair.to->role == Role::Conv)
                checkConvolution(pair);
        }
    }

    void checkConvolution(const ViewPair& pair) {
        using enum ConnectorRules::States;
        const auto isChannelsFirst = [](const View& view) { return view.axes.back().kind != AxisKind::Element; };
        const std::string advice = fmt::format("Set {}=DS on both sides.", m_flags.convStateOrder);
        if (isChannelsFirst(*pair.from) != isChannelsFirst(*pair.to)) {
            add({"layout", "Only one side keeps its convolution state with the channels first.", advice, false,
                 m_rules.states == Page});
        } else if (m_rules.states == Projections && !isChannelsFirst(*pair.to)) {
            addLimit("layout", "needs the convolution state with its channels first", advice);
        }
        const auto holdsCopies = [](const Peer& peer, const View& view) {
            return channelPartsOf(peer, view).back().shards < shardsOf(peer, view);
        };
        if (m_from.tensorParallel != m_to.tensorParallel &&
            (holdsCopies(*pair.prefill, *pair.from) || holdsCopies(m_decode, *pair.to))) {
            addLimit(ranksField, "takes every channel of a state to be split, but the ranks hold copies of B and C",
                     sameAdvice(m_flags.tensorParallel), true);
        }
    }

    void checkRegions() {
        if (!m_found.empty())
            return;
        const std::optional<std::vector<RegionPair>> pairs = pairRegions(m_stages, m_decode, m_rules);
        const std::optional<RankReads> reads = pairs ? describedReads(*pairs, m_decode, m_rules, 0, 1) : std::nullopt;
        const auto isMiscut = [&](const RegionPair& pair) {
            return (pair.from.shards < pair.to.shards && !pair.from.canBeCut) ||
                   (pair.from.shards > pair.to.shards && !pair.to.canBeCut && !m_to.permutesOnArrival);
        };
        const auto isResizedHalf = [&](const RegionPair& pair) {
            return !pair.to.lead.isZero() &&
                   GroupRows{*pair.prefill, pair.from.view->group, pair.from.rows}.tokensInRow() !=
                       GroupRows{m_decode, pair.to.view->group, pair.to.rows}.tokensInRow();
        };
        const auto joinsHeadsCut = [](const RegionPair& pair) {
            return pair.from.shards != pair.to.shards && pair.to.role == Role::KeyValue &&
                   std::ranges::count(pair.to.view->axes, AxisKind::Head, &Axis::kind) == 0;
        };
        if (pairs && pairsViews() && std::ranges::any_of(*pairs, joinsHeadsCut)) {
            addLimit(ranksField, "cannot split heads that this backend keeps in one slot for K and one for V",
                     sameAdvice(m_flags.tensorParallel));
        } else if (pairs && !pairsViews() && std::ranges::any_of(*pairs, isMiscut)) {
            const std::string order = orderOf(m_stages.front());
            addLimit("layout",
                     fmt::format("takes a rank's heads to be one run of each block, and in {} they are not",
                                 order.empty() ? "this layout" : order),
                     headsFirstAdvice(), reads.has_value());
        } else if (!pairs || !reads) {
            addLimit("layout", "describes the two caches by regions that do not match",
                     "Use the same layout and parallelism on both sides.");
        } else if (!m_rules.resizesHalves && std::ranges::any_of(*pairs, isResizedHalf)) {
            addLimit("block size", "reads too much of V when decode's blocks are the larger",
                     sameAdvice(m_flags.blockSize), true);
        }
    }

    std::span<const Peer> m_stages;
    const Peer& m_decode;
    const PeerSettings& m_from;
    const PeerSettings& m_to;
    const ConnectorRules& m_rules;
    const FlagNames& m_flags;
    std::vector<ViewPair> m_pairs;
    std::vector<Incompatibility> m_found;
};

} // namespace

std::vector<Incompatibility> incompatibilitiesOf(std::span<const Peer> prefill, const Peer& decode,
                                                 const ConnectorRules& rules, const FlagNames& flags) {
    return PairCheck(prefill, decode, rules, flags).run();
}

std::string orderOf(const Peer& peer) {
    const std::string& named = peer.settings.layout;
    if (!named.empty() && named != "HND" && named != "NHD")
        return named;
    for (const View& view : peer.map.views()) {
        if (const std::optional<std::string> name = layoutName(view))
            return *name;
    }
    return "";
}

} // namespace kvatlas
