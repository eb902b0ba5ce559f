#pragma once

#include "base/dtype.h"
#include "engines/vllm/args/argparse/rejected_flags.h"
#include "engines/vllm/args/speculative.h"
#include "engines/vllm/args/variables.h"
#include "engines/vllm/backends/backend.h"
#include "model/media.h"
#include "model/weights/recipe.h"
#include "plan/family/flag_limits.h"
#include "plan/plan.h"
#include "plan/scenario.h"

#include <set>

namespace kvatlas::vllm {

/// Which of a request's Mamba states are kept.
enum class MambaCacheMode { None, Align, All };

constexpr Names<3> namesOf(MambaCacheMode /*tag*/) {
    return {"none", "align", "all"};
}

/// ModelConfig in config/model.py
struct ModelArgs {
    std::optional<DType> dtype;
    std::optional<Count> maxModelLen;
    bool autoFitsMaxModelLen = false; ///< --max-model-len auto
    bool allowLongMaxModelLen = false;
    std::string quantization;
    std::optional<QuantRecipe> quantizationConfig; ///< Its bits are 0 where it leaves them to the method.
    std::string configFormat = "auto";
    std::shared_ptr<const nlohmann::json> hfOverrides;
    std::optional<bool> isPooling; ///< --runner, --task or --convert
    bool poolsWholePrompt = false; ///< Its pooler reads every token at once, so prefill cannot be chunked.
    bool convertsNothing = false;  ///< --convert none
    bool usesSlidingWindow = true;
    bool allowsMla = true; ///< VLLM_MLA_DISABLE is not set.
    bool enableSleepMode = false;
    bool enableCumemAllocator = false; ///< Sleep mode turns it on too.
    bool enableReturnRoutedExperts = false;
};

/// How --all2all-backend brings tokens to the experts of data-parallel ranks.
enum class Dispatch {
    Gathered, ///< Every rank gets every token.
    Routed,   ///< DeepEP's high-throughput kernels: a rank gets the tokens of its own experts.
    Batched,  ///< Low-latency kernels: each expert has room for every rank's tokens.
    Other,    ///< Its own kernels, whose buffers can hold every token.
};

/// ParallelConfig in config/parallel.py
struct ParallelArgs {
    Count tpSize = 1;
    Count ppSize = 1;
    Count dpSize = 1;
    Count dpSizeLocal = 0;
    Count dcpSize = 1;
    Count pcpSize = 1;
    Count nnodes = 1;
    Count interleaveSize = 1;            ///< --cp-kv-cache-interleave-size
    std::optional<bool> dcpUsesAllToAll; ///< --dcp-comm-backend
    std::vector<Count> ppLayerPartition;
    bool usesRay = false; ///< With RayDistributedExecutor, which cannot schedule asynchronously.
    bool enableExpertParallel = false;
    bool enableEplb = false;
    bool enableElasticEp = false;
    double numRedundantExperts = 0;
    std::string all2allBackend; ///< Empty for the default.
    Dispatch dispatch = Dispatch::Gathered;
    bool hasAll2allTimeout = false;
    bool usesUbatching = false;     ///< --enable-dbo or --ubatch-size
    bool overlapsAllReduce = false; ///< --dbo-schedule
    bool overlapsBatches = false;   ///< --enable-dbo, with workspaces for each half of a batch.
};

/// CacheConfig in config/cache.py
struct CacheArgs {
    std::optional<Count> blockSize;
    std::optional<Count> numGpuBlocksOverride;
    std::optional<Bytes> kvCacheMemoryBytes;
    std::optional<double> gpuMemoryUtilization;
    std::optional<bool> enableExtensibleKvCache;
    std::optional<bool> enablePrefixCaching;
    std::string cacheDtype = "auto";
    std::string slidingWindowCacheDtype; ///< Set by a recipe such as nvfp4_swa_fp8; else empty.
    std::vector<std::string> skipLayers; ///< --kv-cache-dtype-skip-layers: numbers, or "sliding_window".
    std::optional<KvCacheLayout> layout;
    bool kvSharingFastPrefill = false;
    std::optional<Count> prefixMatchUnit;
    bool checkpointsSharedPrefix = false; ///< --enable-mamba-shared-prefix-checkpoint
    bool replaysWindows = true;           ///< --swa-bounded-replay

