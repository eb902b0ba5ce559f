#pragma once

#include "base/derivation.h"
#include "base/dtype.h"
#include "model/cache_kind.h"
#include "model/config_file.h"
#include "model/media.h"
#include "model/target_engine.h"
#include "model/weights/weights.h"

namespace kvatlas {

/// The longest context, window or batch that is accepted.
inline constexpr Count maxTokens = Count{1} << 32U;

/// One cache. A decoder layer can have none or several, and these can share a number.
struct CacheLayer {
    int number = 0;  ///< As in the engine's name for it; usually the same as `depth`.
    Count depth = 0; ///< Its decoder layer, which decides the pipeline stage.
    CacheKind kind;
    std::optional<int> kvSharingTarget; ///< It reads that layer's cache and has none of its own.
    bool isDraft = false;
    bool hasOwnKernels = false; ///< The model's class brings its attention kernels, whatever backend is asked for.

    [[nodiscard]] bool hasReach(Reach reach) const {
        const auto* attention = std::get_if<Attention>(&kind);
        return attention != nullptr && attention->reach == reach;
    }
};

/// What a config says of the longest context.
struct ContextLimit {
    std::optional<Count> positions; ///< The smallest of the keys that give one, unless model_max_length is set.
    std::string origin;
    std::optional<Count> modelMaxLength;
    std::optional<double> ropeFactor;   ///< Set for the kinds of RoPE scaling that lengthen the context.
    std::optional<Count> ropePositions; ///< YaRN's factor applies to this, in place of `positions`.
    std::optional<Count> usual;         ///< The default length, if that is not the longest.
};

/// The flags that a model's class turns down. A list that is not set allows any name.
struct ClassLimits {
    bool speculates = true; ///< It takes draft tokens, from any source.
    bool splitsContext = true;
    bool splitsContextOnCuda = true;
    bool needsWindow = false;
    bool needsFloat32State = false;
    /// The engine can tell its first and last layers, which some formats leave unquantised.
    bool skipsBoundaryLayers = true;
    std::optional<std::vector<std::string>> speculativeMethods;
    std::optional<std::vector<std::string>> connectors;
    std::optional<std::vector<std::string>> backends; ///< On CUDA.
};

/// What the model's classes accept and need.
struct ModelTraits {
    bool pools = false;  ///< An embedding, classification or reward model.
    bool causal = true;  ///< If not, its attention keeps no cache.
    bool hybrid = false; ///< Its class may mix attention and state, whether or not this config does.
    bool takesFloat16 = true;
    bool takesPipeline = true;
    bool hasSinks = false;
    bool hasAlibi = false;
    bool capsLogits = false;
    bool hasDraftLayers = false; ///< Its checkpoint can draft tokens for itself.
    bool draftNeedsName = false; ///< But only if the speculative config names it as the draft model.
    bool draftTakesPipeline = true;
    bool mtpRunsOnLastStage = false; ///< In releases where most draft layers cannot.
    bool draftsInTurn = false;       ///< Each draft token has a layer of its own, which rewrites the last tokens.
    bool chunksPrefill = true;       ///< Unless told otherwise.
    bool neverChunks = false;        ///< Its class turns chunked prefill off, but only once the batch has been chosen,
    bool raisesBatch = false;        ///< and then raises the batch to the longest request.
    bool hasOwnScheduling = false; ///< It denoises many tokens at once, or lets go of old output but keeps its prompt.
    bool multimodal = false;
    bool prefixLm = false;             ///< The tokens of an image attend to each other in both directions.
    bool prefixOnlyInWindows = false;  ///< But not in its full-attention layers.
    bool decoderLosesPrefixLm = false; ///< Its decoder is built from a nested config without `prefixLm`.
    bool statesWidestHeads = false;    ///< Asked for the whole model, its config gives the largest sizes of any layer.
    bool transformersBackend = false;  ///< The engine runs the class of the transformers library.
    bool sparse = false;               ///< An indexer picks the tokens to attend to.
    bool compressed = false;           ///< Its attention keeps only side caches, as in DeepSeek-V4.
    bool cachesStatePrefixes = false;  ///< Its class can keep a state for every block.
    bool replaysState = false;         ///< Its class can rebuild a state from the latest inputs, kept beside it.
    bool replayNeedsDrafts = false;    ///< It does so only to undo rejected draft tokens.
    bool ignoresCacheDtype = false;    ///< Its class does not pass the cache's settings on to its attention.
    bool pcpTakesGraphs = false;       ///< Its sparse attention can be captured under prefill context parallelism.
    bool dcpUsesAllToAll = false;      ///< By default.
    std::optional<Count> largestGraph; ///< The CUDA graph size that its class asks for, however few requests run.
    double expandedHeadSize = 0;       ///< Estimate: K and V of one head, once derived from a latent.

