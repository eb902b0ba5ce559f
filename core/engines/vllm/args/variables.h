#pragma once

#include "engines/vllm/changes.h"
#include "plan/scenario.h"

#include <algorithm>
#include <array>

namespace kvatlas::vllm {

/// An environment variable, and the releases that read it.
struct VariableRow {
    std::string_view name;
    std::optional<Change> since;
    std::optional<Change> until;

    [[nodiscard]] bool isReadWith(const ChangeSet& changes) const {
        return (!since || changes.has(*since)) && !(until && changes.has(*until));
    }
};

/// All that a plan may depend on. No other is kept in a scenario, and a reader that names another does not compile.
inline constexpr auto variableRows = std::to_array<VariableRow>({
    // envs.py
    {"VLLM_ALL2ALL_BACKEND", {}, Change::All2allVariableRemoved},
    {"VLLM_ALLOW_CHUNKED_LOCAL_ATTN_WITH_HYBRID_KV_CACHE"},
    {"VLLM_ALLOW_LONG_MAX_MODEL_LEN"},
    {"VLLM_ATTENTION_BACKEND", {}, Change::AttentionVariablesRemoved},
    {"VLLM_BATCH_INVARIANT", Change::BatchInvariance},
    {"VLLM_DCP_Q_REPLICATE", Change::ReplicatedQueryVariable},
    {"VLLM_DEEPEP_BUFFER_SIZE_MB", Change::DeepEpBufferVariable},
    {"VLLM_DP_SIZE"},
    {"VLLM_ENABLE_FUSED_MOE_ACTIVATION_CHUNKING", {}, Change::ExpertChunksRemoved},
    {"VLLM_FLASH_ATTN_VERSION", {}, Change::AttentionVariablesRemoved},
    {"VLLM_FP8_MOE_REQUANT", Change::ExpertRequantVariable},
    {"VLLM_FUSED_MOE_CHUNK_SIZE", {}, Change::ExpertChunksRemoved},
    {"VLLM_HUMMING_ONLINE_QUANT_CONFIG", Change::HummingVariable},
    {"VLLM_KV_CACHE_LAYOUT"},
    {"VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS", Change::GraphEstimate},
    {"VLLM_MLA_DISABLE"},
    {"VLLM_MOE_DP_CHUNK_SIZE", {}, Change::DispatchChunksRemoved},
    {"VLLM_MXFP4_EMULATION_DEQUANT_AT_LOAD", Change::WidenedMxfp4Variable},
    {"VLLM_PP_LAYER_PARTITION"},
    {"VLLM_PREFIX_CACHE_RETENTION_INTERVAL", Change::RetentionVariable, Change::RetentionVariableRemoved},
    {"VLLM_RANDOMIZE_DP_DUMMY_INPUTS"},
    {"VLLM_REPLICATE_EMBED", Change::ReplicatedEmbeddingVariable},
    {"VLLM_ROCM_SHUFFLE_KV_CACHE_LAYOUT", Change::ShuffledPagesVariable},
    {"VLLM_ROCM_USE_AITER"},
    {"VLLM_ROCM_USE_AITER_MHA"},
    {"VLLM_ROCM_USE_AITER_MLA"},
    {"VLLM_SSM_CONV_STATE_LAYOUT", Change::ConvStateLayout},
    {"VLLM_USE_FLASHINFER_SAMPLER"},
    {"VLLM_USE_LOCALITY_DOMAINS", Change::LocalityDomainsVariable},
    {"VLLM_USE_MODELSCOPE"},
    {"VLLM_USE_SIMPLE_KV_OFFLOAD", Change::SimpleOffloadVariable},
    {"VLLM_USE_V1", {}, Change::UseV1VariableRemoved},
    {"VLLM_USE_V2_MODEL_RUNNER", Change::ModelRunnerV2Variable},
    {"VLLM_VIDEO_LOADER_BACKEND"},
    {"VLLM_XLA_USE_SPMD"},
    // PyTorch's allocator
    {"PYTORCH_ALLOC_CONF"},
    {"PYTORCH_CUDA_ALLOC_CONF"},
    {"PYTORCH_HIP_ALLOC_CONF"},
    {"PYTORCH_NPU_ALLOC_CONF"},
    // tpu-inference
    {"MLA_KV_PACKING_SIZE"},
    {"MLA_TRANSPOSE_KV_CACHE"},
    {"MODEL_IMPL_TYPE"},
    {"NEW_MODEL_DESIGN"},
    {"SKIP_MAMBA_SCHEDULER_BLOCKS"},
    {"USE_2D_TP"},
    {"USE_BATCHED_RPA_KERNEL"},
});

[[nodiscard]] bool affectsPlan(std::string_view variable);

/// One of variableRows, found by its name when the program is compiled.
class Variable {
public:
    consteval Variable(const char* name) : m_row(variableRows.at(indexOf(name))) {}

    [[nodiscard]] std::string_view name() const { return m_row.name; }
    [[nodiscard]] bool isReadWith(const ChangeSet& changes) const { return m_row.isReadWith(changes); }

private:
    static constexpr std::size_t indexOf(std::string_view name) {
        return static_cast<std::size_t>(std::ranges::find(variableRows, name, &VariableRow::name) -
                                        variableRows.begin());
    }

    VariableRow m_row;
};

/// The environment as one release sees it: a variable that it does not read counts as unset. Each reader throws
/// InputError, naming the variable, if its value is wrong.
class Variables {
public:
    Variables() = default;
    Variables(Environment given, ChangeSet changes) : m_given(std::move(given)), m_changes(changes) {}

    /// It has a value, which this release does not read.
    [[nodiscard]] bool isIgnored(const Variable& variable) const;

    [[nodiscard]] std::optional<std::string> find(const Variable& variable) const;
    /// Empty if it is unset. The readers below take an empty value as unset too.
    [[nodiscard]] std::string text(const Variable& variable) const { return find(variable).value_or(""); }
    /// For those that vLLM reads as words: anything but "true" and "1" is off.
    [[nodiscard]] std::optional<bool> isTrue(const Variable& variable) const;
    /// For those that it reads as bool(int(...)).
    [[nodiscard]] std::optional<bool> isNonZero(const Variable& variable) const;
    [[nodiscard]] std::optional<Count> count(const Variable& variable, Count least, Count most) const;

    [[noreturn]] void reject(const Variable& variable, std::string_view expected) const;

private:
    Environment m_given;
    ChangeSet m_changes;
};

} // namespace kvatlas::vllm