    std::optional<MambaCacheMode> mambaCacheMode;
    std::optional<Count> mambaBlockSize;
    std::optional<DType> mambaCacheDtype;
    std::optional<DType> mambaSsmCacheDtype;
    bool isConvStateDimFirst = false; ///< VLLM_SSM_CONV_STATE_LAYOUT=DS

    /// The recurrent state has 8 bits, and a scale for each row.
    [[nodiscard]] bool quantizesState() const { return mambaSsmCacheDtype && sizeOf(*mambaSsmCacheDtype) == Bytes(1); }
};

enum class MambaBackend { Triton, FlashInfer, Cpu };

constexpr Names<3> namesOf(MambaBackend /*tag*/) {
    return {"triton", "flashinfer", "cpu"};
}

/// MambaConfig in config/mamba.py, with CacheConfig's settings for ReplaySSM.
struct MambaArgs {
    MambaBackend backend = MambaBackend::Triton;
    MambaBackend prefillBackend = MambaBackend::Triton;
    std::string ssuAlgorithm;          ///< Empty if none is given.
    bool roundsStochastically = false; ///< --enable-mamba-cache-stochastic-rounding
    bool useReplaySsm = false;
    Count replayBufferLength = 16;
};

/// SchedulerConfig in config/scheduler.py
struct SchedulerArgs {
    std::optional<Count> maxNumBatchedTokens;
    std::optional<Count> maxNumSeqs;
    std::optional<bool> enableChunkedPrefill;
    std::optional<bool> enableHybridManager; ///< --no-disable-hybrid-kv-cache-manager, or its opposite.
    std::optional<bool> allowChunkedHybrid;  ///< VLLM_ALLOW_CHUNKED_LOCAL_ATTN_WITH_HYBRID_KV_CACHE
    std::optional<bool> asyncScheduling;
    Count asyncSchedulingDepth = 2;
    bool favoursThroughput = false; ///< --performance-mode

    std::optional<Count> maxActiveSequences;
    std::optional<Count> maxQueuedRequests;  ///< Waiting or running, over all data-parallel engines.
    std::optional<Count> maxScheduledTokens; ///< In one step, if that is not the batch.
    Count longPrefillThreshold = 0;          ///< 0 for none.
    bool reservesFullInput = true;
    /// --prefix-cache-retention-interval: 0 keeps only what a later turn would resume from, and none keeps all.
    std::optional<Count> retentionInterval;
    bool enablePrefillHold = false;
    double watermark = 0;
    bool adaptsLongPrefillThreshold = false;
    Count microbatchTokens = 0; ///< --pp-microbatch-min-tokens
    Count cacheAwareWindow = 0;
    double cacheAwareThreshold = 0;
    std::string otherScheduling; ///< A flag that orders requests in a way that a replay does not model.
};

/// AttentionConfig in config/attention.py
struct AttentionArgs {
    std::string backend;
    std::optional<Count> flashAttnVersion;
    bool usesCake = false; ///< The backend CAKE, which is FlashInfer with other kernels.
    std::string gdnPrefillBackend;
    bool usesAiterMha = false;
    bool usesAiterMla = false;
    bool isBatchInvariant = false;
};

/// The settings of an offloading connector's cache in host memory, for one data-parallel engine.
struct HostOffload {
    std::optional<Bytes> size;
    std::optional<Bytes> sizeOnRank;
    std::optional<Count> chunks;
    std::optional<Count> chunkBlocks;
    std::optional<Count> chunkTokens;
    std::optional<Count> nodes;
    bool isTuned = false; ///< A setting other than its size departs from the default.
};

/// KVTransferConfig in config/kv_transfer.py
struct KvTransferArgs {
    bool isGiven = false;
    std::vector<std::string> connectors; ///< With those inside a MultiConnector.
    bool isKvConsumer = false;
    bool isKvProducer = false;
    bool usesLayerwise = false;
    bool usesHostBuffer = false; ///< kv_buffer_device is "cpu".
    bool enablePermuteLocalKv = false;
    bool enableCrossLayersBlocks = false;
    bool hasCustomMemPool = false;
    bool hasKvEvents = false; ///< --kv-events-config
    HostOffload offload;
};

/// CompilationConfig in config/compilation.py
struct CompilationArgs {
    bool enforceEager = false; ///< Or any other way to capture no graphs at all.
    bool hasFullCudagraphs = true;
    std::optional<Count> maxCudagraphCaptureSize;
};

/// LoRAConfig in config/lora.py
struct LoraArgs {
    Count maxLoras = 1;
    Count rank = 16;
    std::optional<Count> expertRank;
    bool isFullySharded = false;
    bool hasOwnDtype = false; ///< It has 16 bits, whatever the model's.
    bool wrapsEmbeddings = false;
    bool wrapsTowers = false;
    bool mixesExpertFormats = false;
    bool sharesExpertFactors = false;
    std::vector<std::string> targets;
    bool isAlsoTurnedOff = false; ///< --no-enable-lora, beside a flag that turns LoRA on.

