#include "engines/sglang/args/environ.h"

#include "base/errors.h"
#include "base/scan.h"
#include "base/text.h"
#include "model/model_spec.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>
#include <stdexcept>

namespace kvatlas::sglang {
namespace {

constexpr auto planVariables = std::to_array<std::string_view>({
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_CUDA_ALLOC_CONF",
    "SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN",
    "SGLANG_DISABLE_LAZY_COMPACTION",
    "SGLANG_DSV4_COMPRESSED_KV_LAYOUT",
    "SGLANG_DSV4_COMPRESS_STATE_DTYPE",
    "SGLANG_DSV4_KV_LAYOUT",
    "SGLANG_EMBEDDINGS_SPARSE_HEAD",
    "SGLANG_ENABLE_POST_CAPTURE_KV_SIZING",
    "SGLANG_ENABLE_PP_SPEC",
    "SGLANG_EXPERIMENTAL_ONLINE_C128_MTP",
    "SGLANG_IS_FLASHINFER_AVAILABLE",
    "SGLANG_MAMBA_CONV_DTYPE",
    "SGLANG_MAMBA_SSM_DTYPE",
    "SGLANG_MM_FEATURE_CACHE_MB",
    "SGLANG_OPT_MAMBA_HOST_ONLY_CHECKPOINT",
    "SGLANG_OPT_MAMBA_SKIP_DECODE_LOCK",
    "SGLANG_OPT_SM120_DIRECT_SWA_KV",
    "SGLANG_OPT_SPEC_DECODE_HEADROOM_PAGES",
    "SGLANG_OPT_USE_ONLINE_COMPRESS",
    "SGLANG_PP_LAYER_PARTITION",
    "SGLANG_RAGGED_VERIFY_MODE",
    "SGLANG_SWA_EVICTION_INTERVAL",
    "SGLANG_USE_CUDA_IPC_TRANSPORT",
    "SGLANG_USE_HND_KVCACHE",
    "SGLANG_USE_MODELSCOPE",
    "SGLANG_VLM_CACHE_SIZE_MB",
});

} // namespace

bool affectsPlan(std::string_view variable) {
    return std::ranges::find(planVariables, variable) != planVariables.end();
}

std::span<const std::string_view> variablesOfPlans() {
    return planVariables;
}

std::string Environ::text(std::string_view name) const {
    if (!affectsPlan(name))
        throw std::logic_error(fmt::format("{} is read, but no scenario keeps it", name));
    const auto found = m_given.find(std::string(name));
    return found == m_given.end() ? std::string() : found->second;
}

std::optional<bool> Environ::isTrue(std::string_view name) const {
    const std::string value = scan::lowered(text(name));
    if (value.empty())
        return std::nullopt;
    const bool isYes = scan::isAmong(value, {"true", "1", "yes", "y", "on"});
    if (!isYes && !scan::isAmong(value, {"false", "0", "no", "n", "off"}))
        reject(name, "true or false");
    return isYes;
}

std::optional<Count> Environ::count(std::string_view name) const {
    const std::string value = text(name);
    const std::optional<Count> number = parseCount(scan::trimmed(value));
    if (!value.empty() && (!number || *number > maxTokens))
        reject(name, fmt::format("a whole number from 0 to {}", grouped(maxTokens)));
    return number;
}

std::vector<Count> Environ::counts(std::string_view name) const {
    const std::string value = text(name);
    std::vector<Count> numbers;
    for (const std::string_view part : scan::split(value, ',')) {
        const std::optional<Count> number = parseCount(scan::trimmed(part));
        if (!number || *number > maxTokens)
            reject(name, "counts such as 16,32");
        numbers.push_back(*number);
    }
    return numbers;
}

void Environ::reject(std::string_view name, std::string_view expected) const {
    throw InputError(fmt::format("{}: expected {}, not \"{:.80}\"", name, expected, text(name)));
}

} // namespace kvatlas::sglang
