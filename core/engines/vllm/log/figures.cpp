#include "engines/vllm/log/figures.h"

#include "base/python_repr.h"
#include "base/scan.h"
#include "base/text.h"
#include "engines/vllm/log/failure.h"
#include "plan/family/log_values.h"

#include <array>
#include <bit>
#include <cmath>
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <set>

namespace kvatlas::vllm {
namespace {

constexpr std::size_t maxFigures = 64;
constexpr std::array rankMemoryTopics = {LogTopic::Weights,     LogTopic::Profile,    LogTopic::Budget,
                                         LogTopic::BudgetBytes, LogTopic::MeshBudget, LogTopic::Summary,
                                         LogTopic::Graphs};

std::optional<Count> countAfter(std::string_view text, std::string_view mark) {
    const std::size_t at = text.rfind(mark);
    const std::string_view digits =
        scan::leading(at == scan::nowhere ? "" : text.substr(at + mark.size()), scan::isDigit);
    return digits.size() <= 9 ? parseCount(digits) : std::nullopt;
}

std::optional<Bytes> sizeIn(std::string_view text, double unit = GiB.toDouble()) {
    return loggedSize(loggedNumber(text), unit);
}

/// The size just before `mark`.
std::optional<Bytes> sizeBefore(std::string_view text, std::string_view mark) {
    const std::string_view before = text.substr(0, scan::holds(text, mark) ? text.find(mark) : 0);
    return sizeIn(before.substr(before.rfind(' ') + 1));
}

/// Drops the lines of all data-parallel engines but one, and says so if there were others.
std::optional<Note> keepOneEngine(std::vector<LogLine>& lines) {
    std::map<Count, double> budgets;
    for (const LogLine& line : lines) {
        const std::optional<Count> engine = countAfter(line.prefix, "_DP");
        const bool isFailure = line.topic == LogTopic::TooLong || line.topic == LogTopic::NoMemory ||
                               line.topic == LogTopic::FewStateBlocks;
        if (!engine || (line.topic != LogTopic::Budget && line.topic != LogTopic::BudgetBytes && !isFailure))
            continue;
        const double budget = isFailure ? -HUGE_VAL : loggedNumber(line.values[0]).value_or(HUGE_VAL);
        double& least = budgets.try_emplace(*engine, budget).first->second;
        least = std::min(least, budget);
    }
    if (budgets.empty())
        return std::nullopt;
    const Count kept = std::ranges::min_element(budgets, {}, [](const auto& each) { return each.second; })->first;
    // The API server's block count is the sum over its engines.
    const bool areSeveral =
        std::ranges::any_of(lines, [](const auto& line) { return countAfter(line.prefix, "_DP") > 0U; });
    std::erase_if(lines, [&](const LogLine& line) {
        const std::optional<Count> engine = countAfter(line.prefix, "_DP");
        using enum LogTopic;
        const bool endsAll = line.topic == DeviceInUse || line.topic == OutOfMemory || line.topic == Crash ||
                             line.topic == FailedStart || line.topic == Fatal || line.topic == Exception;
        return !endsAll && (engine ? *engine != kept : areSeveral && line.topic == LogTopic::Blocks);
    });
    if (!areSeveral)
        return std::nullopt;
    return Note{NoteKind::Remark,
                fmt::format("Of the log's data-parallel engines this is number {}, which has the least memory.", kept)};
}

/// Graph profiling makes a small cache before the budget is known, and throws it away. Its override is of no blocks.
/// _init_minimal_kv_cache_for_profiling in v1/worker/gpu_model_runner.py
void dropThrowAwayCache(std::vector<LogLine>& lines) {
    using enum LogTopic;
    const auto isCount = [](const LogLine& line) { return line.topic == CacheSize || line.topic == Concurrency; };
    const auto budget = std::ranges::find(lines, Budget, &LogLine::topic);
    const Count known = budget != lines.end() ? budget->number : 0;
    const bool countsAgain = std::any_of(budget, lines.end(), isCount);
    std::erase_if(lines, [&](const LogLine& line) {
        if (line.topic == ForcedBlocks)
            return line.number < known || loggedNumber(line.values[0]) == 0.0;
        return isCount(line) && line.number < known && countsAgain;
    });
}

/// A cache that offloads may log its own size in the same words.
void dropHostCacheSize(std::vector<LogLine>& lines) {
    const auto isOnHost = [](const LogLine& line) {
        return line.topic == LogTopic::CacheSize && line.platform == "cpu";
    };
    if (std::ranges::any_of(lines,
                            [&](const auto& line) { return line.topic == LogTopic::CacheSize && !isOnHost(line); }))
        std::erase_if(lines, isOnHost);
}

class FigureReader {
public:
    FigureReader(Count tensorParallel, Count pipelineParallel) : m_tpSize(tensorParallel), m_stages(pipelineParallel) {}