    friend bool operator==(const LoraArgs&, const LoraArgs&) = default;
};

/// The weights that stay in host memory: OffloadConfig in config/offload.py
struct OffloadArgs {
    std::string backend = "auto";
    double cpuOffloadGb = 0;
    std::vector<std::string> uvaParameters;
    Count groupSize = 0;
    Count inGroup = 1;
    Count prefetchSteps = 1;
    std::vector<std::string> prefetchParameters;
    bool offloadsNgrams = false; ///< EngramConfig in config/engram.py

    friend bool operator==(const OffloadArgs&, const OffloadArgs&) = default;
};

/// MultiModalConfig in config/multimodal.py
struct MultimodalArgs {
    bool languageModelOnly = false;
    std::set<Modality> turnedOff;       ///< Their counts in --limit-mm-per-prompt are 0.
    std::optional<Count> videoFrames;   ///< num_frames in --limit-mm-per-prompt
    std::optional<Count> maxPixels;     ///< From --mm-processor-kwargs,
    std::optional<Count> maxSoftTokens; ///< as is this.
    bool resizesOtherwise = false;      ///< It has other keys, and neither of those.
    bool takesEmbeddings = false;       ///< --enable-mm-embeds
    bool needsWholeItems = false;       ///< --disable-chunked-mm-input
    bool replicatesTowers = false;      ///< --mm-encoder-tp-mode data
    bool profilesEncoder = true;        ///< No --skip-mm-profiling.
    Bytes frontendBytes; ///< What the API servers take of the card to decode video, if the model is multimodal.

    friend bool operator==(const MultimodalArgs&, const MultimodalArgs&) = default;
};

/// The variables in envs.py that belong to no config, and change what a worker takes beside weights and cache.
struct EnvArgs {
    std::optional<bool> modelRunnerV2;
    std::optional<bool> estimatesGraphs; ///< It takes their memory out of the budget.
    std::optional<bool> flashInferSampler;
    std::optional<Count> expertChunk;   ///< The most tokens that the experts take at once.
    std::optional<Count> dispatchChunk; ///< The most that a rank sends at once, with Dispatch::Batched.
    Bytes deepEpBuffer = GiB;
    bool randomizesInputs = false; ///< Otherwise all the profile run's tokens go to the same experts.

    friend bool operator==(const EnvArgs&, const EnvArgs&) = default;
};

/// The flags and variables that a plan depends on, as they were given: EngineArgs in engine/arg_utils.py. Defaults
/// that depend on the model or the card are in VllmConfig.
struct EngineArgs {
    ModelArgs model;
    ParallelArgs parallel;
    CacheArgs cache;
    MambaArgs mamba;
    SchedulerArgs scheduler;
    AttentionArgs attention;
    KvTransferArgs kvTransfer;
    CompilationArgs compilation;
    std::optional<LoraArgs> lora; ///< With --enable-lora.
    OffloadArgs offload;
    MultimodalArgs multimodal;
    std::optional<SpeculativeArgs> speculative;
    EnvArgs envs;

    std::shared_ptr<const nlohmann::json> additionalConfig;
    Variables variables; ///< For plugins and PyTorch's allocator, which read their own.

    std::optional<bool> useV1;
    std::vector<std::string> needsV0; ///< Flags that only the V0 engine has.

    std::vector<RejectedFlag> rejectedFlags;
    std::vector<std::string> skippedFlags; ///< Those that no reader asked for.
    std::vector<Note> notes;

    /// The further states that a request holds, one for each draft token that may be rejected:
    /// get_mamba_num_speculative_blocks in model_executor/layers/mamba/abstract.py.
    [[nodiscard]] Count draftStates() const {
        return speculative && !speculative->skipsVerification && !mamba.useReplaySsm ? speculative->tokens : 0;
    }
};

/// Throws InputError, naming the flag or variable.
[[nodiscard]] EngineArgs parseArgs(const std::vector<std::string>& words, const Environment& environment,
                                   const Version& version);

} // namespace kvatlas::vllm
