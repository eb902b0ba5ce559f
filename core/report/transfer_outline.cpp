#include "report/transfer_outline.h"

#include "base/text.h"
#include "figure/finding/case_figure.h"
#include "figure/inspector/descriptor_facts.h"
#include "figure/transfer/move_timeline.h"
#include "figure/transfer/move_wording.h"
#include "figure/transfer/transfer_figure.h"
#include "figure/transfer/transfer_shares.h"
#include "pipeline/transfer/transfer_wording.h"

namespace kvatlas {
namespace {

/// Which decode rank reads what from which prefill rank.
TextTable sharesTable(const Result& result) {
    TextTable table{{{"Decode rank", 14, Align::Right},
                     {"Prefill rank", 15, Align::Right},
                     {"Takes", 39},
                     {"Descriptors", 16, Align::Right},
                     {"Size", 16, Align::Right}}};
    for (const RankShare& share : result.transfer->shares) {
        table.rows.push_back({std::to_string(share.decodeRank), std::to_string(share.prefillRank), shareText(share),
                              grouped(share.runs), toText(share.bytes)});
    }
    return table;
}

} // namespace

void addTransfer(Outline& outline, const Result& result) {
    // The report's first page has the picture of its leading fault, or else the transfer itself.
    const Finding* fault = leadingFault(result);
    const std::string drawn = fault != nullptr ? fault->rule : "";
    const Part::Rank first = fault == nullptr && result.transfer ? Part::Rank::Lead : Part::Rank::Main;
    const auto addPicture = [&](Scene (*figure)(const Result&, double), Part::Rank rank = Part::Rank::Main) {
        outline.parts.push_back({"", Picture{[&result, figure](double width) { return figure(result, width); }}, rank});
    };
    if (result.transfer)
        addFacts(outline, "Transfer", transferFacts(result), first);
    if (drawn != "stale-blocks" && saveOrderOf(result))
        addPicture(savesFigure);
    if (!result.transfer)
        return;
    if (drawn != "fragmented-transfer" && !result.transfer->runs.lanes.empty())
        addPicture(runsFigure, first);
    if (!result.transfer->shares.empty()) {
        addPicture(sharesFigure, first);
        outline.parts.push_back({"Who reads from whom", sharesTable(result), Part::Rank::Main,
                                 result.transfer->decode.plan.tensorParallel <= mostDrawnRanks});
    }
    if (const std::optional<MeasuredMoves>& moves = result.transfer->measured) {
        addFacts(outline, "Moved on real memory", moveFacts(*result.transfer), Part::Rank::Main);
        // The host's own speed says nothing of a server's, so its chart must be asked for.
        outline.parts.push_back({"", Picture{[&moves](double width) { return speedFigure(*moves, width).scene; }},
                                 Part::Rank::Main, false, ReportSection::Transfer, moves->device.id == "host"});
    }
    Bullets remarks;
    for (const Note& note : result.transfer->notes) {
        if (note.kind == NoteKind::Remark)
            remarks.items.push_back(note.text);
    }
    if (!remarks.items.empty())
        outline.parts.push_back(
            {"Notes on the transfer", std::move(remarks), Part::Rank::Detail, false, ReportSection::Notes});
}

} // namespace kvatlas