    StartupLog log;
    std::vector<Note> notes;

    void read(const LogLine& line) {
        using enum LogTopic;
        const std::vector<std::string>& values = line.values;
        if (line.topic == Rank) {
            m_rankOfProcess[processOf(line)] = parseCount(values[0]).value_or(0) % (m_tpSize * m_stages);
        } else if (std::ranges::count(rankMemoryTopics, line.topic) > 0) {
            readMemory(line, m_ranks[rankOf(line)]);
        } else if (line.topic == CacheSize) {
            add(Logged::Tokens, values[0], line);
            if (const auto more = scan::matchForm(values[1], ", Maximum concurrency for {} tokens per request: {}x"))
                read({Concurrency, line.number, line.prefix, *more});
        } else if (line.topic == Concurrency) {
            replace(Logged::MaxModelLen, values[0], line);
            add(Logged::Concurrency, values[1], line);
        } else if (line.topic == ForcedBlocks || line.topic == FewStateBlocks) {
            replace(Logged::Blocks, values[1], line);
        } else if (line.topic == V0TooLong) {
            add(Logged::Tokens, values[1], line);
        } else if (line.topic == Blocks || line.topic == V0Blocks || line.topic == KeptBlocks) {
            log.isMeasuredAgain |= line.topic == KeptBlocks;
            replace(Logged::Blocks, values[0], line);
        } else if (line.topic == BlockSize) {
            replace(Logged::BlockSize, values[0], line);
        } else if (line.topic == StatePadding) {
            replace(Logged::StatePadding, values[0], line);
        } else if (line.topic == PaddingLayers) {
            add(Logged::PaddingLayers, values[0], line);
        } else if (line.topic == TooLong) {
            replace(Logged::MaxModelLen, values[0], line);
            replace(Logged::NeededGib, neededGibIn(line), line);
            replace(Logged::LongestThatFits, longestLengthIn(line), line);
            m_refusedBudget = loggedNumber(values[2]);
        } else if (line.topic == DeviceInUse) {
            m_ranks[rankOf(line)].memory.total = sizeIn(values[1]);
        } else if (line.topic == OutOfMemory) {
            if (const std::optional<Bytes> total =
                    sizeBefore(scan::after(values[0], "total capacity of"), " GiB of which"))
                m_ranks[rankOf(line)].memory.total = total;
        } else if (line.topic == Regions) {
            readRegions(line);
        }
    }

    void finish() {
        std::vector<double> least(m_stages, HUGE_VAL);
        for (auto& [number, rank] : m_ranks) {
            rank.memory.rank = number;
            log.ranks.push_back(rank);
            least[number / m_tpSize] = std::min(least[number / m_tpSize], rank.budgetGib.value_or(HUGE_VAL));
        }
        const double poorest = std::ranges::min(least);
        if (poorest == HUGE_VAL) {
            least.assign(m_refusedBudget ? 1 : 0, m_refusedBudget.value_or(0));
        } else if (m_stages > 1 && (std::ranges::max(least) == HUGE_VAL || m_guessesRanks)) {
            least = {poorest};
            notes.push_back(
                {NoteKind::Unmodelled,
                 "The log does not tell the budget of each pipeline stage, so each gets the smallest one logged."});
        }
        log.availableGib = least;
        log.isRounded = m_exactRanks.size() < m_ranks.size() || m_ranks.empty();
        for (const Logged name : {Logged::Tokens, Logged::Concurrency})
            assignToRanks(name);
        for (const auto& [name, figure] : m_latest)
            log.figures.push_back(figure);
        std::ranges::stable_sort(log.figures, {}, &LoggedFigure::line);
        std::set<std::tuple<Logged, double, Count>> seen;
        std::erase_if(log.figures, [&](const LoggedFigure& figure) {
            return seen.size() >= maxFigures ||
                   !seen.emplace(figure.name, figure.value, figure.rank.value_or(0) / m_tpSize).second;
        });
    }

private:
    static std::string processOf(const LogLine& line) {
        const std::string_view process = scan::from(line.prefix, line.prefix.rfind("pid="));
        return std::string(process.substr(0, process.find(')')));
    }

