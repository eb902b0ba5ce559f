#include "engine/backend.h"

#include "engine/deployment.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

enum Feature : unsigned {
    Windows = 1U << 0U,
    CrossAttention = 1U << 1U,
    Sinks = 1U << 2U,
    ScoreTerms = 1U << 3U, ///< ALiBi and soft capping.
    Fp8 = 1U << 4U,
    Borrowing = 1U << 5U,
    Encoders = 1U << 6U,
};
constexpr unsigned usualFeatures = Windows | ScoreTerms | Fp8 | Borrowing;

struct KernelTraits {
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

constexpr KernelTraits flashAttention{{.title = "FlashAttention", .followsLayout = true, .blockMultiple = 16},
                                      usualFeatures | CrossAttention | Sinks | Encoders,
                                      inStepsOf32};
constexpr KernelTraits flashInfer{
    {.title = flashInferTitle, .blocksFirst = true, .followsLayout = true}, usualFeatures, isUsualHeadSize};
constexpr KernelTraits triton{{.title = "Triton", .blockMultiple = 16}, usualFeatures | Sinks, inStepsOf32};
constexpr KernelTraits flex{{.title = flexAttentionTitle}, Encoders};
constexpr KernelTraits tree{{.title = "Tree attention", .blockMultiple = 16}, usualFeatures, inStepsOf32};
constexpr KernelTraits xformers{{.title = "xFormers", .blockMultiple = 16}, Windows | Fp8, inStepsOf8};
constexpr KernelTraits aiter{{.title = "AITER FlashAttention", .blockMultiple = 16}, usualFeatures, isUsualHeadSize};

constexpr Backend flashMla{.title = "FlashMLA", .splitsContext = true};
constexpr Backend cutlassMla{.title = "CUTLASS MLA", .splitsContext = true};
constexpr Backend flashAttentionMla{.title = "FlashAttention MLA", .splitsContext = true};
constexpr Backend flashInferMla{.title = "FlashInfer MLA"};
constexpr Backend tritonMla{.title = "Triton MLA"};
constexpr Backend aiterMla{.title = "AITER MLA"};

bool isAmong(std::string_view name, std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
}

bool isV1Backend(std::string_view name) {
    return isAmong(name, {"FLASH_ATTN_VLLM_V1", "FLASH_ATTN", "PALLAS", "PALLAS_VLLM_V1", "TRITON_ATTN_VLLM_V1",
                          "TRITON_MLA", "CUTLASS_MLA", "FLASHMLA", "FLASHMLA_VLLM_V1", "FLASH_ATTN_MLA", "FLASHINFER",
                          "FLASHINFER_VLLM_V1", "FLASHINFER_MLA", "ROCM_AITER_MLA", "TORCH_SDPA_VLLM_V1",
                          "FLEX_ATTENTION", "TREE_ATTN", "XFORMERS_VLLM_V1"});
}

bool isV0Backend(std::string_view name) {
    return isAmong(name, {"XFORMERS", "ROCM_FLASH", "ROCM_AITER_MLA_VLLM_V1", "ROCM_AITER_FA", "TORCH_SDPA",
                          "TRITON_MLA_VLLM_V1", "IPEX", "DUAL_CHUNK_FLASH_ATTN", "DIFFERENTIAL_FLASH_ATTN"});
}

bool isRocm(const Deployment& deployment) {
    return deployment.accelerator.platform == Platform::Rocm;
}
bool isHopper(const Deployment& deployment) {
    return deployment.accelerator.capability / 10 == 9;
}
bool isBlackwell(const Deployment& deployment) {
    return deployment.accelerator.capability == 100;
}

/// The MLA backend that was asked for, or the one that CUDA tries first.
std::string_view wantedLatentBackend(const Deployment& deployment) {
    if (!deployment.options.backend.empty())
        return deployment.options.backend;
    return isBlackwell(deployment) ? "CUTLASS_MLA" : "FLASHMLA";
}

bool v1TakesFp8(const Deployment& deployment) {
    const std::string& name = deployment.options.backend;
    if (isRocm(deployment))
        return true;
    if (deployment.isLatent())
        return isAmong(wantedLatentBackend(deployment), {"FLASHMLA", "CUTLASS_MLA"});
    if (isBlackwell(deployment) || name == "FLASHINFER")
        return true;
    if (name.empty() || name == "FLASH_ATTN_VLLM_V1")
        return isHopper(deployment) && deployment.options.flashAttentionVersion != 2U;
    return name == "TRITON_ATTN_VLLM_V1" && deployment.accelerator.capability >= 89;
}

std::optional<Backend> findLatentBackend(const Deployment& deployment) {
    const std::string& asked = deployment.options.backend;
    if (isRocm(deployment)) {
        const bool wantsAiter =
            asked.empty() ? deployment.options.aiterLatent || deployment.blockSize == 1 : asked == "ROCM_AITER_MLA";
        if (wantsAiter != (deployment.blockSize == 1) || !isAmong(asked, {"", "ROCM_AITER_MLA", "TRITON_MLA"}))
            return std::nullopt;
        return wantsAiter ? aiterMla : tritonMla;
    }
    const std::string_view name = wantedLatentBackend(deployment);
    if (name == "CUTLASS_MLA")
        return cutlassMla;
    if (name == "FLASHINFER_MLA")
        return flashInferMla;
    if (name == "FLASH_ATTN_MLA")
        return isHopper(deployment) ? std::optional(flashAttentionMla) : std::nullopt;
    if (name.starts_with("FLASHMLA") && isHopper(deployment) && deployment.blockSize == 64)
        return flashMla;
    return asked.empty() || asked == "TRITON_MLA" ? std::optional(tritonMla) : std::nullopt;
}

Backend chooseLatentBackend(const Deployment& deployment, Worksheet& sheet) {
    const std::optional<Backend> backend = findLatentBackend(deployment);
    if (!backend) {
        sheet.refuse("backend_unsupported",
                     fmt::format("The chosen backend cannot run latent attention on this card with blocks of {}.",
                                 deployment.blockSize),
                     "Leave VLLM_ATTENTION_BACKEND and --block-size to their defaults.");
    } else if (deployment.model.slidingWindow && deployment.options.slidingWindow) {
        sheet.refuse("backend_unsupported", "No backend runs latent attention with a sliding window.",
                     "Remove sliding_window from the config.");
    } else if (backend->title == tritonMla.title && deployment.hasQuantizedCache()) {
        sheet.refuse("backend_unsupported", "Triton MLA cannot use an fp8 cache.", "Remove --kv-cache-dtype.");
    }
    return backend.value_or(tritonMla);
}

const KernelTraits& findKernels(const Deployment& deployment, Count headSize) {
    if (isRocm(deployment))
        return deployment.options.aiterAttention ? aiter : triton;
    static constexpr std::array<std::pair<std::string_view, const KernelTraits*>, 6> byName = {
        {{"FLASHINFER", &flashInfer},
         {"FLEX_ATTENTION", &flex},
         {"TRITON_ATTN_VLLM_V1", &triton},
         {"FLASH_ATTN", &flashAttention},
         {"TREE_ATTN", &tree},
         {"XFORMERS_VLLM_V1", &xformers}}};
    for (const auto& [name, kernels] : byName) {
        if (name == deployment.options.backend)
            return *kernels;
    }
    const auto suits = [&](const KernelTraits& kernels) {
        return kernels.takesHeadSize(headSize) && deployment.dtype != DType::Float32;
    };
    if (isBlackwell(deployment) && suits(flashInfer))
        return flashInfer;
    if (deployment.accelerator.capability < 80)
        return flex;
    if (deployment.model.traits.hasSinks && !isHopper(deployment))
        return triton;
    return suits(flashAttention) ? flashAttention : flex;
}

/// The first thing that the model needs and the kernels lack; empty if there is none.
std::string missingFeature(const Deployment& deployment, const KernelTraits& kernels, Count headSize) {
    const ModelSpec& model = deployment.model;
    const bool borrows = std::ranges::any_of(model.layers, [](const auto& layer) { return !!layer.borrowsFrom; });
    const std::array<std::tuple<Feature, bool, std::string_view>, 7> needs = {{
        {Windows, model.hasReach(Reach::SlidingWindow), "a sliding window"},
        {CrossAttention, model.hasReach(Reach::Encoder), "cross-attention"},
        {Sinks, model.traits.hasSinks && !isBlackwell(deployment), "attention sinks"},
        {ScoreTerms, model.traits.hasAlibi || model.traits.capsLogits, "ALiBi or soft-capped logits"},
        {Fp8, deployment.hasQuantizedCache(), "an fp8 cache"},
        {Borrowing, borrows, "a cache shared between layers"},
        {Encoders, !model.traits.causal, "an encoder"},
    }};
    const bool isBeforeVersion3 =
        &kernels == &flashAttention && (!isHopper(deployment) || deployment.options.flashAttentionVersion == 2U);
    const unsigned features = kernels.features & ~(isBeforeVersion3 ? Fp8 | Sinks : 0U);
    for (const auto& [feature, isNeeded, title] : needs) {
        if (isNeeded && (features & feature) == 0)
            return std::string(title);
    }
    return kernels.takesHeadSize(headSize) ? std::string() : fmt::format("a head size of {}", headSize);
}

} // namespace

