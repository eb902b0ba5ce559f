#pragma once

#include "base/dtype.h"
#include "base/release.h"
#include "engine/backend.h"
#include "engine/feature_flags.h"
#include "engine/host_cache.h"
#include "engine/multimodal_options.h"
#include "engine/plan.h"
#include "engine/rejected_flags.h"
#include "engine/scenario.h"
#include "engine/scheduler_options.h"
#include "engine/speculation.h"
#include "engine/weight_options.h"
#include "engine/worker_options.h"

namespace kvatlas {

inline constexpr Count maxBlockSize = Count{1} << 20U;

/// Which of a request's Mamba states are kept.
enum class StateMode { None, Align, All };

constexpr Names<3> namesOf(StateMode /*tag*/) {
    return {"none", "align", "all"};
}

/// The flags and variables that a plan depends on, as they were given. Defaults come later, from the engine.
struct ServeOptions {
    Count tensorParallel = 1;
    Count pipelineParallel = 1;
    Count contextParallel = 1;
    Count contextTurn = 1; ///< The tokens that go to one context-parallel rank before the next has its turn.
    Count prefillContextParallel = 1;
    std::optional<bool> exchangesAllToAll; ///< --dcp-comm-backend
    Count dataParallel = 1;
    bool expertParallel = false;
    std::vector<Count> layerPartition;

    std::optional<Count> maxModelLen;
    bool fitsLength = false; ///< --max-model-len auto
    std::optional<Count> batchedTokens;
    std::optional<Count> maxSequences;
    std::optional<Count> blockSize;
    std::optional<Count> blockCount;
    std::optional<Bytes> cacheBytes;
    std::optional<double> utilization;
    std::optional<bool> extensible;
    double cpuOffloadGib = 0;
    double spareExperts = 0; ///< The load balancer's redundant experts in each layer.

    std::optional<DType> dtype;
    std::string cacheDtype = "auto";
    std::vector<std::string> unquantizedLayers; ///< Numbers, or "sliding_window".
    std::optional<StateMode> stateMode;
    std::optional<Count> stateBlockSize;
    bool convChannelsFirst = false;
    std::string deltaPrefillBackend; ///< --gdn-prefill-backend
    std::optional<DType> convDtype;
    std::optional<DType> ssmDtype;
    std::string quantization;
    std::shared_ptr<const nlohmann::json> overrides;

    std::optional<bool> pools;
    bool poolsWholePrompt = false; ///< Its pooler reads every token at once, so prefill cannot be chunked.
    std::optional<bool> prefixCaching;
    std::optional<bool> chunkedPrefill;
    bool slidingWindow = true;
    std::optional<bool> hybridManager;
    bool kvEvents = false;
    std::optional<bool> asyncScheduling;
    Count asyncDepth = 2;
    bool usesRay = false;
    bool capturesGraphs = true; ///< Of whole decode steps.
    bool runsEagerly = false;   ///< It captures none at all.
    std::optional<bool> secondRunner;
    bool favoursThroughput = false;
    bool textOnly = false; ///< --language-model-only; settleModalities adds the limits that come to the same.
    MultimodalOptions multimodal;
    bool sleeps = false;
    bool usesCuMem = false; ///< Weights and cache come from a pool that can be unmapped, as for sleep mode.
    bool isBatchInvariant = false;
    FeatureFlags features;
    bool lora = false;
    SchedulerOptions scheduler;
    WeightOptions weights;
    WorkerOptions worker;
    std::shared_ptr<const nlohmann::json> additionalConfig;
    Environment variables;               ///< For a plugin, which has its own.
    std::vector<std::string> connectors; ///< With those inside a MultiConnector.
    HostOffload offload;
    bool hasTransferConfig = false;
    bool receivesCache = false;
    bool transfersByLayer = false;
    bool permutesOnArrival = false;
    bool stagesOnHost = false; ///< Blocks pass through a copy of the cache in host memory.
    bool crossLayerBlocks = false;
    bool hasConnectorPool = false; ///< custom_mem_pool: the cache comes from memory that a connector owns.
    std::optional<Speculation> speculation;
    std::vector<std::string> needsV0; ///< Flags that only the V0 engine has.

    std::string backend;
    std::optional<Layout> layout;
    std::optional<bool> useV1;
    bool allowLongContext = false;
    std::optional<bool> allowChunkedHybrid;
    bool latentAttention = true;
    std::optional<Count> flashAttentionVersion;
    bool aiterAttention = false;
    bool aiterLatent = false;

    std::vector<RejectedFlag> rejectedFlags;
    std::vector<std::string> skippedFlags;
    std::vector<Note> notes;
};

/// Throws InputError, naming the flag or variable.
[[nodiscard]] ServeOptions readServeOptions(const std::vector<std::string>& words, const Environment& environment,
                                            Release release);

} // namespace kvatlas
