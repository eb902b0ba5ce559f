#include "pipeline/transfer/transfer.h"

#include "analysis/move_rules.h"
#include "base/text.h"
#include "engines/engines.h"
#include "map/wording.h"
#include "pipeline/inspect.h"
#include "pipeline/verdict/faults.h"
#include "source/recording/recording.h"
#include "transfer/descriptors.h"
#include "transfer/needed_runs.h"

#include <algorithm>
#include <deque>
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <utility>

namespace kvatlas {
namespace {

constexpr Count mostPairedRanks = 256;

PeerSetup setupOfSide(const Result& side) {
    if (side.plan.tensorParallel > mostPairedRanks || side.plan.pipelineParallel > mostPairedRanks)
        throw InputError(fmt::format("transfer pairs at most {} tensor- or pipeline-parallel ranks", mostPairedRanks));
    if (canReplan(side) && !side.map.views().empty())
        return findEngine(side.scenario.engine)->peerSetup(side.scenario);
    return {
        .settings = {.tensorParallel = side.plan.tensorParallel, .pipelineParallel = side.plan.pipelineParallel},
        .notes = {{NoteKind::Unmodelled, "Without a model, no connector's code is modelled. These are the runs that "
                                         "the strides need."}}};
}

Peer peerOfSide(const Result& side, const PeerSettings& settings) {
    return {side.map, settings, side.plan.rank - side.plan.rank % side.plan.tensorParallel};
}

/// One decode rank's stage, and every stage of the prefill server.
class ServerPair {
public:
    ServerPair(const Result& prefill, const Result& decode, Count tokens)
        : m_from(setupOfSide(prefill)),
          m_to(setupOfSide(decode)),
          m_decode(peerOfSide(decode, m_to.settings)),
          m_tokens(tokens) {
        m_stages.push_back(peerOfSide(prefill, m_from.settings));
        for (Count stage = 0; stage < prefill.plan.pipelineParallel && canReplan(prefill); ++stage) {
            Scenario scenario = prefill.scenario;
            scenario.rank = stage * prefill.plan.tensorParallel;
            if (scenario.rank != m_stages.front().firstRank)
                m_stages.push_back(peerOfSide(m_otherStages.emplace_back(inspect(scenario)), m_from.settings));
        }
        m_problems = incompatibilitiesOf(m_stages, m_decode, connector(), flagNamesOf(decode.scenario));
        // Variants of one connector have names that begin alike.
        if (m_from.namesConnector && m_to.namesConnector &&
            m_from.connector.name.substr(0, 4) != m_to.connector.name.substr(0, 4)) {
            m_problems.insert(m_problems.begin(), {"connector",
                                                   fmt::format("Prefill has {:.60} and decode {:.60}.",
                                                               m_from.connector.name, m_to.connector.name),
                                                   "Name one kv_connector on both sides."});
        }
        if (m_problems.empty() && connector().regions != ConnectorRules::Regions::Unknown)
            m_regions = pairRegions(m_stages, m_decode, connector());
    }
    ServerPair(const ServerPair&) = delete;
    ServerPair& operator=(const ServerPair&) = delete;

    /// The side whose connector counts.
    [[nodiscard]] const PeerSetup& setup() const {
        return m_from.namesConnector && !m_to.namesConnector ? m_from : m_to;
    }
    [[nodiscard]] const ConnectorRules& connector() const { return setup().connector; }
    [[nodiscard]] const Peer& decode() const { return m_decode; }
    [[nodiscard]] const std::vector<Incompatibility>& problems() const { return m_problems; }
    /// With context parallelism the ranks divide the tokens too.
    [[nodiscard]] bool splitsTokensOtherwise() const {
        const PeerSettings& from = m_from.settings;
        const PeerSettings& to = m_to.settings;
        return from.contextParallel != to.contextParallel ||
               (to.contextParallel > 1 && from.tensorParallel != to.tensorParallel);
    }