void settleGpuBlockSize(Deployment& deployment) {
    if (deployment.blockSize == 0)
        deployment.setBlockSize(16, "the default on a GPU");
    if (!deployment.isLatent() || isRocm(deployment))
        return;
    const std::string_view name = wantedLatentBackend(deployment);
    if (name == "FLASHMLA" && isHopper(deployment))
        deployment.setBlockSize(64, "forced by FlashMLA");
    else if (name == "CUTLASS_MLA")
        deployment.setBlockSize(128, "forced by CUTLASS MLA");
    else if (name == "FLASHINFER_MLA" && deployment.blockSize != 32)
        deployment.setBlockSize(64, "forced by FlashInfer MLA");
}

std::string gpuReasonForV0(const Deployment& deployment) {
    const std::string& name = deployment.options.backend;
    if (isV0Backend(name))
        return "VLLM_ATTENTION_BACKEND=" + name;
    if (!name.empty() && !isV1Backend(name)) {
        throw InputError(fmt::format("VLLM_ATTENTION_BACKEND: vLLM 0.10.2 has no \"{:.80}\"; it has FLASH_ATTN, "
                                     "FLASHINFER, TRITON_ATTN_VLLM_V1, FLEX_ATTENTION, FLASHMLA, TRITON_MLA and others",
                                     name));
    }
    if (deployment.hasQuantizedCache() && !v1TakesFp8(deployment))
        return "an fp8 cache with this card and backend";
    return "";
}

Backend chooseGpuBackend(const Deployment& deployment, Worksheet& sheet) {
    if (deployment.isLatent())
        return chooseLatentBackend(deployment, sheet);
    const Count headSize = std::get<Attention>(deployment.model.attention.value()).headSize;
    const KernelTraits& kernels = findKernels(deployment, headSize);
    if (const std::string missing = missingFeature(deployment, kernels, headSize); !missing.empty()) {
        const bool wasAskedFor = !deployment.options.backend.empty();
        sheet.refuse("backend_unsupported",
                     fmt::format("{} cannot run {}{}.", kernels.backend.title, missing,
                                 wasAskedFor ? "" : ", and it is the backend for this card, dtype and head size"),
                     wasAskedFor ? "Unset VLLM_ATTENTION_BACKEND, or choose another backend with it."
                                 : "Use a 16-bit --dtype, or choose a backend with VLLM_ATTENTION_BACKEND.");
    }
    Backend backend = kernels.backend;
    backend.needsHeadsFirst = &kernels == &flashInfer && deployment.accelerator.capability >= 100;
    return backend;
}

} // namespace kvatlas
