#include "document/document.h"
#include "document/json_writer.h"
#include "pipeline/compare/lineup.h"
#include "pipeline/transfer/transfer_report.h"

namespace kvatlas {
namespace {

using json::Output;
using json::Writer;

Output causesOf(const Waterfall& waterfall) {
    Output causes = Output::object();
    for (const Cause& cause : waterfall.causes)
        causes[cause.name] = cause.change;
    return {{"before", waterfall.before.count()}, {"after", waterfall.after.count()}, {"causes", std::move(causes)}};
}

Output causesOf(const RequestWaterfall& waterfall) {
    Output causes = Output::object();
    for (const RequestCause& cause : waterfall.causes)
        causes[cause.name] = cause.change;
    return {{"before", waterfall.before}, {"after", waterfall.after}, {"causes", std::move(causes)}};
}

Output counterpartsOf(const SettingsAcross& across) {
    Output carried = Output::array();
    for (const CarriedSetting& setting : across.carried)
        carried.push_back({{"before", setting.before}, {"after", setting.after}});
    return {{"carried", std::move(carried)}, {"only_before", across.onlyBefore}, {"only_after", across.onlyAfter}};
}

Output changesOf(const Comparison& comparison) {
    Output inputs = Output::array();
    for (const InputChange& input : comparison.inputs)
        inputs.push_back(
            {{"name", input.name}, {"before", Writer::from(input.before)}, {"after", Writer::from(input.after)}});
    Output findings = Output::array();
    for (const FindingChange& change : comparison.findings) {
        findings.push_back({{"rule", change.rule},
                            {"trend", nameOf(change.trend)},
                            {"severity", nameOf(comparison.findingOf(change).severity)}});
    }
    Output tensors = Output::array();
    const auto viewOf = [](const std::optional<TensorChange::Side>& side) {
        return side ? Writer::from(side->view) : Output();
    };
    for (const TensorChange& change : comparison.tensors) {
        tensors.push_back({{"layers", change.layers},
                           {"role", nameOf(change.role)},
                           {"before", viewOf(change.before)},
                           {"after", viewOf(change.after)}});
    }
    return {
        {"inputs", std::move(inputs)},
        {"counterparts", comparison.across ? counterpartsOf(*comparison.across) : Output()},
        {"requests", comparison.requests ? causesOf(*comparison.requests) : Output()},
        {"rules", Writer::from(comparison.rules)},
        {"allocated_bytes", comparison.sizeBasis() == SizeBasis::Allocated ? causesOf(comparison.allocated) : Output()},
        {"planned_bytes", comparison.sizeBasis() == SizeBasis::Planned ? causesOf(comparison.allocated) : Output()},
        {"needed_bytes", comparison.needed ? causesOf(*comparison.needed) : Output()},
        {"findings", std::move(findings)},
        {"tensors", std::move(tensors)},
        {"equal_tensors", comparison.knowsTensors() ? Output(comparison.equalTensors) : Output()}};
}

Output bothOf(const auto& before, const auto& after) {
    return {{"before", Writer::from(before)}, {"after", Writer::from(after)}};
}

Output fromRuns(const ComparedRuns& runs) {
    const auto sideOf = [](const ComparedRuns::Side& side) {
        const TransferReport& transfer = *side.result->transfer;
        return Output{{"order", transfer.runs.order},
                      {"runs", side.runs},
                      {"mean_run_bytes", side.meanLength.count()},
                      {"connector", transfer.connector},
                      {"descriptors", side.isSupported && !transfer.connector.empty() ? Output(side.runs) : Output()},
                      {"decode_tp", transfer.decode.plan.tensorParallel}};
    };
    return {
        {"before", sideOf(runs.before)}, {"after", sideOf(runs.after)}, {"decode_is_assumed", runs.isDecodeAssumed}};
}

/// The two that are compared are in the file already.
Output fromLineup(const Comparison& comparison) {
    const std::vector<LineupRow> rows = lineupRows(comparison.lineup);
    Output layouts = Output::array();
    for (const LineupRow& row : rows) {
        const bool isSide = row.result == comparison.before || row.result == comparison.after;
        Writer out;
        out("name", row.name);
        out("given_name", comparison.lineup.at(layouts.size()).name);
        out("requests", row.requests);
        out("best", row.isBest);
        out("severity", row.severity);
        out("fault", row.fault);
        out.members["summary"] = json::fromSummary(*row.result);
        out.members["side"] = isSide ? Output(row.result == comparison.before ? "before" : "after") : Output();
        out.members["result"] = isSide ? Output() : json::fromResult(*row.result);
        layouts.push_back(std::move(out.members));
    }
    return {{"verdict", json::fromVerdict(lineupVerdict(rows))}, {"layouts", std::move(layouts)}};
}

} // namespace

std::string saveComparison(const Comparison& comparison) {
    Output changes = changesOf(comparison);
    changes["runs"] = comparison.runs ? fromRuns(*comparison.runs) : Output();
    Writer out;
    out("format", comparisonFormatName);
    out("version", savedFormatVersion);
    out.members["verdict"] = json::fromVerdict(verdictOf(comparison));
    out.members["names"] = bothOf(comparison.names.before, comparison.names.after);
    out.members["given_names"] = bothOf(comparison.givenNames.before, comparison.givenNames.after);
    out.members["changes"] = std::move(changes);
    if (!comparison.lineup.empty())
        out.members["table"] = fromLineup(comparison);
    out.members["before"] = json::fromResult(*comparison.before);
    out.members["after"] = json::fromResult(*comparison.after);
    return json::toLines(out.members, 1);
}

SavedLayouts savedLayoutsIn(const SavedResult& side) try {
    const SavedResult whole{side.file, JsonValue(*side.file.values)};
    const std::vector<JsonValue> rows = whole.values["table"]["layouts"].items();
    if (rows.empty()) {
        const JsonValue names = whole.values["given_names"];
        return {{{names["before"].text(), whole.part("before")}, {names["after"].text(), whole.part("after")}}, 1};
    }
    SavedLayouts saved;
    for (const JsonValue& row : rows) {
        const std::string key = row["side"].text();
        if (key == "after")
            saved.picked = saved.layouts.size();
        saved.layouts.emplace_back(row["given_name"].text(),
                                   key.empty() ? SavedResult{side.file, row["result"]} : whole.part(key));
    }
    whole.values["table"]["layouts"].expect(
        saved.picked > 0 && rows.front()["side"].text() == "before" && rows.size() <= mostLayouts,
        "at most 64 layouts, the side \"before\" first and \"after\" among the rest");
    return saved;
} catch (const InputError& error) {
    throw inSavedFile(side.file, error);
}

std::vector<NamedLayout> readSavedLayouts(const SavedLayouts& saved) {
    std::vector<NamedLayout> layouts;
    for (const auto& [name, result] : saved.layouts)
        layouts.push_back({name, std::make_shared<const Result>(readSavedResult(result))});
    return layouts;
}

} // namespace kvatlas
