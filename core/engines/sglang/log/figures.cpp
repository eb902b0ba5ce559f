#include "engines/sglang/log/figures.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/sglang/log/logged_args.h"
#include "engines/sglang/log/outcome.h"
#include "plan/family/log_values.h"

#include <cmath>
#include <fmt/core.h>
#include <map>

namespace kvatlas::sglang {
namespace {

/// Each replica sizes its own pools. Returns a note if they differ.
std::optional<Note> keepPoorestReplica(LogLines& lines) {
    std::map<Count, Count> tokens;
    for (const LogLine& line : lines) {
        if (const auto count = line.countAfter({"max_total_num_tokens="}); count && line.topic == LogTopic::Summary)
            tokens[line.ranks.dp] = *count;
    }
    const auto [least, most] = std::ranges::minmax_element(tokens, {}, [](const auto& each) { return each.second; });
    if (tokens.empty() || least->second == most->second)
        return std::nullopt;
    const Count kept = least->first;
    std::erase_if(lines,
                  [&](const LogLine& line) { return line.ranks.dp != kept && line.topic != LogTopic::Arguments; });
    return Note{NoteKind::Remark, fmt::format("The replicas differ; this is DP{}, which has the fewest tokens.", kept)};
}

/// An excerpt shows a draft by its weights alone.
std::optional<Note> unknownDraft(const LogLines& lines, const ServerArgs& args) {
    if (!args.speculativeAlgorithm.empty() || !readLoggedArgs(lines).word("speculative_algorithm").empty())
        return std::nullopt;
    const auto classOf = [](const LogLine& line) {
        const std::string_view rest = scan::after(line.text, "type=");
        return line.topic == LogTopic::WeightsEnd ? rest.substr(0, rest.find(',')) : std::string_view();
    };
    std::string_view target;
    for (const LogLine& line : lines) {
        const std::string_view name = classOf(line);
        if (target.empty())
            target = name;
        if (!name.empty() && name != target) {
            return Note{NoteKind::Unmodelled,
                        fmt::format("Line {} loads a draft, but the log lacks its flags. Its pool is left out unless "
                                    "the --speculative flags are given beside the log.",
                                    line.number)};
        }
    }
    return std::nullopt;
}

/// What one scheduler tells of its card, in GiB.
struct SchedulerMemory {
    std::optional<double> before; ///< Free before the weights.
    std::optional<double> after;  ///< Free when the pools were sized.
    std::optional<double> weights;
    std::optional<double> graphs;
    bool hasPools = false;

