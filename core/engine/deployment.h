#pragma once

#include "engine/accelerator.h"
#include "engine/backend.h"
#include "engine/cache_format.h"
#include "engine/serve_options.h"
#include "engine/worksheet.h"
#include "model/model_spec.h"

namespace kvatlas {

struct EngineProfile;

struct LayerSetup {
    const CacheFormat* format = nullptr;
    Backend backend; ///< Without a title for state.
};

/// A draft model with a config of its own. Its cached layers are also appended to the served model's.
struct Draft {
    ModelSpec model;
    std::optional<Count> longest; ///< The longest request that it can follow.
    Count deepestRead = 0;   ///< Of the layers whose output it reads, counting from 1; 0 if its config does not say.
    bool looksAhead = false; ///< Its tokens attend to later ones.
    bool samplesFromAnchor = false; ///< The last accepted token's place yields a draft token too.
    bool isOfOtherMethod = false;
};

/// A model, its flags and its card, with all that the engine settles before it looks at memory.
struct Deployment {
    const EngineProfile& engine;
    Accelerator accelerator; ///< At the size that was given, if one was.
    ServeOptions options;
    ModelSpec model;
    std::optional<Draft> draft;

    DType dtype = DType::BFloat16;
    DType cacheDtype = DType::BFloat16;
    Count maxModelLen = 0;
    Count batchedTokens = 0;
    Count maxSequences = 0;
    Count blockSize = 0; ///< 0 until a flag or a rule gives it.
    std::string blockSizeOrigin;
    std::optional<Bytes> statePage; ///< In a hybrid model, state is padded to the attention page.
    std::string hybridManagerOffBy; ///< What turned it off; empty while it is on.
    Backend backend;
    Layout layout = Layout::LBNHC;

    std::vector<LayerSetup> layerSetups; ///< One for each of the model's layers, if each has a backend of its own.
    StateMode stateMode = StateMode::None;
    Count stateBlockSize = 0;        ///< With prefix caching: the tokens from one kept state to the next.
    bool savesCheckpoints = false;   ///< Prefill keeps one more state.
    std::optional<Bytes> windowPage; ///< What sliding layers are padded to, beside quantised ones.
    Count batchesInFlight = 1;
    bool isExtensible = false; ///< The engine sizes the cache again after warm-up.
    double utilization = 0.9;

    [[nodiscard]] bool isLatent() const {
        return model.attention && std::holds_alternative<LatentAttention>(*model.attention);
    }
    [[nodiscard]] const CacheFormat& cacheFormat() const;
    [[nodiscard]] bool hasQuantizedCache() const { return cacheFormat().isQuantized(); }
    [[nodiscard]] bool isOneBuffer() const;
    [[nodiscard]] bool isOnGpu() const { return accelerator.platform <= Platform::Rocm; }
    [[nodiscard]] bool isOfDraftModel(const CacheLayer& layer) const { return draft && layer.isDraft; }
    [[nodiscard]] bool pools() const { return options.pools.value_or(model.traits.pools); }
    [[nodiscard]] Count draftTokens() const { return options.speculation ? options.speculation->tokens : 0; }

    void setBlockSize(Count size, std::string origin) {
        if (size != blockSize)
            blockSizeOrigin = std::move(origin);
        blockSize = size;
    }
    /// Raises the block to `needed`, found in multiples of `step`, and pads every state to the page that results.
    void fitBlockToState(Count needed, Count step, Bytes state, Bytes perToken);
};

/// Settles the rest of a deployment, refusing in the engine's order. False if no layout can follow.
[[nodiscard]] bool settle(Deployment& deployment, Worksheet& sheet);

} // namespace kvatlas