    std::string modelClass;       ///< Names the engine's code for what is particular to it. Empty for most models.
    bool hasOwnKernels = false;   ///< In any of its layers.
    std::string usualBackend;     ///< What its class takes on CUDA unless one is asked for.
    Count headsInOutputGroup = 0; ///< DeepSeek-V4.1's kernels depend on this,
    bool picksCandidates = false; ///< and on whether one indexer narrows down the tokens for the others.
};

/// How the release's class for the model keeps its state.
struct StateRules {
    bool growsWithDraft = false;         ///< The convolution state has room for the draft tokens.
    bool pageGrowsWithDraft = false;     ///< And the block size of a hybrid allows for that.
    bool takesSsmDtype = false;          ///< It heeds the flag for the recurrent state's type.
    std::optional<DType> ssmDtype;       ///< Without that flag. None for the convolution state's.
    Count chunk = 0;                     ///< The tokens that its kernel scans at once.
    bool checkpoints = true;             ///< Its prefill can save a state on the way, if that of its kind can.
    std::optional<Count> checkpointStep; ///< At any multiple of this many tokens. None for the step of its kind.
};

struct ModelSpec {
    std::string type; ///< The outer model_type.
    ClassQuery classQuery;
    std::string architecture;
    bool isGuess = false;                 ///< No rule is known for its type. A caveat says what was assumed.
    std::optional<std::string> notLoaded; ///< Why the release cannot load it. If set, nothing below is.
    Count depth = 0;                      ///< Decoder layers.
    /// In the engine's order.
    std::vector<CacheLayer> layers;
    /// The kinds that the config describes, even if no layer uses them.
    std::optional<CacheKind> attention;
    std::optional<CacheKind> state;
    StateRules stateRules;
    Count queryHeads = 0;
    std::optional<Count> slidingWindow;
    std::optional<Count> attentionChunk;
    ContextLimit context;
    std::string dtype;      ///< As the config names it; empty if it does not.
    std::string cacheDtype; ///< What the checkpoint asks for, if the user does not; may be empty.
    ModelTraits traits;
    ClassLimits limits;
    MediaSpec media;

    std::vector<ShardedSize> shardedFirst; ///< Towers and embeddings, which are built before any layer.
    std::vector<ShardedSize> sharded;
    WeightSpec weights;

    std::vector<Derivation> derivations;
    std::vector<std::string> remarks;
    std::vector<std::string> caveats; ///< Reasons why the engine might build something else.

    /// Whether any layer has standard attention of this reach.
    [[nodiscard]] bool hasReach(Reach reach) const;
    /// "qwen3_next: 12 full attention and 36 gated delta net layers"
    [[nodiscard]] std::string summary() const;
};

/// The flags and variables that change which layers the engine builds.
struct ReadOptions {
    std::shared_ptr<const nlohmann::json> overrides; ///< Keys to set on top of the config's. May be null.
    bool slidingWindow = true;
    bool latentAttention = true;
    bool draftLayers = false; ///< Add the checkpoint's multi-token prediction layers.

    friend bool operator==(const ReadOptions&, const ReadOptions&) = default;
};

/// Throws InputError, naming the file and key, for a config that is wrong or whose cache kvatlas cannot work out.
[[nodiscard]] ModelSpec readModel(const ModelConfig& config, const TargetEngine& engine,
                                  const ReadOptions& options = {});

} // namespace kvatlas
