#include "engines/vllm/log/choices.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/vllm/backends/registry.h"

#include <algorithm>
#include <array>
#include <set>

namespace kvatlas::vllm {
namespace {

std::set<std::string> loggedBatches(const std::vector<LogLine>& lines) {
    std::set<std::string> sizes;
    for (const LogLine& line : lines) {
        if (const auto size = line.topic == LogTopic::Batch ? parseCount(line.values[0]) : std::nullopt)
            sizes.insert(std::to_string(*size));
    }
    // A scheduler's config that is made only for its defaults prints this one too.
    if (sizes.size() > 1)
        sizes.erase("2048");
    return sizes;
}

/// Its name for --attention-backend; empty if the line is about other kernels, such as those of experts or of vision.
std::string loggedBackend(const LogLine& line, const Version& version) {
    static constexpr auto inWords = std::to_array<std::pair<std::string_view, std::string_view>>(
        {{"Flash Attention", "FLASH_ATTN"},
         {"FlashInfer", "FLASHINFER"},
         {"Triton", "TRITON_ATTN"},
         {"Triton Attention", "TRITON_ATTN"},
         {"FlexAttention", "FLEX_ATTENTION"},
         {"Tree Attention", "TREE_ATTN"},
         {"XFormers", "XFORMERS_VLLM_V1"},
         {"FlashMLA", "FLASHMLA"},
         {"Cutlass MLA", "CUTLASS_MLA"},
         {"Triton MLA", "TRITON_MLA"},
         {"FlashInfer MLA", "FLASHINFER_MLA"},
         {"FlashAttention MLA", "FLASH_ATTN_MLA"},
         {"AITER MLA", "ROCM_AITER_MLA"},
         {"Aiter Flash Attention", "ROCM_AITER_FA"},
         {"Rocm Attention", "ROCM_ATTN"},
         {"Aiter Unified Attention", "ROCM_AITER_UNIFIED_ATTN"}});
    std::string name = scan::replaced(line.values[0], "AttentionBackendEnum.", "");
    if (line.platform == "rocm")
        return name;
    if (std::optional<std::string> selected = selectedBackendIn(line))
        return std::move(*selected);
    if (line.values[1].starts_with("for "))
        return "";
    const auto* worded = std::ranges::find(inWords, name, [](const auto& each) { return each.first; });
    name = worded != inWords.end() ? worded->second : isModelledBackend(name) ? std::string_view(name) : "";
    return name == "TRITON_ATTN" && !version.has(Change::TritonBackendRenamed) ? "TRITON_ATTN_VLLM_V1" : name;
}

/// format_layer_backends in model_inspection.py. Empty for a backend that is not modelled, as those of states are not.
std::string backendInRow(const LogLine& line) {
    const std::string name = line.values[2].substr(0, line.values[2].find(' '));
    const bool isOfTower = std::ranges::any_of(std::array{"vision", "visual", "audio"},
                                               [&](const char* part) { return scan::holds(line.values[3], part); });
    return isModelledBackend(name) && !isOfTower ? name : "";
}

/// Several values mean that layers or processes differ by themselves.
std::optional<LoggedChoice> soleChoice(const char* setting, const std::set<std::string>& values) {
    return values.size() == 1 ? std::optional(LoggedChoice{setting, *values.begin()}) : std::nullopt;
}

} // namespace

std::optional<std::string> selectedBackendIn(const LogLine& line) {
    if (line.topic != LogTopic::Backend || !line.values[0].ends_with(" attention") ||
        !line.values[1].starts_with("out of"))
        return std::nullopt;
    const std::string name = scan::replaced(line.values[0], "AttentionBackendEnum.", "");
    return name.substr(0, name.find(' '));
}

LoggedChoices readLogChoices(const std::vector<LogLine>& lines, const Version& version) {
    std::set<std::string> backends;
    std::set<std::string> layouts;
    for (const LogLine& line : lines) {
        if (line.topic == LogTopic::Backend)
            backends.insert(loggedBackend(line, version));
        else if (line.topic == LogTopic::BackendRow && line.values[0].empty())
            backends.insert(backendInRow(line));
        else if (line.topic == LogTopic::Layout && line.values[0].size() <= 5)
            layouts.insert(line.values[0]);
    }
    backends.erase("");
    const char* backendSetting =
        version.has(Change::AttentionVariablesRemoved) ? "--attention-backend" : "VLLM_ATTENTION_BACKEND";
    return {.batch = soleChoice("--max-num-batched-tokens", loggedBatches(lines)),
            .backend = soleChoice(backendSetting, backends),
            .layout = soleChoice("VLLM_KV_CACHE_LAYOUT", layouts)};
}

} // namespace kvatlas::vllm
