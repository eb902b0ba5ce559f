#include "document/json_writer.h"

#include "analysis/capacity.h"
#include "analysis/pools.h"
#include "base/text.h"
#include "document/document.h"
#include "document/replay_document.h"
#include "document/transfer_document.h"
#include "pipeline/replay/replay_wording.h"
#include "pipeline/transfer/transfer_wording.h"
#include "pipeline/verdict/causes.h"
#include "pipeline/verdict/outlook.h"
#include "pipeline/verdict/verdict.h"
#include "source/arguments.h"
#include "source/open/saved_file.h"

namespace kvatlas {
namespace {

using json::Output;
using json::Writer;

/// Its totals, for those who read a result. The scenario keeps all of it.
Output totalsOf(const ServerState& server) {
    Writer out;
    out("address", server.address);
    out("read_at", server.readAt);
    out("version", server.version);
    out("unit", server.unit);
    fields(out, server.total);
    out.members.erase("name");
    out.members["assumed_flags"] = Output::array();
    for (const UntoldFlag& flag : server.untold)
        out.members["assumed_flags"].push_back(flag.name);
    return std::move(out.members);
}

std::vector<SavedGroup> savedGroups(const Pool& pool) {
    std::vector<SavedGroup> saved;
    saved.reserve(pool.groups.size());
    for (const Group& group : pool.groups)
        saved.push_back(
            {group, group.space == mainSpace ? std::nullopt : std::optional(pool.blocksIn(group.space)), group.space});
    return saved;
}

Output fromCapacity(const Result& result) {
    const Pool& pool = result.map.pool();
    const std::optional<Capacity> capacity = capacityOf(pool, pool.requestLength);
    if (!capacity)
        return {};
    Writer out;
    out("request_len", capacity->length);
    out("requests", capacity->requests);
    out("at_prefill_peak", capacity->atPeak);
    out("while_decoding", capacity->decoding);
    out("tokens_held", capacity->tokens);
    const std::optional<Count>& logged = result.plan.kvCacheTokens;
    out("logged_tokens_are_capacity", logged ? std::optional(holdsAtAnyLength(pool, *logged)) : std::nullopt);
    for (const Group& group : pool.groups) {
        const GroupCost cost = costOf(pool, group, pool.requestLength);
        Writer each;
        each("fixed_bytes", cost.fixed);
        each("bytes_per_token", cost.bytesPerToken);
        each("grows_until", cost.growsUntil);
        each("peak_blocks", cost.peakBlocks);
        each("decoding_blocks", cost.decodingBlocks);
        each("kept_blocks", cost.keptBlocks);
        each("slots_used", cost.fill);
        out.members["groups"].push_back(std::move(each.members));
    }
    for (const PoolUse& use : poolUses(pool, pool.requestLength)) {
        Writer each;
        each("name", pool.labels.at(use.space.index).name);
        each("bytes", use.size());
        each("requests", use.requests);
        each("is_limit", use.isLimit);
        each("held_bytes", use.held());
        each("stranded_bytes", use.stranded());
        out.members["pools"].push_back(std::move(each.members));
    }
    return std::move(out.members);
}

} // namespace

Output json::fromVerdict(const Verdict& verdict) {
    Writer out;
    out("headline", verdict.headline);
    out("details", verdict.details);
    out("caveats", verdict.caveats);
    out("assumptions", verdict.assumptions);
    return std::move(out.members);
}

Output json::fromSummary(const Result& result) {
    const Pool& pool = result.map.pool();
    const bool hasLayout = pool.known.plan ? !pool.refusal || !pool.groups.empty() : pool.numBlocks > 0;
    const auto ifKnown = [](bool isKnown, auto value) { return isKnown ? std::optional(value) : std::nullopt; };
    Writer out;
    out("starts", ifKnown(pool.known.start, !result.refusal));
    out("outlook", ifKnown(pool.known.start, outlookOf(result)));
    out("refusal", result.refusal ? std::optional(result.refusal->name) : std::nullopt);
    out("num_blocks", hasLayout ? std::optional(pool.numBlocks) : std::nullopt);
    out("requests_that_fit", requestsThatFit(pool));
    out("max_running_requests", pool.requestSlots);
    out("budget_bytes", pool.budget);
    out("budget_is_estimate", pool.budgetIsEstimate);
    out("sizes_are_assumed", pool.sizesAreAssumed);
    out("planned_bytes", ifKnown(pool.known.sharing, pool.plannedBytes()));
    out("allocated_bytes", ifKnown(pool.known.tensors, result.map.allocatedBytes()));
    out("peak_bytes", ifKnown(result.map.provenance() != Provenance::Captured, result.map.peakBytes()));
    summaryFields(out, result.plan);
    return std::move(out.members);
}

Output json::fromResult(const Result& result) {
    Writer out(64);
    out("format", savedFormatName);
    out("version", savedFormatVersion);
    out("program_version", std::string_view(KVATLAS_VERSION));
    out("command", result.transfer ? joined(transferCommands(result), " && ")
                   : result.replay ? replayCommand(result)
                                   : commandLine(result));
    out("provenance", result.map.provenance());
    out.members["verdict"] = fromVerdict(verdictOf(result));
    out.members["summary"] = fromSummary(result);
    out("refusal", result.refusal);
    out.members["capacity"] = fromCapacity(result);
    if (result.observation.server)
        out.members["server"] = totalsOf(*result.observation.server);
    out("known", result.map.pool().known);
    out.members["ledger"] = Output::object();
    for (const Category category : allCategories) {
        if (const std::optional<Bytes> size = knownBytes(result.ledger, result.map.pool().known, category))
            out.members["ledger"][std::string(nameOf(category))] = size->count();
    }
    out("groups", savedGroups(result.map.pool()));
    out("buffers", result.map.buffers());
    for (std::size_t index = 0; index < result.map.buffers().size(); ++index)
        out.members["buffers"][index]["id"] = index;
    out("views", result.map.views());
    if (!result.map.pool().known.placement) {
        for (Output& view : out.members["views"])
            view["planned_strides"] = std::exchange(view["strides"], nullptr);
    }
    out("consumers", result.map.consumers());
    out("pool", result.map.pool());
    resultFields(out, result);
    for (std::size_t index = 0; index < result.review.findings.size(); ++index) {
        if (const std::optional<std::size_t> cause = causeOf(result, index))
            out.members["findings"][index]["caused_by"] = result.review.findings[*cause].rule;
    }
    out("scenario", basisOf(result));
    if (result.transfer)
        out.members["transfer"] = fromTransfer(*result.transfer);
    if (result.replay)
        out.members["replay"] = fromReplay(*result.replay);
    return std::move(out.members);
}

std::string json::toLines(const Output& value, int indent) {
    const std::string text = value.dump(indent, ' ', false, Output::error_handler_t::replace) + '\n';
    // A long list of numbers takes one line. No string holds a line break, so only a list can match.
    constexpr std::ptrdiff_t longList = 128;
    std::string flat;
    std::size_t copied = 0;
    for (std::size_t open = text.find("[\n"); open != std::string::npos; open = text.find("[\n", open + 1)) {
        const std::size_t end = text.find_first_not_of("0123456789, \n", open + 1);
        const std::string_view list = std::string_view(text).substr(open, end - open);
        if (text[end] != ']' || std::ranges::count(list, ',') < longList)
            continue;
        flat.append(text, copied, open - copied);
        std::ranges::copy_if(list, std::back_inserter(flat), [](char letter) { return letter > ' '; });
        copied = end;
    }
    return flat.append(text, copied);
}

std::string saveResult(const Result& result) {
    return json::toLines(json::fromResult(result), 1);
}

} // namespace kvatlas
