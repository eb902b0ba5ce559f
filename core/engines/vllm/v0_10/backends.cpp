#include "engines/vllm/v0_10/backends.h"

#include "base/scan.h"

#include <fmt/core.h>

namespace kvatlas::vllm::v0_10 {
namespace {

enum Feature : unsigned {
    Windows = 1U << 0U,
    CrossAttention = 1U << 1U,
    Sinks = 1U << 2U,
    ScoreTerms = 1U << 3U, ///< ALiBi and soft capping.
    Fp8 = 1U << 4U,
    KvSharing = 1U << 5U,
    Encoders = 1U << 6U,
};
constexpr unsigned usualFeatures = Windows | ScoreTerms | Fp8 | KvSharing;

struct BackendTraits {
    Backend backend;
    unsigned features = 0;
    bool (*takesHeadSize)(Count) = [](Count) { return true; };
};

constexpr bool inStepsOf32(Count size) {
    return size % 32 == 0 && size <= 256;
}
constexpr bool inStepsOf8(Count size) {
    return size % 8 == 0 && size >= 32 && size <= 256;
}
constexpr bool isUsualHeadSize(Count size) {
    return size == 64 || size == 128 || size == 256;
}

constexpr BackendTraits flashAttention{{.title = "FlashAttention", .kernelBlockMultiple = 16, .supportsHnd = true},
                                       usualFeatures | CrossAttention | Sinks | Encoders,
                                       inStepsOf32};
constexpr BackendTraits flashInfer{
    {.title = "FlashInfer", .blocksFirst = true, .supportsHnd = true, .usesFlashInferWorkspace = true},
    usualFeatures,
    isUsualHeadSize};
constexpr BackendTraits triton{{.title = "Triton", .kernelBlockMultiple = 16}, usualFeatures | Sinks, inStepsOf32};
constexpr BackendTraits flex{{.title = "FlexAttention"}, Encoders};
constexpr BackendTraits tree{{.title = "Tree attention", .kernelBlockMultiple = 16}, usualFeatures, inStepsOf32};
constexpr BackendTraits xformers{{.title = "xFormers", .kernelBlockMultiple = 16}, Windows | Fp8, inStepsOf8};
constexpr BackendTraits aiter{
    {.title = "AITER FlashAttention", .kernelBlockMultiple = 16}, usualFeatures, isUsualHeadSize};

constexpr Backend flashMla{.title = "FlashMLA", .supportsDcp = true};
constexpr Backend cutlassMla{.title = "CUTLASS MLA", .supportsDcp = true};
constexpr Backend flashAttentionMla{.title = "FlashAttention MLA", .supportsDcp = true};
constexpr Backend flashInferMla{.title = "FlashInfer MLA", .usesFlashInferWorkspace = true};
constexpr Backend tritonMla{.title = "Triton MLA", .id = AttentionBackendEnum::TritonMla};
constexpr Backend aiterMla{.title = "AITER MLA"};

bool isV1Backend(std::string_view name) {
    return scan::isAmong(name, {"FLASH_ATTN_VLLM_V1", "FLASH_ATTN", "PALLAS", "PALLAS_VLLM_V1", "TRITON_ATTN_VLLM_V1",
                                "TRITON_MLA", "CUTLASS_MLA", "FLASHMLA", "FLASHMLA_VLLM_V1", "FLASH_ATTN_MLA",
                                "FLASHINFER", "FLASHINFER_VLLM_V1", "FLASHINFER_MLA", "ROCM_AITER_MLA",
                                "TORCH_SDPA_VLLM_V1", "FLEX_ATTENTION", "TREE_ATTN", "XFORMERS_VLLM_V1"});
}

bool isV0Backend(std::string_view name) {
    return scan::isAmong(name, {"XFORMERS", "ROCM_FLASH", "ROCM_AITER_MLA_VLLM_V1", "ROCM_AITER_FA", "TORCH_SDPA",
                                "TRITON_MLA_VLLM_V1", "IPEX", "DUAL_CHUNK_FLASH_ATTN", "DIFFERENTIAL_FLASH_ATTN"});
}

bool isRocm(const VllmConfig& config) {
    return config.card.platform == Platform::Rocm;
}
bool isHopper(const VllmConfig& config) {
    return config.generation() == 9;
}
bool isBlackwell(const VllmConfig& config) {
    return config.card.capability == 100;
}

/// The MLA backend that was asked for, or the one that CUDA tries first.
std::string_view wantedMlaBackend(const VllmConfig& config) {
    if (!config.attention.backend.empty())
        return config.attention.backend;
    return isBlackwell(config) ? "CUTLASS_MLA" : "FLASHMLA";
}

/// is_kv_cache_dtype_supported
bool v1TakesFp8(const VllmConfig& config) {
    const std::string& name = config.attention.backend;
    if (isRocm(config))
        return true;
    if (config.usesMla())
        return scan::isAmong(wantedMlaBackend(config), {"FLASHMLA", "CUTLASS_MLA"});
    if (isBlackwell(config) || name == "FLASHINFER")
        return true;
    if (name.empty() || name == "FLASH_ATTN_VLLM_V1")
        return isHopper(config) && config.attention.flashAttnVersion != 2U;
    return name == "TRITON_ATTN_VLLM_V1" && config.card.capability >= 89;
}

std::optional<Backend> findMlaBackend(const VllmConfig& config) {
    const std::string& asked = config.attention.backend;
    if (isRocm(config)) {
        const bool wantsAiter = asked.empty() ? config.args.attention.usesAiterMla || config.blocks.blockSize == 1
                                              : asked == "ROCM_AITER_MLA";
        if (wantsAiter != (config.blocks.blockSize == 1) || !scan::isAmong(asked, {"", "ROCM_AITER_MLA", "TRITON_MLA"}))
            return std::nullopt;
        return wantsAiter ? aiterMla : tritonMla;
    }
    const std::string_view name = wantedMlaBackend(config);
    if (name == "CUTLASS_MLA")
        return cutlassMla;
    if (name == "FLASHINFER_MLA")
        return flashInferMla;
    if (name == "FLASH_ATTN_MLA")
        return isHopper(config) ? std::optional(flashAttentionMla) : std::nullopt;
    if (name.starts_with("FLASHMLA") && isHopper(config) && config.blocks.blockSize == 64)
        return flashMla;
    return asked.empty() || asked == "TRITON_MLA" ? std::optional(tritonMla) : std::nullopt;
}

Backend chooseMlaBackend(const VllmConfig& config, Worksheet& sheet) {
    const std::optional<Backend> backend = findMlaBackend(config);
    if (!backend) {
        sheet.refuse("backend_unsupported",
                     fmt::format("The chosen attention backend cannot run MLA on this card with blocks of {}.",
                                 config.blocks.blockSize),
                     "Leave VLLM_ATTENTION_BACKEND and --block-size to their defaults.");
    } else if (config.model.slidingWindow && config.args.model.usesSlidingWindow) {
        sheet.refuse("backend_unsupported", "No attention backend runs MLA with a sliding window.",
                     "Remove sliding_window from the config.");
    } else if (backend->id == AttentionBackendEnum::TritonMla && config.hasQuantizedCache()) {
        sheet.refuse("backend_unsupported", "Triton MLA cannot use an fp8 cache.", "Remove --kv-cache-dtype.");
    }
    return backend.value_or(tritonMla);
}

const BackendTraits& findBackend(const VllmConfig& config, Count headSize) {
    if (isRocm(config))
        return config.args.attention.usesAiterMha ? aiter : triton;
    static constexpr std::array<std::pair<std::string_view, const BackendTraits*>, 6> byName = {
        {{"FLASHINFER", &flashInfer},
         {"FLEX_ATTENTION", &flex},
         {"TRITON_ATTN_VLLM_V1", &triton},
         {"FLASH_ATTN", &flashAttention},
         {"TREE_ATTN", &tree},
         {"XFORMERS_VLLM_V1", &xformers}}};
    for (const auto& [name, kernels] : byName) {
        if (name == config.attention.backend)
            return *kernels;
    }
    const auto suits = [&](const BackendTraits& kernels) {
        return kernels.takesHeadSize(headSize) && config.dtype != DType::Float32;
    };
    if (isBlackwell(config) && suits(flashInfer))
        return flashInfer;
    if (config.card.capability < 80)
        return flex;
    if (config.model.traits.hasSinks && !isHopper(config))
        return triton;
    return suits(flashAttention) ? flashAttention : flex;
}

/// The first thing that the model needs and the kernels lack; empty if there is none.
std::string missingFeature(const VllmConfig& config, const BackendTraits& kernels, Count headSize) {
    const ModelSpec& model = config.model;
    const bool sharesCache =
        std::ranges::any_of(model.layers, [](const auto& layer) { return !!layer.kvSharingTarget; });
    const std::array<std::tuple<Feature, bool, std::string_view>, 7> needs = {{
        {Windows, model.hasReach(Reach::SlidingWindow), "a sliding window"},
        {CrossAttention, model.hasReach(Reach::Encoder), "cross-attention"},
        {Sinks, model.traits.hasSinks && !isBlackwell(config), "attention sinks"},
        {ScoreTerms, model.traits.hasAlibi || model.traits.capsLogits, "ALiBi or soft-capped logits"},
        {Fp8, config.hasQuantizedCache(), "an fp8 cache"},
        {KvSharing, sharesCache, "a cache shared between layers"},
        {Encoders, !model.traits.causal, "an encoder"},
    }};
    const bool isBeforeVersion3 =
        &kernels == &flashAttention && (!isHopper(config) || config.attention.flashAttnVersion == 2U);
    const unsigned features = kernels.features & ~(isBeforeVersion3 ? Fp8 | Sinks : 0U);
    for (const auto& [feature, isNeeded, title] : needs) {
        if (isNeeded && (features & feature) == 0)
            return std::string(title);
    }
    return kernels.takesHeadSize(headSize) ? std::string() : fmt::format("a head size of {}", headSize);
}

} // namespace

BlockSizes withForcedBlockSize(BlockSizes blocks, const VllmConfig& config) {
    if (blocks.blockSize == 0)
        blocks.setBlockSize(16, "the default on a GPU");
    if (!config.usesMla() || isRocm(config))
        return blocks;
    const std::string_view name = wantedMlaBackend(config);
    if (name == "FLASHMLA" && isHopper(config))
        blocks.setBlockSize(64, "forced by FlashMLA");
    else if (name == "CUTLASS_MLA")
        blocks.setBlockSize(128, "forced by CUTLASS MLA");
    else if (name == "FLASHINFER_MLA" && blocks.blockSize != 32)
        blocks.setBlockSize(64, "forced by FlashInfer MLA");
    return blocks;
}

std::string gpuReasonForV0(const VllmConfig& config) {
    const std::string& name = config.attention.backend;
    if (isV0Backend(name))
        return "VLLM_ATTENTION_BACKEND=" + name;
    if (!name.empty() && !isV1Backend(name)) {
        throw InputError(fmt::format("VLLM_ATTENTION_BACKEND: vLLM 0.10.2 has no \"{:.80}\"; it has FLASH_ATTN, "
                                     "FLASHINFER, TRITON_ATTN_VLLM_V1, FLEX_ATTENTION, FLASHMLA, TRITON_MLA and others",
                                     name));
    }
    if (config.hasQuantizedCache() && !v1TakesFp8(config))
        return "an fp8 cache with this card and backend";
    return "";
}

Backend chooseGpuBackend(const VllmConfig& config, Worksheet& sheet) {
    if (config.usesMla())
        return chooseMlaBackend(config, sheet);
    const Count headSize = std::get<Attention>(config.model.attention.value()).headSize;
    const BackendTraits& kernels = findBackend(config, headSize);
    if (const std::string missing = missingFeature(config, kernels, headSize); !missing.empty()) {
        const bool wasAskedFor = !config.attention.backend.empty();
        sheet.refuse("backend_unsupported",
                     fmt::format("{} cannot run {}{}.", kernels.backend.title, missing,
                                 wasAskedFor ? "" : ", and it is the backend for this card, dtype and head size"),
                     wasAskedFor ? "Unset VLLM_ATTENTION_BACKEND, or choose another backend with it."
                                 : "Use a 16-bit --dtype, or choose a backend with VLLM_ATTENTION_BACKEND.");
    }
    Backend backend = kernels.backend;
    backend.requiresHnd = &kernels == &flashInfer && config.card.capability >= 100;
    return backend;
}

} // namespace kvatlas::vllm::v0_10
