#pragma once

#include "plan/startup_log.h"

namespace kvatlas {

/// What one scheduler was doing when its server was read. What the server does not tell is missing.
struct SchedulerUse {
    std::string name;              ///< Its number under data parallelism.
    std::optional<Count> capacity; ///< The units that requests can hold.
    std::optional<Count> held;     ///< By requests. What is cached and free does not count.
    std::optional<double> usage;   ///< The share of the capacity that is held, from 0 to 1.
    std::optional<Count> running;
    std::optional<Count> waiting;
    std::optional<Count> queriedTokens; ///< Looked up in the prefix cache since the start, like the next three.
    std::optional<Count> hitTokens;
    std::optional<double> hitRate;
    std::optional<Count> preemptions;
};

/// A flag whose value the server does not tell.
struct UntoldFlag {
    std::string name;
    bool isWeighty = false; ///< Until it is given, the sizes may well be wrong.
    bool setsSizes = false; ///< The bytes of a page, or of a rank's share of it, depend on it.
};

/// The block sizes that a server reports are those of some of its groups, and need not be the flag's value.
struct ServedBlockSizes {
    std::string flag;
    std::vector<Count> sizes;
    std::vector<LoggedChoice> guesses; ///< What else may give them.
    bool areFinal = false;             ///< If not, its workers may have raised them since.
};

/// What a running server tells beyond what a start-up log would.
struct ServerState {
    std::optional<std::string> address; ///< None for saved metrics, like the time.
    std::optional<std::string> readAt;  ///< "2026-01-31T12:00:00Z"
    std::optional<std::string> version;
    std::string unit; ///< What its pool is counted in: "block".
    std::vector<SchedulerUse> schedulers;
    SchedulerUse total;

    /// A flag that is given beside it counts as the run's, unless `told` has it with another value.
    bool isOpen = false;
    std::vector<LoggedChoice> told;
    std::vector<UntoldFlag> untold;
    ServedBlockSizes blockSizes;
};

} // namespace kvatlas
