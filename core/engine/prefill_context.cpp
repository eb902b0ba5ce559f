#include "engine/prefill_context.h"

#include "engine/profile.h"

#include <fmt/core.h>

namespace kvatlas {

void checkPrefillRanks(const Deployment& deployment, Worksheet& sheet) {
    const ServeOptions& options = deployment.options;
    const Count prefill = options.prefillContextParallel;
    const Count decode = options.contextParallel;
    if (decode != 1 && decode != prefill && decode != prefill * options.tensorParallel) {
        sheet.refuse("pcp_unsupported",
                     fmt::format("Decode context parallelism must span the {} prefill ranks, or all {} ranks of a "
                                 "stage, not {}.",
                                 prefill, prefill * options.tensorParallel, decode),
                     fmt::format("Use --decode-context-parallel-size {}.", prefill));
    }
}

void checkPrefillContext(const Deployment& deployment, Worksheet& sheet) {
    using enum Speculation::Method;
    const ServeOptions& options = deployment.options;
    const ModelSpec& model = deployment.model;
    if (options.prefillContextParallel == 1)
        return;
    if (!deployment.isOnGpu()) {
        sheet.unmodelled("--prefill-context-parallel-size adds ranks that may split each request's cache here.");
        return;
    }
    const auto before = [&](int minor) { return deployment.engine.vllm < Release{0, minor, 0}; };
    const bool splits = options.contextParallel > 1;
    const bool isGlm = model.type == "glm_moe_dsa";
    const bool takesGraphs = !before(33) && (isGlm || model.type == "deepseek_v32");
    const bool takesDraft =
        !options.speculation ||
        (!before(30) && (options.speculation->method == OwnDraftLayers || options.speculation->method == DSpark));
    const std::array<std::pair<bool, std::string_view>, 11> obstacles = {{
        {before(26), "on a GPU in this release"},
        {!deployment.isLatent() || model.state.has_value(), "unless every layer has latent attention"},
        {before(32) && options.pipelineParallel > 1, "with pipeline stages in this release"},
        {model.traits.multimodal && !options.textOnly, "with image or audio inputs"},
        {options.lora, "with LoRA"},
        {!takesDraft, "with this kind of speculation"},
        {splits && !before(30) && !model.traits.sparse, "with decode context parallelism, unless attention is sparse"},
        {model.traits.sparse && !takesGraphs && (!splits || before(30)) && !options.runsEagerly,
         "for this model without --enforce-eager"},
        {before(30) && options.capturesGraphs && deployment.accelerator.platform == Platform::Cuda,
         "with full CUDA graphs in this release"},
        {splits && !before(30) && options.exchangesAllToAll.value_or(isGlm), "without --dcp-comm-backend ag_rs"},
        {splits && !before(30) && options.cacheDtype != "fp8_ds_mla",
         "with decode context parallelism, unless the cache is fp8_ds_mla"},
    }};
    if (const auto* found = std::ranges::find(obstacles, true, &std::pair<bool, std::string_view>::first);
        found != obstacles.end()) {
        sheet.refuse("pcp_unsupported", fmt::format("Prefill context parallelism does not work {}.", found->second),
                     "Remove --prefill-context-parallel-size.");
    }
    sheet.remark(fmt::format("Each rank here stands for {} prefill context ranks, which {}.",
                             options.prefillContextParallel,
                             splits ? "split every request's tokens" : "all hold the same cache, and add no room"));
}

} // namespace kvatlas
