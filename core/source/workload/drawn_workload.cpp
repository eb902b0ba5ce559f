#include "source/workload/drawn_workload.h"

#include "base/text.h"
#include "source/workload/length_mix.h"

#include <algorithm>
#include <fmt/core.h>
#include <numeric>

namespace kvatlas {
namespace {

/// The pieces of a workload must end where each shared prefix does, so round lengths keep them few.
constexpr Count prefixLengthStep = 50;
constexpr Count mostDrawnPieces = 20'000'000'000;

struct DrawnShape {
    explicit DrawnShape(const WorkloadSettings& full)
        : conversations(*full.conversations),
          prefixes(*full.prefixes),
          seed(*full.seed),
          turns(mixOf(full.turns)),
          sharedPrefix(mixOf(full.sharedPrefix)),
          turnLength(mixOf(full.turnLength)),
          outputLength(mixOf(full.outputLength)) {}

    static LengthMix mixOf(const std::optional<std::string>& text) {
        return LengthMix::parse(text.value(), 0, maxRequestTokens).value();
    }

    [[nodiscard]] Count prefixLength(Count prefix) const {
        SeededDraws draws(seed, 2 * prefix + 1);
        return sharedPrefix.draw(draws, prefixLengthStep);
    }

    [[nodiscard]] std::string inWords() const {
        const std::string prefix = sharedPrefix.most() == 0 ? "with no shared prefix"
                                   : prefixes == 1          ? "after one shared prefix"
                                                   : fmt::format("after one of {} shared prefixes", grouped(prefixes));
        return fmt::format("{} of {} turn{}, {}{}; a turn adds {} tokens, and its answer {}",
                           counted(conversations, "conversation"), turns.inWords(), turns.most() == 1 ? "" : "s",
                           prefix, sharedPrefix.most() == 0 ? "" : fmt::format(" of {} tokens", sharedPrefix.inWords()),
                           turnLength.inWords(), outputLength.inWords());
    }

    Count conversations;
    Count prefixes;
    Count seed;
    LengthMix turns;
    LengthMix sharedPrefix;
    LengthMix turnLength;
    LengthMix outputLength;
};

struct DrawnTurn {
    Count due = 0;
    std::uint32_t conversation = 0;
    std::uint32_t turn = 0;
    std::uint32_t prefix = 0;
    std::uint32_t promptTokens = 0;
    std::uint32_t outputTokens = 0;
};

InputError drawnPastLimit(Count limit, std::string_view what) {
    return InputError(fmt::format("the workload is past the limit of {} {}", grouped(limit), what));
}

/// Each conversation's turns are spread evenly over the whole load, which keeps them as far apart as they can be.
std::vector<DrawnTurn> drawTurns(const DrawnShape& shape) {
    Count total = 0;
    for (Count conversation = 0; conversation < shape.conversations; ++conversation) {
        SeededDraws draws(shape.seed, 2 * conversation);
        total += shape.turns.draw(draws);
        if (total > maxWorkloadRequests)
            throw drawnPastLimit(maxWorkloadRequests, "requests");
    }
    std::vector<DrawnTurn> all;
    all.reserve(total);
    const auto narrow = [](Count number) { return static_cast<std::uint32_t>(number); };
    for (Count conversation = 0; conversation < shape.conversations; ++conversation) {
        SeededDraws draws(shape.seed, 2 * conversation);
        const Count turns = shape.turns.draw(draws);
        const Count prefix = draws.below(shape.prefixes);
        Count length = shape.prefixLength(prefix);
        for (Count turn = 0; turn < turns; ++turn) {
            length += shape.turnLength.draw(draws);
            const Count output = shape.outputLength.draw(draws);
            if (length > maxRequestTokens)
                throw drawnPastLimit(maxRequestTokens, "tokens in a prompt");
            const Count due = ((turn * shape.conversations + conversation) << 16U) / turns;
            all.push_back({due, narrow(conversation), narrow(turn), narrow(prefix), narrow(length), narrow(output)});
            length += output;
        }
    }
    std::ranges::stable_sort(all, {}, &DrawnTurn::due);
    return all;
}

Workload workloadOfTurns(const DrawnShape& shape, const std::vector<DrawnTurn>& turns, const ReplayProgress& progress) {
    Count piece = 0;
    Count tokens = 0;
    for (const DrawnTurn& turn : turns) {
        piece = std::gcd(piece, shape.prefixLength(turn.prefix));
        tokens += Count{turn.promptTokens} + turn.outputTokens;
    }
    Workload workload(piece == 0 ? 1024 : piece);
    piece = workload.pieceTokens();
    if (tokens / piece > mostDrawnPieces)
        throw drawnPastLimit(mostDrawnPieces * piece, "tokens for these lengths of --shared-prefix");
    std::vector<std::uint64_t> ids;
    for (const DrawnTurn& turn : turns) {
        // All that follows the shared prefix is the conversation's own, and a turn repeats all of it so far.
        ids.assign(shape.prefixLength(turn.prefix) / piece, turn.prefix);
        ids.resize(ceilDiv(Count{turn.promptTokens} + turn.outputTokens, piece), shape.prefixes + turn.conversation);
        workload.add(ids, turn.promptTokens, turn.outputTokens, Workload::Output::Sharable);
        if (progress && workload.requests().size() % 1024 == 0)
            progress("Drawing", workload.requests().size(), turns.size());
    }
    return workload;
}

} // namespace

OpenedWorkload drawWorkload(const WorkloadSettings& settings, Count maxModelLen, const ReplayProgress& progress) {
    const WorkloadSettings full = withPresetValues(settings, maxModelLen);
    const DrawnShape shape(full);
    const auto turns = std::make_shared<const std::vector<DrawnTurn>>(drawTurns(shape));
    WorkloadSettings changes = settings;
    changes.preset.reset();
    changes.seed = changes.concurrency = std::nullopt;
    OpenedWorkload opened{
        .settings = settings,
        .workload = std::make_shared<const Workload>(workloadOfTurns(shape, *turns, progress)),
        .concurrency = *full.concurrency,
        .title = fmt::format("the {} preset{}", nameOf(*full.preset), changes == WorkloadSettings() ? "" : ", changed"),
        .description = shape.inWords(),
        .nameOf = [turns](std::size_t request) {
            const DrawnTurn& turn = turns->at(request);
            return fmt::format("turn {} of conversation {}", turn.turn + 1, turn.conversation + 1);
        }};
    opened.settings.preset = full.preset;
    if (full != withPresetValues(settings, UINT64_MAX)) {
        opened.settings.turns = full.turns;
        opened.settings.sharedPrefix = full.sharedPrefix;
        opened.settings.turnLength = full.turnLength;
        opened.settings.outputLength = full.outputLength;
        opened.remarks.push_back(
            fmt::format("The preset is cut down to fit the model's {}.", counted(maxModelLen, "token")));
    }
    if (shape.turns.most() > 1 && opened.concurrency > shape.conversations) {
        opened.remarks.push_back(fmt::format("A conversation waits for its answer, so no more than {} of the {} "
                                             "requests asked for are sent at once.",
                                             grouped(shape.conversations), grouped(opened.concurrency)));
        opened.concurrency = shape.conversations;
    }
    return opened;
}

} // namespace kvatlas
