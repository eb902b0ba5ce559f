#pragma once

#include "engines/sglang/arg_groups/runtime_context.h"
#include "engines/sglang/mem_cache/pool_writer.h"

// The tensors that SGLang keeps beside its pools. None is taken from the budget.
namespace kvatlas::sglang {

inline constexpr Bytes int32Size{4};
inline constexpr Bytes int64Size{8};

/// One for each request, one for padding, and a decode server's extra ones.
[[nodiscard]] Count requestRows(const RuntimeContext& context, Count maxRunningRequests);

/// req_to_token of ReqToTokenPool in mem_cache/memory_pool.py
void addRequestTable(const RuntimeContext& context, Count rows, PoolWriter& writer);
/// SamplingParamsPool in sampling/sampling_params_pool.py
void addSamplingTable(const RuntimeContext& context, Count rows, PoolWriter& writer);
/// An allocator's free_pages.
void addFreeList(std::string name, Count pages, PoolWriter& writer);
/// full_to_swa_index_mapping, and the free lists of both pools.
void addSwaAllocator(const RuntimeContext& context, Count fullTokens, Count swaTokens, PoolWriter& writer);

} // namespace kvatlas::sglang