    void add(const LogLine& line) {
        const std::optional<double> free = line.numberAfter({"avail mem="});
        const std::optional<double> used = line.numberAfter({"mem usage="});
        if (line.topic == LogTopic::WeightsBegin && !before && !after)
            before = free;
        // A draft logs its own weights. Earlier releases loaded it once the pools were sized.
        if (line.topic == LogTopic::WeightsEnd && !hasPools) {
            if (!before && !weights && free && used)
                before = *free + *used;
            after = free;
            weights = used ? weights.value_or(0) + *used : before && free ? std::optional(*before - *free) : weights;
        }
        if (line.topic == LogTopic::Graphs && used)
            graphs = graphs.value_or(0) + *used;
        hasPools |= line.topic == LogTopic::KvPool || line.topic == LogTopic::PoolsEnd;
    }
};

using Schedulers = std::map<SchedulerRanks, SchedulerMemory>;

std::optional<double> leastOf(const Schedulers& schedulers, std::optional<double> SchedulerMemory::* figure) {
    std::optional<double> least;
    for (const auto& [ranks, memory] : schedulers) {
        if (memory.*figure)
            least = std::min(least.value_or(HUGE_VAL), *(memory.*figure));
    }
    return least;
}

/// _profile_available_bytes in mem_cache/kv_cache_configurator.py. SGLang prints no budget, and its lines of free
/// memory imply one only to about 0.1 GiB, so the logged counts outrank this.
std::optional<double> impliedBudget(const Schedulers& schedulers, std::optional<double> fraction) {
    const std::optional<double> before = leastOf(schedulers, &SchedulerMemory::before);
    const std::optional<double> after = leastOf(schedulers, &SchedulerMemory::after);
    if (!before || !after || !fraction || *fraction > 1 || *fraction < 0)
        return std::nullopt;
    return std::round((*after - (1 - *fraction) * *before) * 100) / 100;
}

void addMemory(StartupLog& log, const LogLines& lines, const ServerArgs& args) {
    Schedulers schedulers;
    for (const LogLine& line : lines)
        schedulers[line.ranks].add(line);
    const std::optional<double> fraction = parseFinite(readLoggedArgs(lines).word("mem_fraction_static"));
    const std::optional<double> budget = impliedBudget(schedulers, fraction ? fraction : args.memFractionStatic);
    if (budget)
        log.availableGib = {*budget};
    const LogLine* outOfMemory = firstAbout(lines, LogTopic::OutOfMemory);
    const std::optional<double> total =
        outOfMemory != nullptr ? outOfMemory->numberAfter({"total capacity of ", "total capacty of "}) : std::nullopt;

    // One rank stands for each pipeline stage.
    for (const auto& [ranks, memory] : schedulers) {
        log.freeAtStart = std::max(log.freeAtStart, loggedSize(memory.before).value_or(Bytes()));
        const Count rank = ranks.pp * args.parallel.tpSize;
        if ((!memory.before && !memory.weights) || ranks.pp >= args.parallel.ppSize ||
            (!log.ranks.empty() && log.ranks.back().memory.rank >= rank))
            continue;
        log.ranks.push_back({{.rank = rank,
                              .total = loggedSize(total),
                              .weights = loggedSize(memory.weights),
                              .graphs = loggedSize(memory.graphs),
                              .budget = loggedSize(budget)}});
    }
}

/// The target's lines of one scheduler. A draft's follow "Memory pool end".
std::vector<const LogLine*> targetKvPools(const LogLines& lines) {
    std::vector<const LogLine*> pools;
    for (const LogLine& line : lines) {
        if (!pools.empty() && line.ranks != pools.front()->ranks)
            continue;
        if (line.topic == LogTopic::KvPool)
            pools.push_back(&line);
        else if (line.topic == LogTopic::PoolsEnd && !pools.empty())
            break;
    }
    return pools;
}

std::optional<Count> tokensOf(const LogLine& kvPool) {
    return kvPool.countAfter({"#tokens: "});
}

struct KvPoolLines {
    const LogLine* full = nullptr;
    const LogLine* window = nullptr;
};

/// Earlier releases print the window pool first, and label neither.
KvPoolLines kvPoolLines(const LogLines& lines, std::optional<Count> windowTokens) {
    const std::vector<const LogLine*> pools = targetKvPools(lines);
    KvPoolLines found;
    for (const LogLine* line : pools) {
        const bool isLikeWindow =
            windowTokens ? tokensOf(*line) == windowTokens
                         : line == pools.front() && pools.size() > 1 && tokensOf(*line) != tokensOf(*pools[1]);
        const bool isWindow = line->prefix.ends_with("SWA ") ||
                              (!line->prefix.ends_with("Full ") && found.window == nullptr && isLikeWindow);
        if (const LogLine*& place = isWindow ? found.window : found.full; place == nullptr)
            place = line;
    }
    return found;
}

std::optional<double> sumAfter(const LogLine& line, std::string_view first, std::string_view second) {
    const std::optional<double> one = line.numberAfter({first});
    const std::optional<double> other = line.numberAfter({second});
    return one && other ? std::optional(*one + *other) : std::nullopt;
}

std::optional<double> sizeOf(const LogLine& kvPool) {
    const std::optional<double> whole = kvPool.numberAfter({"KV size: "});
    return whole ? whole : sumAfter(kvPool, "K size: ", "V size: ");
}

std::vector<LoggedFigure> figuresIn(const LogLines& lines) {
    std::vector<LoggedFigure> figures;
    // The first line to give a figure counts.
    const auto add = [&](Logged name, const LogLine& line, const auto& value) {
        if (value && std::ranges::count(figures, name, &LoggedFigure::name) == 0)
            figures.push_back({name, static_cast<double>(*value), line.number});
    };
    if (const LogLine* line = lastAbout(lines, LogTopic::Summary)) {
        add(Logged::Tokens, *line, line->countAfter({"max_total_num_tokens="}));
        add(Logged::RunningRequests, *line, line->countAfter({"max_running_requests="}));
    }
    // It is printed again when the tokens are cut down.
    std::optional<Count> windowTokens;
    if (const LogLine* line = lastAbout(lines, LogTopic::WindowPool)) {
        windowTokens = line->countAfter({"swa_layer_tokens=", "swa size: ", "swa="});
        add(Logged::Tokens, *line, line->countAfter({"full_layer_tokens=", "full size: ", "full="}));
        add(Logged::WindowTokens, *line, windowTokens);
    }
    const auto [full, window] = kvPoolLines(lines, windowTokens);
    if (full != nullptr) {
        add(Logged::Tokens, *full, tokensOf(*full));
        add(Logged::KvGib, *full, sizeOf(*full));
    }
    if (window != nullptr) {
        add(Logged::WindowTokens, *window, tokensOf(*window));
        add(Logged::WindowGib, *window, sizeOf(*window));
    }
    if (const LogLine* line = firstAbout(lines, LogTopic::StatePool)) {
        add(Logged::StateSlots, *line, line->countAfter({"max_mamba_cache_size: "}));
        add(Logged::StateGib, *line, sumAfter(*line, "conv_state size: ", "ssm_state size: "));
    }
    return figures;
}

} // namespace

LoggedMemory readLogFigures(LogLines lines, const ServerArgs& args) {
    LoggedMemory memory = readLogOutcome(lines);
    if (std::optional<Note> note = keepPoorestReplica(lines))
        memory.notes.push_back(std::move(*note));
    if (std::optional<Note> note = unknownDraft(lines, args))
        memory.notes.push_back(std::move(*note));
    addMemory(memory.log, lines, args);
    memory.log.figures = figuresIn(lines);
    memory.log.isBudgetImplied = true;
    return memory;
}

} // namespace kvatlas::sglang