    Count rankOf(const LogLine& line) {
        const std::optional<Count> stage = countAfter(line.prefix, "_PP");
        std::optional<Count> within = countAfter(line.prefix, "_TP");
        for (const std::string_view mark : {"Worker TP", "rank=", "[rank"})
            within = within ? within : countAfter(line.prefix, mark);
        if (stage || within)
            return (stage.value_or(0) * m_tpSize + within.value_or(0)) % (m_tpSize * m_stages);
        // Ray folds lines that differ only in numbers, so a process may never say which rank it is.
        const auto [known, isNew] =
            m_rankOfProcess.try_emplace(processOf(line), m_rankOfProcess.size() % (m_tpSize * m_stages));
        m_guessesRanks |= isNew;
        return known->second;
    }

    void setBudget(const LogLine& line, LoggedRank& rank, std::optional<double> gib, bool isExact) {
        if (!gib || std::abs(*gib) > 1e6)
            return;
        // Lines without a rank pile up on one, where the least counts.
        const bool isFiner = isExact && m_exactRanks.insert(rankOf(line)).second;
        rank.budgetGib = isFiner ? *gib : std::min(*gib, rank.budgetGib.value_or(*gib));
        rank.memory.budget = Bytes(static_cast<Count>(std::max(*rank.budgetGib, 0.0) * GiB.toDouble()));
    }

    void setBudgetBytes(const LogLine& line, LoggedRank& rank, std::string_view text) {
        if (const std::optional<double> bytes = loggedNumber(text))
            setBudget(line, rank, *bytes / GiB.toDouble(), true);
    }

    void readMemory(const LogLine& line, LoggedRank& rank) {
        using enum LogTopic;
        ObservedMemory& memory = rank.memory;
        const std::vector<std::string>& values = line.values;
        if (line.topic == Weights) {
            memory.weights = sizeIn(values[0]);
        } else if (line.topic == Profile) {
            memory.activations = sizeIn(values[0]);
            memory.outsideTorch = sizeIn(values[1]);
        } else if (line.topic == Budget) {
            setBudget(line, rank, loggedNumber(values[0]), false);
        } else if (line.topic == BudgetBytes) {
            setBudgetBytes(line, rank, values[0]);
            memory.total = sizeIn(values[1], 1);
        } else if (line.topic == MeshBudget) {
            const double unit = GiB.toDouble() / static_cast<double>(m_tpSize);
            setBudget(line, rank, loggedNumber(scan::after(values[1], "total_hbm_avail_gb=")), false);
            memory.total = sizeIn(values[0], unit);
            memory.weights = sizeIn(scan::after(values[1], "total_hbm_used_gb="), unit);
            memory.budget = sizeIn(scan::after(values[1], "total_hbm_avail_gb="), unit);
        } else if (line.topic == Graphs) {
            memory.graphs = sizeIn(scan::after(values[0], "took "));
        } else {
            readSummary(line, rank);
        }
    }

    void readSummary(const LogLine& line, LoggedRank& rank) {
        ObservedMemory& memory = rank.memory;
        const std::string_view text = line.values[1];
        memory.total = sizeIn(scan::after(line.values[0], "/"));
        memory.weights = memory.weights ? memory.weights : sizeBefore(text, " GiB for weight");
        memory.activations = sizeBefore(text, " GiB for peak activation");
        memory.outsideTorch = sizeBefore(text, " GiB for non-torch");
        memory.graphs = sizeBefore(text, " GiB for CUDAGraph");
        if (const std::optional<Bytes> consumed = sizeBefore(text, " GiB for consumed"); consumed && memory.weights)
            memory.outsideTorch = consumed->beyond(*memory.weights);
        const std::string_view budget = scan::after(text, "kv cache memory in use is ");
        if (scan::holds(budget, " bytes"))
            setBudgetBytes(line, rank, budget);
        else if (scan::holds(budget, " GiB"))
            setBudget(line, rank, loggedNumber(budget), false);
    }

