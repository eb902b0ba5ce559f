#include "engines/sglang/mem_cache/pool_configurator.h"

#include "base/text.h"
#include "engines/sglang/configs/architectures.h"
#include "engines/sglang/deepseek_v4/deepseek_v4_pools.h"
#include "engines/sglang/mem_cache/allocation_sizing.h"
#include "engines/sglang/mem_cache/default_pools.h"
#include "engines/sglang/mem_cache/mamba_pool.h"
#include "engines/sglang/mem_cache/swa_pools.h"
#include "engines/sglang/unified/joined_arena_pools.h"
#include "engines/sglang/unified/planned_arena_pools.h"

#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

struct RequestLimit {
    Count requests = 0;
    std::string working;
};

RequestLimit requestLimitOf(const PoolSizes& sizes, const RuntimeContext& context) {
    RequestLimit limit{estimatedRequests(sizes.tokens, context),
                       "512 x max_total_num_tokens / the context length, kept between 2,048 and 4,096"};
    if (const std::optional<Count> asked = requestsPerRank(context)) {
        limit = {*asked, context.args.maxRunningRequests ? "--max-running-requests" : "the default for these settings"};
        limit.working += context.args.parallel.attnDpSize > 1 ? " / attention-DP ranks" : "";
    }
    if (sizes.tokens / 2 < limit.requests)
        limit = {sizes.tokens / 2, "max_total_num_tokens / 2"};
    if (const Count each = slotsPerRequest(context); sizes.mambaSlots && *sizes.mambaSlots / each < limit.requests)
        limit = {*sizes.mambaSlots / each,
                 fmt::format("max_mamba_cache_size / {} for each request", counted(each, "slot"))};
    return limit;
}

/// get_worker_info and get_request_length_limits, in managers/tp_worker.py and utils.py
std::optional<Refusal> checkPromptFits(const PoolSizes& sizes, const RuntimeContext& context) {
    Count least = 2;
    if (context.has(Change::PromptMustFit)) {
        const std::optional<Speculation>& drafts = context.speculation;
        const bool isEagle = drafts && (drafts->algorithm == SpeculativeAlgorithm::Eagle ||
                                        drafts->algorithm == SpeculativeAlgorithm::Eagle3);
        least = 7 + (isEagle ? std::max(drafts->eagleTopk * drafts->numSteps, drafts->numDraftTokens) : 0);
    }
    if (context.model.contextLen < least)
        return Refusal{
            "flags_conflict",
            fmt::format("No prompt fits in a --context-length of {}.", counted(context.model.contextLen, "token")),
            "Raise --context-length."};
    if (sizes.tokens < least)
        return notEnoughMemory(
            fmt::format("No prompt fits: max_total_num_tokens is only {}.", counted(sizes.tokens, "token")), Bytes());
    return std::nullopt;
}

/// A log of another release may show counts that these rules give at no budget.
PoolSizes withRunCounts(PoolSizes sizes, const PoolCounts& run, const PoolConfigurator& stage) {
    if (run.tokens)
        sizes = stage.fromMaxTokens(sizes, *run.tokens);
    if (sizes.mambaSlots && run.stateSlots)
        sizes.mambaSlots = run.stateSlots;
    if (sizes.tokens == 0)
        return sizes;
    sizes = stage.withRequests(sizes);
    if (sizes.swaTokens && run.windowTokens)
        sizes.swaTokens = run.windowTokens;
    sizes.maxRunningRequests = run.requests.value_or(std::max<Count>(sizes.maxRunningRequests, 1));
    sizes.refusal.reset();
    return sizes;
}

} // namespace

std::unique_ptr<PoolConfigurator> configuratorOf(const RuntimeContext& context, const Stage& stage) {
    if (isDeepseekV4Architecture(context.model.architecture))
        return std::make_unique<DeepseekV4Pools>(context, stage);
    if (context.hasUnifiedMemory && context.has(Change::UnifiedStoragePlan))
        return std::make_unique<PlannedArenaPools>(context, stage);
    if (context.hasUnifiedMemory)
        return std::make_unique<JoinedArenaPools>(context, stage);
    if (context.isHybridSwa)
        return std::make_unique<SwaPools>(context, stage);
    return std::make_unique<DefaultPools>(context, stage);
}

