#pragma once

#include "map/pool.h"
#include "plan/observed_memory.h"
#include "plan/scenario.h"

#include <algorithm>

namespace kvatlas {

/// What a start-up log says of the cache.
enum class Logged {
    Blocks,
    Tokens,
    Concurrency,
    LongestThatFits,
    NeededGib,
    MaxModelLen,
    BlockSize,
    StatePadding,
    PaddingLayers,
    RegisteredBytes,
    WindowTokens,
    StateSlots,
    RunningRequests,
    KvGib, ///< The size of one pool, like the next two, without a draft's layers.
    WindowGib,
    StateGib
};

constexpr Names<16> namesOf(Logged /*tag*/) {
    return {"num_blocks",           "kv_cache_tokens",  "max_concurrency", "max_model_len_that_fits",
            "needed_gib",           "max_model_len",    "block_size",      "logged_padding_percent",
            "padding_layers",       "registered_bytes", "window_tokens",   "state_slots",
            "max_running_requests", "kv_pool_gib",      "window_pool_gib", "state_pool_gib"};
}

struct LoggedFigure {
    Logged name = Logged::Tokens;
    double value = 0;
    Count line = 0;            ///< Zero if its source has no lines.
    std::optional<Count> rank; ///< Set if it holds for that rank alone.
};

struct LoggedRank {
    ObservedMemory memory;
    std::optional<double> budgetGib; ///< Negative when the weights alone do not fit.
};

/// Something that the engine chose, and how a user would ask for the same.
struct LoggedChoice {
    std::string setting; ///< A flag or a variable.
    std::string value;   ///< Empty for a switch.
};

/// A log prints these alike whether they are defaults or were asked for.
struct LoggedChoices {
    std::optional<LoggedChoice> batch;
    std::optional<LoggedChoice> backend;
    std::optional<LoggedChoice> layout;
    std::vector<LoggedChoice> resolved; ///< Any others, each after those that its default depends on.
    std::vector<LoggedChoice> guesses;  ///< What the log leaves open, for when its figures differ from ours.
    std::vector<std::string> releases;  ///< Others whose rules the run may have had, the likeliest first.
};

/// One start of a server, as its log tells it.
struct StartupLog {
    std::vector<LoggedRank> ranks;
    std::vector<LoggedFigure> figures;
    std::optional<Refusal> failure;
    bool started = false;
    std::optional<Refusal> laterFailure; ///< What ended a run that had started.
    std::string foreignPlatform;         ///< One whose rules are not known, so that the card only stands in for it.
    std::string ownCacheFormat;          ///< One that its release lacks, as a fork has. Another stands in for it.
    Bytes freeAtStart;                   ///< On its emptiest card, before the weights. Zero if it does not tell.

    /// What the log leaves open, a user's words complete. Words that change what it states ask about another run.
    MeasuredSetup setup;
    /// Set from reading until reconciling has completed `setup` with a card, and with those that are no defaults.
    std::optional<LoggedChoices> choices;
    std::vector<double> availableGib;
    bool statesFlags = false;
    bool statesEngine = false;
    bool statesCard = false;
    bool isServed = false; ///< A running server told all this.

    bool isRounded = true;        ///< Its budgets are to 0.01 GiB.
    bool isMeasuredAgain = false; ///< Its block count was settled after warm-up, whatever the budget was.
    bool isBudgetImplied = false; ///< It prints no budget, only what roughly implies one, so its counts outrank that.
    std::optional<PoolCounts> pinned; ///< Those counts, if no budget gives them.
    /// Its own budgets, if they do not give its count. `availableGib` then does, and the checks go by these.
    std::vector<double> statedGib;
    std::optional<Count> pinnedBlocks; ///< Those of its count, if a flag fixes another size or no budget gives them.
    bool hasCount = false;             ///< It tells the pool's blocks or tokens, even if fitting took that figure.
    bool isSettled = false;            ///< Nothing is open any more, and the budgets are fitted to the figures.

    /// For messages.
    [[nodiscard]] std::string_view noun() const { return isServed ? "server" : "log"; }

    /// What the fullest rank's weights and budget take together; zero if the log tells no weights.
    [[nodiscard]] Bytes leastCard() const {
        Bytes least;
        for (const LoggedRank& rank : ranks) {
            if (rank.memory.weights && rank.memory.budget)
                least = std::max(least, *rank.memory.weights + *rank.memory.budget);
        }
        return least;
    }
};

} // namespace kvatlas
