#pragma once

#include "engines/sglang/mem_cache/pool_writer.h"
#include "engines/sglang/mem_cache/stage.h"

// The pool of recurrent states: MambaPool and HybridReqToTokenPool in mem_cache/memory_pool.py.
namespace kvatlas::sglang {

/// One tensor of a layer, for one slot.
struct SlotTensor {
    std::string_view name;
    View view;
};

[[nodiscard]] std::vector<SlotTensor> stateTensorsOf(const MambaShape& shape);
/// Those of the scratch for draft tokens.
[[nodiscard]] std::vector<SlotTensor> draftTensorsOf(const RuntimeContext& context);

/// mamba_ping_pong_track_buffer_size: the tracking slots that a request's row has room for.
[[nodiscard]] Count trackBufferSize(const RuntimeContext& context);

/// One slot in one layer.
[[nodiscard]] Bytes slotBytesOf(const MambaShape& shape);

/// _calculate_mamba_ratio in mem_cache/kv_cache_configurator.py: the slots that are set aside for each request.
[[nodiscard]] Count slotsPerRequest(const RuntimeContext& context);

/// The slots that are allocated for `mambaSlots`. A decode server adds what the requests on their way need.
[[nodiscard]] Count allocatedSlots(const RuntimeContext& context, Count mambaSlots, Count maxRunningRequests);

/// Whether there is scratch for the states of draft tokens, with a row for each request.
[[nodiscard]] bool keepsDraftStates(const RuntimeContext& context);
/// spec_intermediate_bytes_per_req: one row of that in one layer.
[[nodiscard]] Bytes draftStateBytesOf(const RuntimeContext& context);

/// The states, in an id space of their own.
void addMambaPool(const RuntimeContext& context, const Stage& stage, Count slotCount, PoolWriter& writer);
/// The scratch, likewise.
void addDraftStates(const RuntimeContext& context, const Stage& stage, Count maxRunningRequests, PoolWriter& writer);
/// The tables from requests to their slots.
void addMambaMappings(const RuntimeContext& context, Count rows, PoolWriter& writer);

} // namespace kvatlas::sglang