    [[nodiscard]] RankReads readsOf(Count rank) const {
        if (splitsTokensOtherwise())
            return {};
        return (m_regions ? describedReads(*m_regions, m_decode, connector(), rank, m_tokens)
                          : neededReads(m_stages, m_decode, rank, m_tokens))
            .value_or(RankReads());
    }
    [[nodiscard]] OrderedRuns runsOf(Count rank) const {
        // A side with one head has no order.
        const std::string order = orderOf(m_stages.front());
        return {order.empty() ? orderOf(m_decode) : order, m_problems.empty(), readsOf(rank).lanes};
    }

private:
    PeerSetup m_from;
    PeerSetup m_to;
    std::deque<Result> m_otherStages;
    std::vector<Peer> m_stages; ///< The shown one first.
    Peer m_decode;
    Count m_tokens;
    std::vector<Incompatibility> m_problems;
    std::optional<std::vector<RegionPair>> m_regions; ///< Set if the connector can pair the two.
};

std::optional<OrderedRuns> otherOrderOf(const Result& prefill, const TransferReport& report) {
    const Result& decode = report.decode;
    if (report.runs.order.empty() || !canReplan(prefill) || !canReplan(decode))
        return std::nullopt;
    const std::string order = report.runs.order == "HND" ? "NHD" : "HND";
    const Result from = inspect(withStrideOrder(prefill.scenario, order));
    const Result to = inspect(withStrideOrder(decode.scenario, order));
    if (from.map.views().empty() || to.map.views().empty() || (from.refusal && !prefill.refusal) ||
        (to.refusal && !decode.refusal))
        return std::nullopt;
    OrderedRuns runs = ServerPair(from, to, report.tokens).runsOf(to.plan.rank % to.plan.tensorParallel);
    const bool isUsable = runs.order == order && !runs.lanes.empty() && liesInMaps(runs, prefill, decode);
    return isUsable ? std::optional(std::move(runs)) : std::nullopt;
}

void noteOnPair(TransferReport& report, const Result& prefill, const ServerPair& pair) {
    std::vector<Note>& notes = report.notes = pair.setup().notes;
    if (pair.splitsTokensOtherwise()) {
        notes.push_back({NoteKind::Unmodelled, "The two sides deal a request's tokens to their ranks differently. That "
                                               "transfer is not modelled."});
    } else if (report.runs.lanes.empty() && pair.problems().empty()) {
        notes.push_back({NoteKind::Unmodelled, "The two sides' views differ in a way that cannot be cut into runs."});
    }
    if (prefill.plan.pipelineParallel > 1 || report.decode.plan.pipelineParallel > 1) {
        notes.push_back(
            {NoteKind::Unmodelled,
             "Pipeline stages are paired by their layers; whether the connector takes them is not checked."});
    }
    if (report.connectorIsAssumed && !report.connector.empty()) {
        notes.push_back({NoteKind::Remark,
                         fmt::format("The flags name no connector for prefill and decode, so {} is assumed. Naming it "
                                     "with {} can change the layout and the groups.",
                                     report.connector, flagNamesOf(prefill.scenario).connector)});
    }
    const auto isResized = [](const RunLane& lane) { return lane.from.stepsPerBlock != lane.to.stepsPerBlock; };
    if (report.runs.isSupported && std::ranges::any_of(report.runs.lanes, isResized))
        notes.push_back(
            {NoteKind::Remark, "The two sides' blocks differ in size, so a descriptor covers the smaller."});
    for (const std::string& text : caveatsIn(report.decode.plan.notes)) {
        if (std::ranges::count(prefill.plan.notes, text, &Note::text) == 0)
            notes.push_back({NoteKind::Unmodelled, "On the decode side: " + text});
    }
}

void fillReport(TransferReport& report, const Result& prefill) {
    const Result& decode = report.decode;
    const ServerPair pair(prefill, decode, report.tokens);
    report.connector = pair.connector().name;
    report.connectorIsAssumed = !pair.setup().namesConnector;
    RegisteredCache registration = registrationOf(pair.decode(), pair.connector());
    report.regions = registration.regions;
    report.registered = std::move(registration.ranges);
    report.runs = pair.runsOf(decode.plan.rank % decode.plan.tensorParallel);
    for (Count rank = 0; rank < decode.plan.tensorParallel; ++rank)
        std::ranges::move(pair.readsOf(rank).shares, std::back_inserter(report.shares));
    report.otherOrder = otherOrderOf(prefill, report);
    noteOnPair(report, prefill, pair);
    // Another connector might do what the assumed one cannot, so its limits are no fault of these servers.
    for (const Incompatibility& problem : pair.problems()) {
        if (problem.isLimit && report.connectorIsAssumed)
            report.notes.push_back({NoteKind::Unmodelled, problem.message + " " + problem.advice});
        else
            report.incompatibilities.push_back(problem);
    }
}

void addTransferFindings(Result& prefill, const TransferReport& report) {
    std::vector<Finding>& findings = prefill.review.findings;
    const std::vector<Finding> own = findings;
    for (const Incompatibility& found : report.incompatibilities)
        findings.push_back(pdIncompatible(found, report.connector));
    for (Finding& fault : decodeFaults(report.decode.review)) {
        if (std::ranges::count(own, fault.message, &Finding::message) == 0)
            findings.push_back(std::move(fault));
    }
    // Between servers that cannot be paired in any order, the runs of each say little.
    const bool mayPair = std::ranges::all_of(report.incompatibilities,
                                             [](const Incompatibility& each) { return each.field == "layout"; });
    if (std::optional<Finding> finding =
            report.otherOrder && mayPair
                ? fragmentedTransfer(report.runs, *report.otherOrder, flagNamesOf(prefill.scenario))
                : std::nullopt) {
        const Place place = *finding->focus;
        const std::vector<MappedBuffer>& buffers = prefill.map.buffers();
        if (prefill.plan.pipelineParallel > 1 || place.bytes.end > buffers.at(place.buffer.index).size)
            finding->focus.reset();
        findings.push_back(std::move(*finding));
    }
    if (!report.otherOrder && !report.runs.order.empty() && !canReplan(prefill))
        prefill.review.skipped.push_back(
            {"fragmented-transfer", "no other stride order can be planned without a model"});
    std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
}

} // namespace

ObservedScenario decodeSideOf(ObservedScenario prefill) {
    ObservedScenario decode = std::move(prefill);
    Scenario& scenario = decode.scenario;
    const std::optional<Count> ranks = std::exchange(scenario.decodeTp, std::nullopt);
    scenario.accessor = scenario.registered = std::nullopt;
    scenario.fence.reset();
    if (!ranks)
        return decode;
    if (decode.observation.recording && !namesModel(scenario))
        throw InputError(fmt::format("--decode-tp: {}", whyNoReplan));
    decode.observation.recording.reset();
    scenario.rank = 0;
    scenario.flags.insert(scenario.flags.end(),
                          {std::string(flagNamesOf(scenario).tensorParallel), std::to_string(*ranks)});
    return decode;
}

Scenario withStrideOrder(Scenario scenario, const std::string& order) {
    scenario.environment.insert_or_assign(std::string(flagNamesOf(scenario).strideOrder), order);
    return scenario;
}

bool liesInMaps(const OrderedRuns& runs, const Result& prefill, const Result& decode) {
    const auto liesIn = [](const RunEnd& end, const MemoryMap& map) {
        return end.buffer.index < map.buffers().size() && end.group.index < map.pool().groups.size();
    };
    const Count ranks = prefill.plan.tensorParallel;
    return std::ranges::all_of(runs.lanes, [&](const RunLane& lane) {
        const bool isShown = lane.prefillRank / ranks == prefill.plan.rank / ranks;
        return lane.prefillRank / ranks < prefill.plan.pipelineParallel && lane.runCount() > 0 &&
               !lane.length.isZero() && lane.from.stepsPerBlock > lane.from.skippedSteps &&
               lane.to.stepsPerBlock > lane.to.skippedSteps && liesIn(lane.to, decode.map) &&
               (!isShown || liesIn(lane.from, prefill.map));
    });
}

Result withTransfer(Result prefill, Result decode) {
    dropTransferFindings(prefill.review);
    dropTransferFindings(decode.review);
    prefill.transfer = decode.transfer = nullptr;
    decode.scenario.fence.reset();
    const auto lengthOf = [](const Result& side) { return std::max<Count>(side.map.pool().requestLength, 1); };
    const auto isKnown = [](const Result& side) { return side.map.pool().known.use() && !side.map.views().empty(); };
    TransferReport report{.tokens = lengthOf(prefill), .decode = std::move(decode)};
    if (isKnown(prefill) && isKnown(report.decode)) {
        report.tokens = std::min(report.tokens, lengthOf(report.decode));
        fillReport(report, prefill);
    } else {
        const std::string reason =
            fmt::format("the {} side has no views and groups to pair", isKnown(prefill) ? "decode" : "prefill");
        for (const char* rule : {"pd-incompatible", "fragmented-transfer"})
            prefill.review.skipped.push_back({rule, reason});
    }
    addTransferFindings(prefill, report);
    reviewFence(prefill.review, prefill.map, prefill.scenario.fence);
    prefill.transfer = std::make_shared<const TransferReport>(std::move(report));
    addVerdictFindings(prefill);
    return prefill;
}

Result withAskedTransfer(Result result) {
    if (!result.scenario.decodeTp || result.transfer || result.replay || !canReplan(result) ||
        !familyOf(result.scenario.engine).models(Extra::Transfers))
        return result;
    const ObservedScenario decode = decodeSideOf(basisOf(result));
    return withTransfer(std::move(result), inspect(decode.scenario, decode.observation));
}

Result planTransfer(const ObservedScenario& prefill, const std::optional<ObservedScenario>& decode) {
    Result source = inspect(prefill.scenario, prefill.observation);
    const ObservedScenario reader = decode ? *decode : decodeSideOf(basisOf(source));
    Result target = inspect(reader.scenario, reader.observation);
    return withTransfer(std::move(source), std::move(target));
}

} // namespace kvatlas
