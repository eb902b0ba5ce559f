#include "figure/transfer/move_wording.h"

#include "base/text.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

std::string threeFigures(double value) {
    return fmt::format("{:.{}f}", value, value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2);
}

/// "47.1 GB/s", of 10^9 bytes, as links and cards are rated.
std::string rateText(double bytesPerSecond) {
    return bytesPerSecond >= 0.9995e9 ? threeFigures(bytesPerSecond / 1e9) + " GB/s"
                                      : threeFigures(bytesPerSecond / 1e6) + " MB/s";
}

std::string rateOver(Bytes size, double seconds) {
    return seconds > 0 ? rateText(size.toDouble() / seconds) : std::string(unknownText);
}

std::string checkText(Bytes wrong) {
    return wrong.isZero() ? "every byte is right" : toExactText(wrong) + " are wrong";
}

Ink checkInk(Bytes wrong) {
    return wrong.isZero() ? Ink::Text : Ink::Error;
}

void addCopyFacts(std::vector<Fact>& facts, const RequestCopy& request, Count plannedRuns) {
    const MoveRecord& copy = request.moved;
    facts.push_back({"Copied between the caches", toText(copy.bytes),
                     copy.runs == plannedRuns ? "in " + counted(copy.runs, "run")
                                              : fmt::format("only {} of the request's {}", grouped(copy.runs),
                                                            counted(plannedRuns, "run"))});
    for (const MoveTiming& timing : copy.timings) {
        facts.push_back({std::string(titleOf(timing.method)), secondsText(timing.seconds),
                         fmt::format("{}; {}", rateOver(copy.bytes, timing.seconds), checkText(timing.wrong)),
                         checkInk(timing.wrong)});
    }
    const bool isChecked = !request.checkedInViews.isZero();
    facts.push_back(
        {"Compared through the views", isChecked ? toText(request.checkedInViews) : std::string(unknownText),
         isChecked ? "by layer, token and head; " + checkText(request.wrongInViews) : "the two caches differ in form",
         checkInk(request.wrongInViews)});
}

void addUpdateFacts(std::vector<Fact>& facts, const UpdateRecord& update) {
    facts.push_back({"Cache update", secondsText(update.seconds),
                     fmt::format("{} at {}, against {} for a plain copy; {}", toText(update.bytes),
                                 rateOver(update.bytes, update.seconds), rateOver(update.bytes, update.copySeconds),
                                 checkText(update.wrong)),
                     checkInk(update.wrong)});
    facts.push_back({"Its slices", grouped(update.slices),
                     fmt::format("for {} of {}; padded to {}, and {} to a program", counted(update.tokens, "token"),
                                 counted(update.requests, "request"), grouped(update.paddedSlices),
                                 grouped(update.slicesPerBlock))});
}

void addPoolFacts(std::vector<Fact>& facts, const PoolRecord& pool) {
    facts.push_back({"Saved to the block pool", toText(pool.bytes),
                     fmt::format("{} as {} of {}, {}", counted(pool.tokens, "token"), counted(pool.keys, "key"),
                                 counted(pool.pieces, "piece"),
                                 pool.mode == SaveMode::Layerwise ? "layer by layer" : "all layers at once")});
    if (pool.blocksLeftToPeers > 0)
        facts.push_back({"Blocks left to other ranks", grouped(pool.blocksLeftToPeers), "they hold the same heads"});
    facts.push_back({"Keys skipped", grouped(pool.keysSkipped), "when the request came a second time"});
    facts.push_back(
        {"Fence", std::string(nameOf(pool.fence)), fmt::format("a save waits for {}", meaningOf(pool.fence))});
    facts.push_back({"Stale blocks", grouped(pool.staleBlocks),
                     fmt::format("of {} loaded back{}", grouped(pool.blocks),
                                 pool.staleLayers.empty() ? "" : ", in " + layersText(pool.staleLayers)),
                     pool.staleBlocks > 0 ? Ink::Error : Ink::Good});
    if (pool.overwrittenBlocks > 0)
        facts.push_back(
            {"Overwritten blocks", grouped(pool.overwrittenBlocks), "by a collision in the cache", Ink::Error});
}

} // namespace

std::string secondsText(double seconds) {
    if (seconds >= 0.9995)
        return threeFigures(seconds) + " s";
    return seconds >= 0.9995e-3 ? threeFigures(seconds * 1e3) + " ms" : threeFigures(seconds * 1e6) + " µs";
}

std::string_view titleOf(CopyMethod method) {
    constexpr Names<3> titles = {"A copy for each run", "Batched copies", "One gather"};
    return titles.at(static_cast<std::size_t>(method));
}

std::string_view meaningOf(Fence fence) {
    constexpr Names<4> meanings = {"nothing", "one event, after the first layer", "the event after its own layer",
                                   "one event, after the last layer"};
    return meanings.at(static_cast<std::size_t>(fence));
}

std::vector<Fact> moveFacts(const TransferReport& report) {
    if (!report.measured)
        return {};
    const MeasuredMoves& moves = *report.measured;
    std::vector<Fact> facts{{"Device", moves.device.id, moves.device.name}};
    if (moves.cutToBlocks)
        facts.push_back({"Caches cut to", counted(*moves.cutToBlocks, "block"), "both did not fit whole"});
    const Count planned = totalsOf(report.runs.lanes).runs;
    if (moves.copy) {
        addCopyFacts(facts, *moves.copy, planned);
    } else {
        facts.push_back({"Copied between the caches", std::string(unknownText),
                         planned == 0 ? "there are no runs to copy" : "this rank's cache has no block for them"});
    }
    facts.push_back({"One contiguous copy", rateText(moves.curve.contiguousBytesPerSecond), ""});
    if (moves.curve.cutTo)
        facts.push_back({"Curve's buffers cut to", toText(*moves.curve.cutTo), "little was free; rates may be high"});
    if (moves.update)
        addUpdateFacts(facts, *moves.update);
    if (moves.pool)
        addPoolFacts(facts, *moves.pool);
    return facts;
}

} // namespace kvatlas