std::vector<PoolSizes> sizeStages(const RuntimeContext& context,
                                  const std::vector<std::unique_ptr<PoolConfigurator>>& stages, Bytes budget) {
    if (budget <= context.multimodalReserve) {
        const std::string images = context.multimodalReserve.isZero()
                                       ? ""
                                       : fmt::format(" and {} for images", toText(context.multimodalReserve));
        const Refusal refusal = notEnoughMemory(
            fmt::format("The weights{} leave no memory for the cache under --mem-fraction-static.", images),
            context.multimodalReserve - budget);
        return std::vector(stages.size(), PoolSizes{.refusal = refusal});
    }
    std::vector<PoolSizes> all;
    Count least = context.args.maxTotalTokens.value_or(UINT64_MAX);
    for (const std::unique_ptr<PoolConfigurator>& stage : stages) {
        PoolSizes& sizes = all.emplace_back(stage->fromBudget(budget - context.multimodalReserve));
        sizes.ownTokens = sizes.tokens;
        least = std::min(least, sizes.tokens);
    }
    // Only a planned arena has chosen its requests by now.
    const Count fewest = std::ranges::min(all, {}, &PoolSizes::maxRunningRequests).maxRunningRequests;
    for (std::size_t index = 0; index < all.size(); ++index) {
        PoolSizes& sizes = all[index];
        sizes.maxRunningRequests = fewest;
        if (least < sizes.tokens)
            sizes = stages[index]->fromMaxTokens(sizes, least);
        if (sizes.tokens > 0)
            sizes = stages[index]->withRequests(sizes);
        if (context.runCounts && !context.hasUnifiedMemory)
            sizes = withRunCounts(sizes, *context.runCounts, *stages[index]);
        if (!sizes.refusal)
            sizes.refusal = checkPromptFits(sizes, context);
    }
    return all;
}

PoolSizes PoolConfigurator::withRequests(PoolSizes sizes) const {
    sizes.maxRunningRequests = requestLimitOf(sizes, m_context).requests;
    if (sizes.mambaSlots && sizes.maxRunningRequests == 0 && !sizes.refusal)
        sizes.refusal = statePoolTooSmall(sizes, m_context);
    return sizes;
}

void deriveMaxNumReqs(const PoolSizes& sizes, const RuntimeContext& context, Worksheet& sheet) {
    const RequestLimit limit = requestLimitOf(sizes, context);
    sheet.derive(Topic::Capacity, "max_running_requests", grouped(sizes.maxRunningRequests),
                 limit.requests == sizes.maxRunningRequests ? limit.working : "what the pools were sized for");
}

void PoolConfigurator::deriveTokens(const PoolSizes& sizes, Count paidFor, const std::string& working,
                                    Worksheet& sheet) const {
    std::string origin = working + (m_context.pageSize > 1 ? ", in whole pages" : "");
    if (sizes.tokens + m_context.pageSize <= paidFor) {
        const bool isAsked =
            m_context.args.maxTotalTokens && *m_context.args.maxTotalTokens < sizes.tokens + m_context.pageSize;
        origin =
            fmt::format("{}; {} would give {}", isAsked ? "--max-total-tokens" : "the least of the pipeline stages",
                        working, grouped(paidFor));
    }
    sheet.derive(Quantity::LoggedTokens, Topic::Blocks, "max_total_num_tokens", sheet.budgeted(grouped(sizes.tokens)),
                 origin);
}

void PoolConfigurator::deriveSwaTokens(const PoolSizes& sizes, std::string_view working, Worksheet& sheet) const {
    sheet.derive(Topic::Blocks, "swa_max_total_num_tokens", sheet.budgeted(grouped(sizes.swaTokens.value_or(0))),
                 working.empty() ? fmt::format("max_total_num_tokens x {} for --swa-full-tokens-ratio",
                                               m_context.swaFullTokensRatio)
                                 : std::string(working));
}

Refusal statePoolTooSmall(const PoolSizes& sizes, const RuntimeContext& context) {
    return {"state_pool_too_small",
            fmt::format("The Mamba state pool (max_mamba_cache_size) has {}, and one request takes {}.",
                        counted(sizes.mambaSlots.value_or(0), "slot"), slotsPerRequest(context)),
            context.args.maxMambaCacheSize
                ? "Raise --max-mamba-cache-size."
                : "Raise --mamba-full-memory-ratio or --mem-fraction-static, or use --mamba-ssm-dtype bfloat16."};
}

Refusal notEnoughMemory(std::string message, Bytes shortfall) {
    return {"not_enough_memory", std::move(message),
            "Raise --mem-fraction-static, or spread the model over more cards.", shortfall};
}

} // namespace kvatlas::sglang
