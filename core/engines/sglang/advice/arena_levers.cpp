#include "engines/sglang/advice/arena_levers.h"

#include "map/occupancy.h"
#include "plan/common_moves.h"

#include <fmt/core.h>

namespace kvatlas::sglang {

Lever arenaShares(const RuntimeContext& context, const Pool& pool) {
    if (!pool.arena || !context.model.mamba)
        return {};
    const bool sharesCapRequests = !context.has(Change::UnifiedStoragePlan);
    const bool isTooLong = pool.requestLength > pool.arena->longestRequest;
    const std::optional<Occupancy> held = occupancyOf(pool, pool.requestLength);
    const bool isCapped = held && !held->limitedBy;
    if (context.args.maxMambaCacheSize)
        return isTooLong || isCapped ? Lever{moves::leaveOut("--max-mamba-cache-size", false)} : Lever();

    Lever lever;
    const double present = context.mambaFullMemoryRatio;
    const auto add = [&](double ratio, std::string title, std::string price) {
        lever.push_back(
            {std::move(title), std::move(price), 1, {{"--mamba-full-memory-ratio", fmt::format("{}", ratio)}}});
    };
    for (const double ratio : {0.5, 0.2, 0.1, 0.05, 0.01}) {
        if (isTooLong && ratio < present)
            add(ratio, "count more of the unified memory as KV tokens, so that longer requests are accepted",
                sharesCapRequests ? "Fewer requests can run, however short they are."
                                  : "It costs nothing: states still take what they need of the unified memory.");
    }
    for (const double ratio : {1.5, 3.0, 6.0, 12.0}) {
        if (isCapped && sharesCapRequests && ratio > present)
            add(ratio, "count more of the unified memory as Mamba states, so that more requests may run",
                "The longest request that SGLang accepts is shorter.");
    }
    return lever;
}

} // namespace kvatlas::sglang