    /// NIXL lists (address, length, device, ""), if logging is at DEBUG. Other connectors' ranges are not read.
    void readRegions(const LogLine& line) {
        bool isWhole = false;
        std::vector<std::pair<Count, Count>> ranges;
        for (const nlohmann::json& item : readPythonRepr(line.values[0], isWhole)) {
            if (item.is_array() && item.size() > 1 && item[0].is_number_unsigned() && item[1].is_number_unsigned())
                ranges.emplace_back(item[0], checkedAdd(item[0].get<Count>(), item[1].get<Count>()));
        }
        const Count rank = rankOf(line);
        if (!isWhole || ranges.empty() || !m_registeredStages.insert(rank / m_tpSize).second)
            return;
        std::ranges::sort(ranges);
        Count covered = 0;
        Count end = 0;
        Count lowBits = GiB.count();
        Count overlapping = 0;
        for (const auto& [first, last] : ranges) {
            overlapping += first < end ? 1 : 0;
            covered += std::max(last, end) - std::max(first, end);
            end = std::max(end, last);
            lowBits |= first;
        }
        log.figures.push_back({Logged::RegisteredBytes, static_cast<double>(covered), line.number, rank});
        notes.push_back({NoteKind::Remark,
                         fmt::format("In the log rank {} registers {} from {} on, each aligned to {} or more.", rank,
                                     counted(ranges.size(), "range"), toText(Address(ranges.front().first)),
                                     toText(Bytes(Count{1} << static_cast<unsigned>(std::countr_zero(lowBits)))))});
        if (overlapping > 0)
            notes.push_back(
                {NoteKind::Unmodelled,
                 fmt::format("Of the ranges that rank {} registers, {} overlap an earlier one.", rank, overlapping)});
    }

    void add(Logged name, std::string_view text, const LogLine& line) {
        if (const std::optional<double> value = loggedNumber(text); value >= 0.0)
            log.figures.push_back({name, *value, line.number});
    }

    void replace(Logged name, std::string_view text, const LogLine& line) { replace(name, loggedNumber(text), line); }

    void replace(Logged name, std::optional<double> value, const LogLine& line) {
        if (value >= 0.0)
            m_latest[name] = {name, *value, line.number};
    }

    /// Early releases print a figure for each rank, in order and unlabelled. With one stage the least is everyone's.
    void assignToRanks(Logged name) {
        std::vector<LoggedFigure*> all;
        for (LoggedFigure& figure : log.figures) {
            if (figure.name == name)
                all.push_back(&figure);
        }
        if (all.empty())
            return;
        const double least = std::ranges::min(all, {}, &LoggedFigure::value)->value;
        const auto hasBudget = [](const LoggedRank& rank) { return rank.budgetGib.has_value(); };
        const bool isForEach = all.size() == m_tpSize * m_stages && !m_guessesRanks &&
                               std::ranges::count_if(log.ranks, hasBudget) == std::ssize(all);
        for (std::size_t rank = 0; isForEach && rank < all.size(); ++rank) {
            if (m_stages > 1 || all[rank]->value > least)
                all[rank]->rank = rank;
        }
        std::erase_if(log.figures, [&](const LoggedFigure& figure) {
            return figure.name == name && !figure.rank && figure.value > least;
        });
    }

    Count m_tpSize;
    Count m_stages;

    std::map<Count, LoggedRank> m_ranks;
    std::map<std::string, Count> m_rankOfProcess;
    std::map<Logged, LoggedFigure> m_latest;
    std::set<Count> m_exactRanks;
    std::set<Count> m_registeredStages;
    std::optional<double> m_refusedBudget;
    bool m_guessesRanks = false;
};

} // namespace

LoggedMemory readLogFigures(std::vector<LogLine> lines, Count tensorParallel, Count pipelineParallel) {
    FigureReader reader(tensorParallel, pipelineParallel);
    if (std::optional<Note> note = keepOneEngine(lines))
        reader.notes.push_back(std::move(*note));
    LoggedOutcome outcome = outcomeInLog(lines);
    dropThrowAwayCache(lines);
    dropHostCacheSize(lines);
    for (const LogLine& line : lines) {
        const bool isRefusal = line.topic == LogTopic::TooLong || line.topic == LogTopic::V0TooLong ||
                               line.topic == LogTopic::FewStateBlocks;
        if (!isRefusal || !outcome.started)
            reader.read(line);
    }
    reader.finish();
    if (!outcome.started && !outcome.failure && tellsOf(lines, LogTopic::Config, LogTopic::Arguments)) {
        const bool hasFigures =
            !reader.log.availableGib.empty() || tellsOf(lines, LogTopic::CacheSize, LogTopic::V0Blocks);
        reader.notes.push_back({hasFigures ? NoteKind::Remark : NoteKind::Unmodelled,
                                hasFigures ? "The log ends before it shows whether the engine came up."
                                           : "The log ends before the cache is sized, so every figure is predicted."});
    }
    reader.log.failure = std::move(outcome.failure);
    reader.log.started = outcome.started;
    reader.log.laterFailure = std::move(outcome.laterFailure);
    return {std::move(reader.log), std::move(reader.notes)};
}

} // namespace kvatlas::vllm
