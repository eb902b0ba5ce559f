#include "engines/vllm/backends/registry.h"

#include <array>

// The backends for standard attention on NVIDIA cards. Those written in Triton or PyTorch run on ROCm too.
namespace kvatlas::vllm {
namespace {

Count largestFlashAttnBlock(const SelectorConfig& layer) {
    if (!layer.has(Change::FlashAttnLargeBlocks))
        return 64;
    // On larger blocks the kernels would read, as NaNs, the float32 state that a page held before.
    const VllmConfig& config = layer.config;
    const bool hasFloat32State = config.model.traits.hybrid && (config.args.cache.mambaCacheDtype == DType::Float32 ||
                                                                config.ssmDtype() == DType::Float32);
    return hasFloat32State && !layer.has(Change::FlashAttnLargeBlocksBesideState) ? 64 : 0;
}

bool hasHopperFp8Head512(const SelectorConfig& layer) {
    return layer.has(Change::FlashAttn4Fp8OnHopper) && layer.generation() == 9 && layer.format.isE4M3() &&
           layer.attention.headSize == 512;
}

/// The one block size of a FlashAttention 4 kernel that takes no other: get_supported_kernel_block_sizes.
std::optional<Count> fixedFlashAttnBlock(const SelectorConfig& layer) {
    if (hasHopperFp8Head512(layer))
        return 64;
    const bool usesHead256Kernel = layer.has(Change::FlashAttn4Head256Kernel) &&
                                   !layer.has(Change::FlashAttn4AnyHead256) && layer.generation() == 10 &&
                                   layer.attention.headSize == 256 && layer.flashAttnVersion() == 4;
    return usesHead256Kernel ? std::optional<Count>(128) : std::nullopt;
}

/// flash_attn_supports_kv_cache_dtype in v1/attention/backends/fa_utils.py
bool flashAttnTakesFp8(const SelectorConfig& layer) {
    const int version = layer.flashAttnVersion();
    if (version == 3)
        return layer.has(Change::FlashAttnDropsE5m2) ? layer.format.isE4M3() : layer.format.isPerTensorFp8();
    const bool suitsHopper = hasHopperFp8Head512(layer) ||
                             (layer.has(Change::FlashAttn4Fp8HeadSizes) && layer.hasHeadSize({64, 96, 128, 192, 256}));
    return version == 4 && layer.has(Change::FlashAttn4Fp8) && layer.format.isE4M3() &&
           (layer.generation() == 10 || suitsHopper);
}

/// v1/attention/backends/flash_attn.py
BackendClass flashAttnClass(const SelectorConfig& layer) {
    const int generation = layer.generation();
    const Count size = layer.attention.headSize;
    const bool takesHead512 = layer.has(Change::FlashAttnHead512) && generation >= 9 && generation <= 11;
    return {{.title = "FlashAttention",
             .kernelBlockMultiple = fixedFlashAttnBlock(layer).value_or(16),
             .largestKernelBlock = fixedFlashAttnBlock(layer).value_or(largestFlashAttnBlock(layer)),
             .blocksFirst = layer.has(Change::BlocksFirst),
             .packsKeyValue = layer.has(Change::PackedKeyValue),
             .supportsHnd = true,
             .supportsCrossLayerBlocks = true,
             .supportsDcp = true},
            {.computeCapability = generation >= 8,
             .headSize = size % (layer.has(Change::FlashAttnHeadsInEights) ? 8 : 32) == 0 &&
                         size <= (takesHead512 ? 512U : 256U),
             .kvCacheDtype = layer.hasPlainCache() || flashAttnTakesFp8(layer),
             .sink = layer.flashAttnVersion() > 2,
             .mmPrefix = layer.has(Change::FlashAttnMmPrefix) && layer.flashAttnVersion() == 4 &&
                         (generation != 9 || !layer.format.isQuantized()),
             .encoderOnly = true,
             .encoderDecoder = true,
             .batchInvariance = true}};
}

/// Only the TRT-LLM kernels, for grouped queries on Blackwell, take more than 64 tokens.
Count largestFlashInferBlock(const SelectorConfig& layer) {
    const Count ranks = layer.config.args.parallel.tpSize;
    const Attention& attention = layer.attention;
    const bool groupsQueries = attention.queryHeads / ranks / std::max<Count>(1, attention.kvHeads / ranks) > 1;
    const bool suitsHead = attention.headSize <= 256 || !layer.has(Change::FlashInferSmallBlocksForWideHeads);
    const bool usesTrtllm = layer.generation() == 10 && groupsQueries && suitsHead && !layer.useMmPrefix();
    return usesTrtllm && layer.has(Change::FlashInferLargeBlocks) ? 1024 : 64;
}

bool flashInferTakesNvfp4(const SelectorConfig& layer) {
    if (layer.format.family != CacheFormat::Family::Nvfp4)
        return false;
    // Other cards have the plain format alone, through FlashInfer's FA2 kernels.
    return layer.generation() == 10 || (layer.has(Change::FlashInferNvfp4OnFa2) && layer.format.name == "nvfp4" &&
                                        layer.attention.headSize != 64 && !layer.attention.hasSinks);
}

/// v1/attention/backends/flashinfer.py
BackendClass flashInferClass(const SelectorConfig& layer) {
    using enum KvCacheLayout;
    static constexpr std::array blackwellLayouts = {LBHNC, BLHNC};
    static constexpr std::array otherLayouts = {LBNHC, LBHNC, BLNHC, BLHNC, BHLNC};
    const VllmConfig& config = layer.config;
    const int generation = layer.generation();
    const bool isDefaultOnBlackwell = generation == 10 && config.attention.backend.empty();
    return {{.title = "FlashInfer",
             .kernelBlockMultiple = 16,
             .largestKernelBlock = largestFlashInferBlock(layer),
             .blocksFirst = true,
             .packsKeyValue = layer.has(Change::PackedKeyValue),
             .supportsHnd = true,
             .requiresHnd = generation == 10,
             .supportsCrossLayerBlocks = true,
             .supportedLayouts = generation == 10 ? std::span<const KvCacheLayout>(blackwellLayouts) : otherLayouts,
             .customizesSpecFor = CacheFormat::Family::Nvfp4,
             .supportsDcp = true,
             .usesFlashInferWorkspace = true},
            {.computeCapability = config.card.capability >= (layer.has(Change::FlashInferDropsTuring) ? 80 : 75),
             .headSize = layer.hasHeadSize({64, 128, 256}) ||
                         (layer.hasHeadSize({512}) && layer.has(Change::FlashInferHead512)),
             .kvCacheDtype = layer.hasPlainCache() || layer.format.isPerTensorFp8() || flashInferTakesNvfp4(layer),
             .sink = generation == 10 || (generation == 12 && layer.has(Change::FlashInferSinksOnSm120)) ||
                     (generation == 9 && layer.has(Change::FlashInferSinksOnHopper)),
             .mmPrefix = layer.has(Change::FlashInferMmPrefix) && !isDefaultOnBlackwell &&
                         !config.model.traits.capsLogits && config.args.parallel.dcpSize == 1}};
}

/// v1/attention/backends/triton_attn.py
BackendClass tritonAttnClass(const SelectorConfig& layer) {
    return {{.title = "Triton",
             .kernelBlockMultiple = 16,
             .blocksFirst = true,
             .packsKeyValue = layer.has(Change::PackedKeyValue),
             .supportsHnd = layer.has(Change::TritonHnd),
             .supportsCrossLayerBlocks = layer.has(Change::TritonCrossLayerBlocks),
             .customizesSpecFor = CacheFormat::Family::TokenScaled},
            {.headSize = layer.attention.headSize >= 32,
             .kvCacheDtype = layer.hasPlainCache() || layer.format.isPerTensorFp8() ||
                             layer.format.family == CacheFormat::Family::TokenScaled,
             .float32 = true,
             .sink = true,
             .mmPrefix = true,
             .encoderOnly = layer.has(Change::TritonEncoders),
             .encoderDecoder = layer.has(Change::TritonEncoders),
             .batchInvariance = true}};
}

/// v1/attention/backends/flex_attention.py
BackendClass flexAttentionClass(const SelectorConfig& layer) {
    static constexpr std::array layouts = {KvCacheLayout::LBNHC};
    return {{.title = "FlexAttention",
             .kernelBlockMultiple = layer.has(Change::FlexBlocksOf16) ? 16U : 1U,
             .blocksFirst = layer.has(Change::BlocksFirst),
             .packsKeyValue = layer.has(Change::PackedKeyValue),
             .tokensOutsideHalves = layer.has(Change::BlocksFirst),
             .supportsCrossLayerBlocks = layer.has(Change::BlocksFirst),
             .supportedLayouts = layouts},
            {.kvCacheDtype = layer.hasPlainCache(),
             .float32 = true,
             .mmPrefix = true,
             .encoderOnly = true,
             .batchInvariance = layer.has(Change::FlexInvariant)}};
}

/// v1/attention/backends/turboquant_attn.py
BackendClass turboQuantClass(const SelectorConfig& layer) {
    static constexpr std::array layouts = {KvCacheLayout::LBNHC};
    return {{.title = "TurboQuant",
             .kernelBlockMultiple = 16,
             .largestKernelBlock = 128,
             .blocksFirst = layer.has(Change::BlocksFirst),
             .packsKeyValue = true,
             .supportedLayouts = layouts},
            {.slidingWindow = !layer.has(Change::SelectorChecksWindow),
             .kvCacheDtype = layer.format.family == CacheFormat::Family::TurboQuant}};
}

/// v1/attention/backends/triton_flash_attn.py: Triton prefills the images, on FlashAttention's cache.
BackendClass tritonFlashAttnClass(const SelectorConfig& layer) {
    auto [backend, flashAttn] = flashAttnClass(layer);
    backend.title = "Triton with FlashAttention";
    backend.supportsCrossLayerBlocks = false;
    return {backend,
            {.computeCapability = layer.generation() == 9,
             .headSize = layer.hasHeadSize({256, 512}),
             .kvCacheDtype = flashAttn.kvCacheDtype,
             .sink = flashAttn.sink,
             .mmPrefix = true}};
}

/// v1/attention/backends/triton_flashinfer.py: the same on FlashInfer's cache.
BackendClass tritonFlashInferClass(const SelectorConfig& layer) {
    const Backend flashInfer = flashInferClass(layer).backend;
    return {{.title = "Triton with FlashInfer",
             .kernelBlockMultiple = 64,
             .largestKernelBlock = flashInfer.largestKernelBlock,
             .blocksFirst = true,
             .packsKeyValue = flashInfer.packsKeyValue,
             .supportsHnd = true,
             .requiresHnd = flashInfer.requiresHnd,
             .supportedLayouts = flashInfer.supportedLayouts,
             .supportsDcp = true},
            {.computeCapability = layer.generation() == 10,
             .headSize = layer.hasHeadSize({256, 512}),
             .kvCacheDtype = layer.hasPlainCache() || layer.format.isPerTensorFp8(),
             .sink = true,
             .mmPrefix = true}};
}

} // namespace

std::span<const BackendRow> cudaBackends() {
    using enum AttentionBackendEnum;
    static constexpr auto rows = std::to_array<BackendRow>({
        {FlashAttn, "FLASH_ATTN", flashAttnClass},
        {FlashInfer, "FLASHINFER", flashInferClass},
        {TritonAttn, "TRITON_ATTN", tritonAttnClass},
        {FlexAttention, "FLEX_ATTENTION", flexAttentionClass},
        {TurboQuant, "TURBOQUANT", turboQuantClass},
        {TritonFlashAttn, "TRITON_FLASH_ATTN", tritonFlashAttnClass},
        {TritonFlashInfer, "TRITON_FLASHINFER", tritonFlashInferClass},
    });
    return rows;
}

} // namespace kvatlas::vllm
