#include "base/text.h"
#include "engines/vllm/args/readers.h"
#include "engines/vllm/backends/cache_format.h"
#include "model/model_spec.h"

namespace kvatlas::vllm {
namespace {

/// BlockSize in config/cache.py. The multiples of 16 that it lacked are rejected flags, since later releases take them.
std::optional<Count> readBlockSize(FlagValues& flags, const Version& version) {
    const bool isMultipleOf16 = parseCount(flags.text("--block-size").value_or("")).value_or(1) % 16 == 0;
    if (!version.has(Change::AnyBlockSize) && !isMultipleOf16)
        std::ignore = flags.choice("--block-size", {"1", "8", "16", "32", "64", "128"});
    return flags.count("--block-size", maxBlockSize);
}

std::optional<KvCacheLayout> readLayout(const Variables& variables, const Version& version) {
    const std::string name = variables.text("VLLM_KV_CACHE_LAYOUT");
    if (name == "NHD" || name == "HND")
        return name == "NHD" ? KvCacheLayout::LBNHC : KvCacheLayout::LBHNC;
    const bool hasSix = version.has(Change::OneBuffer);
    const std::optional<KvCacheLayout> layout = hasSix ? fromName<KvCacheLayout>(name) : std::nullopt;
    if (!layout && !name.empty()) {
        variables.reject("VLLM_KV_CACHE_LAYOUT",
                         hasSix ? "LBNHC, LBHNC, LHBNC, BLHNC, BLNHC, BHLNC, NHD or HND" : "NHD or HND");
    }
    return layout;
}

std::optional<DType> readStateDtype(FlagValues& flags, std::string_view name) {
    return fromName<DType>(flags.choice(name, {"auto", "float32", "float16", "bfloat16"}).value_or("auto"));
}

/// MambaSSMDType in config/cache.py. In a release without the 8-bit types they are rejected flags.
std::optional<DType> readSsmDtype(FlagValues& flags) {
    const std::string name =
        flags.choice("--mamba-ssm-cache-dtype", {"auto", "float32", "float16", "bfloat16", "int8", "fp8"})
            .value_or("auto");
    return name == "fp8" ? DType::Float8E4M3 : fromName<DType>(name);
}

} // namespace

CacheArgs readCacheArgs(FlagValues& flags, const Variables& variables, const Version& version) {
    const std::optional<Count> bytes = flags.scaledCount("--kv-cache-memory-bytes", maxBudget.count());
    const CacheRecipe recipe = findCacheRecipe(flags.text("--kv-cache-dtype").value_or("auto"), version);
    const std::string mode = flags.choice("--mamba-cache-mode", {"none", "align", "all"}).value_or("");
    return {.blockSize = readBlockSize(flags, version),
            .numGpuBlocksOverride = flags.count("--num-gpu-blocks-override", maxTokens),
            .kvCacheMemoryBytes = bytes ? std::optional(Bytes(*bytes)) : std::nullopt,
            .gpuMemoryUtilization = flags.number("--gpu-memory-utilization", 0.01, 1),
            .enableExtensibleKvCache = flags.isOn("--enable-extensible-kv-cache"),
            .enablePrefixCaching = flags.isOn("--enable-prefix-caching"),
            .cacheDtype = std::string(recipe.format),
            .slidingWindowCacheDtype = std::string(recipe.slidingWindowFormat),
            .skipLayers = flags.list("--kv-cache-dtype-skip-layers"),
            .layout = readLayout(variables, version),
            .kvSharingFastPrefill = flags.isSet("--kv-sharing-fast-prefill"),
            .prefixMatchUnit = flags.text("--prefix-match-unit") == "None"
                                   ? std::nullopt
                                   : flags.count("--prefix-match-unit", maxTokens),
            .checkpointsSharedPrefix = flags.isSet("--enable-mamba-shared-prefix-checkpoint"),
            .replaysWindows = flags.isOn("--swa-bounded-replay").value_or(true),
            .mambaCacheMode = fromName<MambaCacheMode>(mode),
            .mambaBlockSize = flags.count("--mamba-block-size", maxTokens),
            .mambaCacheDtype = readStateDtype(flags, "--mamba-cache-dtype"),
            .mambaSsmCacheDtype = readSsmDtype(flags),
            .isConvStateDimFirst = variables.text("VLLM_SSM_CONV_STATE_LAYOUT") == "DS"};
}

} // namespace kvatlas::vllm
