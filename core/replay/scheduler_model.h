#pragma once

#include "map/pool.h"
#include "replay/workload.h"

#include <memory>

namespace kvatlas {

/// A position in Workload::requests.
using RequestIndex = std::uint32_t;

/// What can be said of an engine's scheduler without a workload.
struct SchedulerFacts {
    struct Group {
        GroupKind kind = GroupKind::Full;
        Count blockTokens = 0;
    };
    std::vector<Group> groups; ///< Those of the plan's pool, in its order.
    Count numBlocks = 0;
    Count leastBlocks = 0; ///< With fewer, the engine does not start.
    Bytes blockBytes;      ///< What one more block takes of a rank's budget.
    Count maxModelLen = 0;
    Count hostTokens = 0; ///< What the host tier holds; 0 without one.
    bool cachesPrefixes = false;
    Count hitStep = 0;     ///< A hit ends on a multiple of this.
    Count shortestHit = 0; ///< The fewest tokens that two prompts must share for any hit; 0 if none can hit.
    bool dropsForDraft = false;
};

/// Every block but the null block is in one of these.
struct PoolCensus {
    struct Group {
        Count held = 0;   ///< By one request.
        Count shared = 0; ///< By several.
        Count cached = 0; ///< Free, but it can still be hit.
    };
    std::vector<Group> groups;
    Count empty = 0;
};

struct BlockState {
    static constexpr std::uint32_t none = UINT32_MAX;

    std::uint32_t holders = 0;
    RequestIndex request = none;    ///< The first that holds it; for a cached free block, the one that filled it.
    std::uint32_t group = none;     ///< None if it is empty.
    std::uint32_t position = 0;     ///< Its index in the block table of that group.
    std::uint32_t duplicate = none; ///< The next block with the same hash. They form a ring.
    bool isCached = false;
};

/// The pool after one step was scheduled.
struct PoolFrame {
    struct Running {
        RequestIndex request = 0;
        Count computedTokens = 0;
        std::vector<std::uint32_t> blocks; ///< Of all groups.
    };
    Count step = 0;
    std::vector<BlockState> blocks; ///< By id. Block 0 is the null block.
    std::vector<Running> running;
    PoolCensus census;
};

class SchedulerRun;
struct RunSetup;

/// An engine's scheduler and block pool, set up for one plan. It never changes.
class SchedulerModel {
public:
    virtual ~SchedulerModel() = default;
    [[nodiscard]] virtual const SchedulerFacts& facts() const = 0;
    [[nodiscard]] virtual std::unique_ptr<SchedulerRun> start(const RunSetup& setup) const = 0;
};

/// The same scheduler over another allocation's blocks.
[[nodiscard]] std::shared_ptr<const SchedulerModel> withPool(std::shared_ptr<const SchedulerModel> model,
                                                             Count numBlocks, Bytes blockBytes);

} // namespace kvatlas
