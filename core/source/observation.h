#pragma once

#include "base/names.h"
#include "map/pool.h"
#include "source/observed_memory.h"

#include <string>
#include <vector>

namespace kvatlas {

/// What a start-up log says of the cache.
enum class Logged {
    BlockSize,
    StatePadding,
    PaddingLayers,
    Blocks,
    Tokens,
    Concurrency,
    MaxModelLen,
    NeededGib,
    LongestThatFits,
    Backend,
    Regions,
    Starts
};

constexpr Names<12> namesOf(Logged /*tag*/) {
    return {"block_size",
            "logged_padding_percent",
            "padding_layers",
            "num_blocks",
            "kv_cache_tokens",
            "max_concurrency",
            "max_model_len",
            "needed_gib",
            "max_model_len_that_fits",
            "backend",
            "regions",
            "starts"};
}

struct LoggedFigure {
    Logged name = Logged::Tokens;
    std::string text; ///< As printed, but for thousands commas. Its decimals tell how it was rounded.
    Count line = 0;
    std::optional<Count> rank; ///< Set if it holds for that rank alone.
};

struct LoggedRank {
    ObservedMemory memory;
    std::optional<double> budgetGib; ///< Negative when the weights alone do not fit.
    double budgetRounding = 0;       ///< In GiB, either way. Zero if the log gives bytes.
    std::vector<Bytes> regions;      ///< The lengths that a connector registered, in order.
};

/// One start of a server, as its log tells it.
struct Observation {
    std::vector<LoggedRank> ranks;
    std::vector<LoggedFigure> figures;
    std::optional<Refusal> failure;

    /// What the log leaves open, a user's words complete. Words that change what it states ask about another run.
    bool statesFlags = false;
    bool statesEngine = false;
    bool statesCard = false;
    std::string settings; ///< settingsText() of the run.
};

} // namespace kvatlas
