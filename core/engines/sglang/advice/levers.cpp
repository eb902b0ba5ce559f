#include "engines/sglang/advice/levers.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/sglang/advice/arena_levers.h"
#include "engines/sglang/advice/memory_levers.h"
#include "engines/sglang/advice/pool_levers.h"
#include "engines/sglang/args/argparse/serve_line.h"
#include "engines/sglang/configs/architectures.h"
#include "engines/sglang/mem_cache/allocation_sizing.h"
#include "engines/sglang/mem_cache/tables.h"
#include "plan/common_moves.h"

#include <bit>
#include <fmt/format.h>
#include <set>

namespace kvatlas::sglang {
namespace {

Launch withSplit(Launch launch, ParallelSplit split) {
    ParallelArgs& parallel = launch.args.parallel;
    if (split.pipeline != parallel.ppSize)
        parallel.layerPartition.clear();
    parallel.tpSize = split.tensor;
    parallel.ppSize = split.pipeline;
    parallel.dpSize = split.data;
    parallel.attnDpSize = split.attentionData;
    return launch;
}

Lever otherReleases(const Version& present, bool takesOlder) {
    Lever lever;
    for (const Version& other : listedVersions()) {
        const bool isNewer = std::ranges::includes(other.changes, present.changes);
        if (other.changes != present.changes && (isNewer || takesOlder))
            lever.push_back(moves::useRelease(other.name, isNewer));
    }
    return lever;
}

Move captureNoGraphs() {
    return moves::captureNoGraphs({{"--disable-decode-cuda-graph", ""}, {"--disable-prefill-cuda-graph", ""}});
}

void append(std::vector<Lever>& levers, std::vector<Lever> more) {
    std::ranges::move(more, std::back_inserter(levers));
}

} // namespace

SglangLevers::SglangLevers(const Scenario& scenario, const Version& version)
    : m_scenario(scenario), m_context(resolveArgs(readLaunch(scenario, version))) {}

const ModelSpec& SglangLevers::model() const {
    static const ModelSpec none{.notLoaded = ""};
    return m_context.model.notLoaded ? none : *m_context.model.spec;
}

bool SglangLevers::isRisky(const Planned& planned) const {
    // With less than nothing it is not sure to start, and the search goes on from there.
    const double free = planned.plan.device.free.value_or(Guess::exactly(-1)).least;
    return planned.allocates && free >= 0 && free < (leastSpare / 2).toDouble();
}

Move SglangLevers::unfixBudget() const {
    return leaveBudgetToFraction();
}

Move SglangLevers::limitContext(Count length, Count present) const {
    return moves::limitContext("--context-length", length, present);
}

Move SglangLevers::limitSequences(Count requests) const {
    const Count total = requests * m_context.args.parallel.attnDpSize;
    return {fmt::format("run up to {} at a time", counted(total, "request")),
            fmt::format("No more than {} run, however short they are.", grouped(total)), 2,
            runRequests(m_context, requests).settings};
}

std::optional<Move> SglangLevers::quantizeCache() const {
    using enum KvDtype;
    if (m_context.kvDtype != BFloat16 && m_context.kvDtype != Float16 && m_context.kvDtype != Float32)
        return std::nullopt;
    // Cards before Ada have no e4m3.
    return moves::cacheInFp8({"--kv-cache-dtype", m_context.card.capability >= 89 ? "fp8_e4m3" : "fp8_e5m2"});
}

std::optional<ParallelSplit> SglangLevers::spread(ParallelSplit split, Count parts) const {
    // handle_data_parallelism in arg_groups/parallel_hook.py takes replicas or attention DP, and not both.
    if (split.data > 1 || !takesAttentionDp(m_context.model.architecture))
        return std::nullopt;
    split.attentionData *= parts;
    return split;
}

std::vector<Setting> SglangLevers::settingsFor(ParallelSplit split) const {
    const ParallelArgs& present = m_context.args.parallel;
    std::vector<Setting> settings;
    const auto set = [&](const char* name, Count size, Count presentSize) {
        if (size != presentSize)
            settings.push_back({name, size > 1 ? std::optional(std::to_string(size)) : std::nullopt});
    };
    set("--tp-size", split.tensor, present.tpSize);
    set("--pp-size", split.pipeline, present.ppSize);
    if (split.data != present.dpSize || split.attentionData != present.attnDpSize) {
        // The older spelling gives attention DP by --dp-size, so both sizes are written anew.
        if (present.attnDpSize > 1)
            settings.push_back({"--enable-dp-attention", std::nullopt});
        set("--dp-size", split.data, 0);
        set("--attn-dp-size", split.attentionData, 0);
    }
    if (split.attentionData == 1 && present.enableDpLmHead)
        settings.push_back({"--enable-dp-lm-head", std::nullopt});
    if (present.epSize > 1 && (present.epSize == present.tpSize || split.tensor % present.epSize != 0))
        set("--ep-size", split.tensor, present.epSize);
    if (split.pipeline != present.ppSize && !present.layerPartition.empty())
        settings.push_back({"SGLANG_PP_LAYER_PARTITION", std::nullopt});
    return settings;
}

Move SglangLevers::admit(Count requests, Count length, ParallelSplit split, const Planned& present) const {
    const RuntimeContext context = resolveArgs(withSplit(m_context, split));
    Move move = sizePoolsFor(context, present.pool, requests, length);
    const auto add = [&](const Move& other) {
        std::ranges::copy(other.settings, std::back_inserter(move.settings));
        move.price += (move.price.empty() ? "" : " ") + other.price;
    };
    // The request table has a row of a whole context for each request that may run.
    const Count contextLen = context.model.contextLen;
    const bool isTableLarge = int32Size * contextLen * leastEstimatedRequests > GiB * 2;
    if (length != contextLen && (isTableLarge || (length > contextLen && length <= context.model.derivedContextLen)))
        add(limitContext(length, contextLen));
    if (context.maxRunningRequests || requests > leastEstimatedRequests || isTableLarge)
        add({.price = "No more than these run at a time.", .settings = runRequests(context, requests).settings});
    if (context.args.maxTotalTokens && !context.model.fullLayers.empty())
        move.settings.push_back({"--max-total-tokens", std::nullopt});
    return move;
}

std::vector<Lever> SglangLevers::forMemory(const Planned& from) const {
    std::vector<Lever> levers = poolLevers(m_context, from);
    levers.push_back(largerFractions(m_context, from));
    if (m_context.args.maxTotalTokens)
        levers.push_back({moves::leaveOut("--max-total-tokens", false)});
    if (const std::optional<Move> move = quantizeCache())
        levers.push_back({*move});
    levers.push_back(arenaShares(m_context, from.pool));
    append(levers, layerLevers(m_context));
    append(levers, budgetLevers(m_context));
    levers.push_back(otherReleases(m_context.version, false));
    return levers;
}

Lever SglangLevers::fewerRequests(const PlanReport& from) const {
    Lever lever;
    for (const Count requests : {1024U, 256U, 64U, 16U}) {
        if (requests < from.maxSequences)
            lever.push_back(limitSequences(requests));
    }
    return lever;
}

Lever SglangLevers::shorterContexts(const Planned& from) const {
    const Count present = from.plan.maxModelLen.value_or(1);
    const Count least = std::max<Count>(m_scenario.requestLength.value_or(0), 4096);
    Lever lever;
    for (Count length = std::bit_floor(std::min(present - 1, from.plan.maxModelLenThatFits.value_or(present)));
         length >= least; length /= 2)
        lever.push_back(limitContext(length, present));
    return lever;
}

std::vector<Lever> SglangLevers::lastResorts(const Planned& from, std::optional<Bytes> /*sureBudget*/) const {
    const std::optional<Guess>& free = from.plan.device.free;
    if (free && free->least < 0 && !from.pool.refusal && from.allocates) {
        return {
            shorterContexts(from), fewerRequests(from.plan), smallerFractions(m_context, from), {captureNoGraphs()}};
    }
    std::vector<Lever> levers = {lastFractions(m_context, from), {captureNoGraphs()}};
    // A refusal can leave no pool to work the balance out from.
    if (from.pool.refusal)
        append(levers, poolRepairs(m_context));
    return levers;
}

std::vector<Lever> SglangLevers::forHeadroom(const PlanReport& present) const {
    return {{setFraction(present.device.utilization - 0.05, "The pools are smaller.")},
            fewerRequests(present),
            {captureNoGraphs()}};
}

std::vector<Move> SglangLevers::omissions() const {
    std::set<std::string> names;
    for (const ServeFlag& flag : parseServeLine(m_scenario.flags).flags) {
        if (!scan::isAmong(flag.name, {"--tp-size", "--pp-size", "--dp-size", moves::budgetFlag}))
            names.insert(flag.name);
    }
    for (const auto& [name, value] : m_scenario.environment)
        names.insert(name);
    for (const std::string& name : m_context.args.skippedFlags)
        names.erase(name);
    std::vector<Move> omitted;
    for (const std::string& name : names) {
        const bool isFeature =
            scan::isAmong(name, {"--speculative-algorithm", "--disaggregation-mode", "--attn-dp-size",
                                 "--enable-dp-attention", "--json-model-override-args"});
        omitted.push_back(moves::leaveOut(name, isFeature));
        // Left alone, that would multiply the cards.
        if (name == "--enable-dp-attention")
            omitted.back().settings.push_back({"--dp-size", std::nullopt});
    }
    return omitted;
}

std::vector<Lever> SglangLevers::newSpellings() const {
    const ParallelArgs& parallel = m_context.args.parallel;
    std::vector<Lever> levers;
    for (const ServeFlag& flag : parseServeLine(m_scenario.flags).flags) {
        std::vector<Setting> settings;
        if (flag.name == "--enable-dp-attention")
            settings = {{"--dp-size", std::nullopt},
                        {"--attn-dp-size", std::to_string(parallel.dpSize * parallel.attnDpSize)}};
        else if (flag.name == "--disable-cuda-graph")
            settings = captureNoGraphs().settings;
        else
            continue;
        settings.push_back({flag.name, std::nullopt});
        levers.push_back({{fmt::format("write {} as this release does", flag.name),
                           "It costs nothing: the meaning is the same.", 0.5, std::move(settings)}});
    }
    return levers;
}

std::vector<Lever> SglangLevers::forRepair() const {
    std::vector<Lever> levers = newSpellings();
    append(levers, poolRepairs(m_context));
    levers.push_back(otherReleases(m_context.version, true));
    for (Move& move : omissions())
        levers.push_back({std::move(move)});
    return levers;
}

} // namespace kvatlas::sglang
