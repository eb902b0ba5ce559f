#pragma once

#include "engines/vllm/config/vllm_config.h"
#include "plan/family/layer_range.h"

// How a model is divided between ranks. A check refuses what vLLM rejects, and returns false if no cache can then be
// planned.
namespace kvatlas::vllm {

/// Refuses pipeline parallelism, with this reason.
void refuseStages(Worksheet& sheet, std::string message);
/// The context-parallel sizes: ParallelConfig._validate_parallel_config in config/parallel.py.
void checkContextRanks(const VllmConfig& config, Worksheet& sheet);
/// MTP layers are verified as a model of their own, before the target: SpeculativeConfig._verify_args in
/// config/speculative.py.
void checkRanksSuitDraft(const VllmConfig& config, Worksheet& sheet);
/// MambaStateShapeCalculator in model_executor/layers/mamba/mamba_utils.py divides the state between the ranks.
[[nodiscard]] bool checkStateSplits(const VllmConfig& config, Worksheet& sheet);
/// ModelConfig.verify_with_parallel_config in config/model.py
[[nodiscard]] bool checkRanksSuitModel(const VllmConfig& config, Worksheet& sheet);
/// The divisibility checks in the layers' constructors, in the order in which a model is built.
[[nodiscard]] bool checkLayersSplit(const VllmConfig& config, Worksheet& sheet);

/// One range for each pipeline stage: get_pp_indices in distributed/utils.py. Throws InputError.
[[nodiscard]] std::vector<LayerRange> partitionLayers(Count layers, const EngineArgs& args);

/// A layer that reads another's cache must be on its stage: validate_kv_sharing_target in
/// model_executor/layers/attention/attention.py.
void checkKvSharingStages(const VllmConfig& config, Worksheet& sheet);

} // namespace kvatlas::vllm
