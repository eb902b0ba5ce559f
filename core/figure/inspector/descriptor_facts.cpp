#include "figure/inspector/descriptor_facts.h"

#include "base/text.h"
#include "map/wording.h"
#include "pipeline/transfer/transfer_wording.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

Fact registrationFact(const TransferReport& report) {
    const Pool& pool = report.decode.map.pool();
    Bytes size;
    for (const RegisteredRange& range : report.registered)
        size += range.bytes.size();
    Fact fact{"Registered", counted(report.registered.size(), "range"),
              fmt::format("{}{} in all", sizeMark(pool), toText(size))};
    if (pool.limits.maxRegions)
        fact.note += fmt::format("; the limit is {} ranges", grouped(*pool.limits.maxRegions));
    if (pool.limits.transferAlignment)
        fact.note += fmt::format("; each must start on a multiple of {}", toText(*pool.limits.transferAlignment));
    return fact;
}

std::string runsNote(const OrderedRuns& runs) {
    return runs.isSupported ? "before neighbouring ids are merged" : "what it would take; the connector cannot do this";
}

} // namespace

std::vector<Fact> transferFacts(const Result& result) {
    if (!result.transfer)
        return {};
    const TransferReport& report = *result.transfer;
    const PlanReport& decode = report.decode.plan;
    std::vector<Fact> facts;
    if (!report.connector.empty())
        facts.push_back({"Connector", report.connector, report.connectorIsAssumed ? "assumed" : "of " + decode.engine});
    if (result.map.pool().known.model)
        facts.push_back({"Tensor parallelism",
                         fmt::format("{} to {}", result.plan.tensorParallel, decode.tensorParallel),
                         fmt::format("prefill to decode; the rest is for decode rank {}", decode.rank)});
    if (report.regions > 0) {
        facts.push_back({"Regions", grouped(report.regions), "each has a descriptor for every block"});
        facts.push_back(registrationFact(report));
    }
    const RunTotals totals = totalsOf(report.runs.lanes);
    if (totals.runs == 0)
        return facts;
    facts.push_back({"Bytes for one request", toText(totals.bytes),
                     fmt::format("{}, for {}", toExactText(totals.bytes), counted(report.tokens, "token"))});
    const std::string inOrder = report.runs.order.empty() ? "" : " in " + report.runs.order;
    facts.push_back({"Descriptors" + inOrder, grouped(totals.runs), runsNote(report.runs)});
    for (const auto& [length, count] : totals.runsByLength) {
        facts.push_back({"Run length", toText(length),
                         totals.runsByLength.size() == 1 ? "" : fmt::format("{} of them", grouped(count))});
    }
    facts.push_back({"Run alignment", toText(totals.alignment), "of every offset in its buffer, and every length"});
    if (const std::optional<OrderedRuns>& other = report.otherOrder) {
        const RunTotals then = totalsOf(other->lanes);
        facts.push_back({"Descriptors in " + other->order, grouped(then.runs),
                         fmt::format("of {} on average{}", toText(then.meanLength()),
                                     other->isSupported ? "" : "; the connector cannot do this")});
    }
    return facts;
}

} // namespace kvatlas
