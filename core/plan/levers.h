#pragma once

#include "model/model_spec.h"
#include "plan/parallel_split.h"
#include "plan/plan.h"

namespace kvatlas {

enum class MissCause;
struct SchedulerFacts;

/// A flag or a variable.
struct Setting {
    std::string name;
    std::optional<std::string> value; ///< Empty for a switch; none to drop it.
};

/// One thing that a user might change.
struct Move {
    std::string title; ///< To follow "and": "keep the cache in fp8"
    std::string price;
    double cost = 1; ///< How much it disturbs, to put the smallest change first.
    std::vector<Setting> settings;
    std::optional<ParallelSplit> split; ///< If it changes the layout.
};

/// Moves that exclude each other, the mildest first.
using Lever = std::vector<Move>;

/// The plan that a move starts from.
struct Planned {
    const PlanReport& plan;
    const Pool& pool;
    bool allocates = false;
};

/// What a user of one scenario can change, in the engine's own flags, and at what price. Whether a change helps is for
/// the search to find, by planning it.
class Levers {
public:
    virtual ~Levers() = default;

    /// As this release reads it.
    [[nodiscard]] virtual const ModelSpec& model() const = 0;
    /// Whether advice should keep away from such a plan, though the engine may start with it.
    [[nodiscard]] virtual bool isRisky(const Planned& /*planned*/) const { return false; }

    // Single moves
    [[nodiscard]] virtual Move unfixBudget() const = 0;
    /// Of one rank. Nothing if no flag does that.
    [[nodiscard]] virtual std::optional<Move> fixBudget(Bytes /*budget*/) const { return std::nullopt; }
    [[nodiscard]] virtual Move limitContext(Count length, Count present) const = 0;
    /// On each engine.
    [[nodiscard]] virtual Move limitSequences(Count requests) const = 0;
    /// Nothing if the cache is quantised already.
    [[nodiscard]] virtual std::optional<Move> quantizeCache() const = 0;
    /// The split in which `parts` tensor-parallel ranks that held copies of the cache hold different values. Nothing if
    /// the engine has no way to do that.
    [[nodiscard]] virtual std::optional<ParallelSplit> spread(ParallelSplit split, Count parts) const = 0;
    /// What gives that split in place of the scenario's.
    [[nodiscard]] virtual std::vector<Setting> settingsFor(ParallelSplit split) const = 0;
    /// What lets each engine of the split take that many requests of that length, if it has the memory. It has only
    /// settings and a price.
    [[nodiscard]] virtual Move admit(Count requests, Count length, ParallelSplit split,
                                     const Planned& present) const = 0;

    // Sets of them
    /// Those that can leave more room for requests of the same length, in `from`'s layout.
    [[nodiscard]] virtual std::vector<Lever> forMemory(const Planned& from) const = 0;
    /// Those that may turn misses of that cause into hits, the likeliest first. More room is forMemory's.
    [[nodiscard]] virtual std::vector<Lever> forHits(const Planned& /*from*/, const SchedulerFacts& /*facts*/,
                                                     MissCause /*cause*/) const {
        return {};
    }
    /// Those that are worth their price only if the server would not start otherwise. If a flag fixes the budget,
    /// `sureBudget` is the least that the engine would find by itself.
    [[nodiscard]] virtual std::vector<Lever> lastResorts(const Planned& from,
                                                         std::optional<Bytes> sureBudget) const = 0;
    /// Those that leave more of the card free once the cache is allocated.
    [[nodiscard]] virtual std::vector<Lever> forHeadroom(const PlanReport& present) const = 0;
    /// Those that may end a refusal that is not about memory.
    [[nodiscard]] virtual std::vector<Lever> forRepair() const = 0;
    /// One for each flag and variable that may touch the cache, but for the layout and the budget.
    [[nodiscard]] virtual std::vector<Move> omissions() const = 0;
};

} // namespace kvatlas
