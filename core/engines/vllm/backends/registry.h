#pragma once

#include "engines/vllm/backends/backend.h"
#include "engines/vllm/backends/selector_config.h"

#include <span>

// The attention backends of the releases after 0.10.2: v1/attention/backends/registry.py.
namespace kvatlas::vllm {

/// What the supports_* methods of a backend's class answer for one layer. The defaults are what most backends
/// answer.
struct Supports {
    bool computeCapability = true;
    bool float16 = true;
    bool headSize = true;
    bool slidingWindow = true;
    bool kvCacheDtype = false;
    bool float32 = false;
    bool sink = false;
    bool mmPrefix = false;
    bool encoderOnly = false;
    bool encoderDecoder = false;
    bool batchInvariance = false;
};

/// All that a backend's class says about one layer.
struct BackendClass {
    Backend backend;
    Supports supports;
};

/// is_mla and is_sparse
enum class AttentionKind { Standard, Mla, SparseMla };

struct BackendRow {
    AttentionBackendEnum id;
    std::string_view name; ///< As --attention-backend takes it.
    BackendClass (*classFor)(const SelectorConfig& layer);
    AttentionKind kind = AttentionKind::Standard;
};

[[nodiscard]] std::span<const BackendRow> cudaBackends();
[[nodiscard]] std::span<const BackendRow> rocmBackends();
[[nodiscard]] std::span<const BackendRow> mlaBackends();

[[nodiscard]] const BackendRow& backendRow(AttentionBackendEnum id);

[[nodiscard]] bool isModelledBackend(std::string_view name);

/// Throws InputError, listing those that are modelled.
[[nodiscard]] const BackendRow& findBackendRow(std::string_view name);

/// How the backend would keep this layer's cache, whether or not it can run the layer.
[[nodiscard]] Backend describeBackend(AttentionBackendEnum id, const SelectorConfig& layer);

} // namespace kvatlas::vllm
