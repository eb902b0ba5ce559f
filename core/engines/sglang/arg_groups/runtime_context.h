#pragma once

#include "engines/sglang/launch.h"
#include "plan/worksheet.h"

namespace kvatlas::sglang {

enum class KvDtype { BFloat16, Float16, Float32, Fp8E4M3, Fp8E5M2, Mxfp8, Nvfp4, Fp4MxBlock16 };

constexpr Names<8> namesOf(KvDtype /*tag*/) {
    return {"bfloat16", "float16", "float32", "fp8_e4m3", "fp8_e5m2", "mxfp8", "nvfp4", "fp4_mx_block16"};
}

enum class SpeculativeAlgorithm { Eagle, Eagle3, Standalone, Ngram };

struct Speculation {
    SpeculativeAlgorithm algorithm = SpeculativeAlgorithm::Eagle; ///< NEXTN is EAGLE.
    Count numSteps = 1;
    Count eagleTopk = 1;
    Count numDraftTokens = 1;
    bool hasDraftPath = false; ///< Given, or set by SGLang to the model's own.
    KvDtype draftKvDtype = KvDtype::BFloat16;
    bool verifiesLosslessly = false; ///< A gated delta net keeps the inputs of each draft token, and not a whole state.
};

/// The settings once the hooks of arg_groups/pipeline.py have run.
struct RuntimeContext : Launch {
    std::string prefillBackend;
    std::string decodeBackend;
    std::string dsaPrefillBackend; ///< Empty without sparse attention, like the next.
    std::string dsaDecodeBackend;
    Count pageSize = 1;
    KvDtype kvDtype = KvDtype::BFloat16;

    std::optional<Count> chunkedPrefillSize; ///< For one attention-DP rank. None if chunking is off.
    std::optional<Count> maxRunningRequests; ///< For all of them.
    bool hasRadixCache = true;
    bool overlapsSchedule = true;
    bool usesTorchCompile = false;
    bool hasUnifiedMemory = false;

    bool isHybridSwa = false; ///< The window layers have a pool of their own.
    double swaFullTokensRatio = 0.8;
    double mambaFullMemoryRatio = 0.9;
    MambaRadixStrategy mambaStrategy = MambaRadixStrategy::NoBuffer;

    bool skipsDecodeLock = false;
    Count swaEvictionInterval = 128;
    Count decodeExtraSlots = 0; ///< Rows of a decode server for requests whose cache is still on its way.
    Bytes multimodalReserve;

    std::optional<Speculation> speculation;
    double memFractionStatic = 0.9;
    bool isComplete = true; ///< If not, SGLang refuses so early that no pool can be worked out.

    [[nodiscard]] Count inWholePages(Count tokens) const { return tokens / pageSize * pageSize; }
};

/// The second stage. Its refusals and derivations go on the sheet. Throws InputError for what kvatlas does not model.
[[nodiscard]] RuntimeContext resolveArgs(Launch launch, Worksheet& sheet);

/// For when only the settings matter, and not why they are so or whether SGLang takes them.
[[nodiscard]] inline RuntimeContext resolveArgs(Launch launch) {
    CachePlan unused;
    Worksheet sheet(unused);
    return resolveArgs(std::move(launch), sheet);
}

} // namespace kvatlas::sglang
