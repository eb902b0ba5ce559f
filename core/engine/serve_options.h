#pragma once

#include "base/dtype.h"
#include "engine/plan.h"
#include "engine/scenario.h"

namespace kvatlas {

struct Speculation {
    enum class Method { Ngram, OwnDraftLayers, Eagle, Medusa, DraftModel, Unstated };

    Method method = Method::Ngram;
    Count tokens = 0;
    bool namesModel = false;
};

/// The flags and variables that a plan depends on, as they were given. Defaults come later, from the engine.
struct ServeOptions {
    Count tensorParallel = 1;
    Count pipelineParallel = 1;
    Count contextParallel = 1;
    Count dataParallel = 1;
    bool expertParallel = false;
    std::vector<Count> layerPartition;

    std::optional<Count> maxModelLen;
    std::optional<Count> batchedTokens;
    std::optional<Count> maxSequences;
    std::optional<Count> blockSize;
    std::optional<Count> blockCount;
    std::optional<Bytes> cacheBytes;
    double utilization = 0.9;
    double cpuOffloadGib = 0;

    std::optional<DType> dtype;
    std::string cacheDtype = "auto";
    std::optional<DType> convDtype;
    std::optional<DType> ssmDtype;
    std::string quantization;
    std::shared_ptr<const nlohmann::json> overrides;

    std::optional<bool> pools;
    std::optional<bool> prefixCaching;
    std::optional<bool> chunkedPrefill;
    bool slidingWindow = true;
    bool hybridManager = true;
    bool kvEvents = false;
    bool asyncScheduling = false;
    bool lora = false;
    bool additionalConfig = false;
    std::vector<std::string> connectors; ///< With those inside a MultiConnector.
    bool hasTransferConfig = false;
    std::optional<Speculation> speculation;
    std::vector<std::string> needsV0; ///< Flags that only the V0 engine has.

    std::string backend;
    std::string layout;
    std::optional<bool> useV1;
    bool allowLongContext = false;
    bool allowChunkedHybrid = false;
    bool latentAttention = true;
    bool flashAttention2 = false;
    bool aiterAttention = false;
    bool aiterLatent = false;

    std::vector<std::string> skippedFlags;
    std::vector<Note> notes;
};

/// Throws InputError, naming the flag or variable.
[[nodiscard]] ServeOptions readServeOptions(const std::vector<std::string>& words, const Environment& environment);

} // namespace kvatlas
