#include "engines/vllm/config/checks/prefill_context.h"

#include <fmt/core.h>

namespace kvatlas::vllm {

void checkPrefillRanks(const VllmConfig& config, Worksheet& sheet) {
    const EngineArgs& args = config.args;
    const Count prefill = args.parallel.pcpSize;
    const Count decode = args.parallel.dcpSize;
    if (decode != 1 && decode != prefill && decode != prefill * args.parallel.tpSize) {
        sheet.refuse("pcp_unsupported",
                     fmt::format("--decode-context-parallel-size must be the {} of --prefill-context-parallel-size, or "
                                 "all {} ranks of a stage, not {}.",
                                 prefill, prefill * args.parallel.tpSize, decode),
                     fmt::format("Use --decode-context-parallel-size {}.", prefill));
    }
}

void checkPrefillContext(const VllmConfig& config, Worksheet& sheet) {
    using enum SpeculativeArgs::Method;
    const EngineArgs& args = config.args;
    const ModelSpec& model = config.model;
    if (args.parallel.pcpSize == 1)
        return;
    if (!config.isOnGpu()) {
        sheet.unmodelled("--prefill-context-parallel-size adds ranks that may split each request's cache here.");
        return;
    }
    const bool splits = args.parallel.dcpSize > 1;
    const bool takesDraft =
        !args.speculative || (config.has(Change::PcpWithGraphsAndDrafts) &&
                              (args.speculative->method == Mtp || args.speculative->method == DSpark));
    const std::array<std::pair<bool, std::string_view>, 11> obstacles = {{
        {!config.has(Change::PrefillContextParallel), "on a GPU in this release"},
        {!config.usesMla() || model.state.has_value(), "unless every layer uses MLA"},
        {!config.has(Change::PcpWithPipeline) && args.parallel.ppSize > 1, "with pipeline parallelism in this release"},
        {model.traits.multimodal && !config.isTextOnly, "with image or audio inputs"},
        {args.lora.has_value(), "with LoRA"},
        {!takesDraft, "with this speculative method"},
        {splits && config.has(Change::PcpWithGraphsAndDrafts) && !model.traits.sparse,
         "with decode context parallelism, unless attention is sparse"},
        {model.traits.sparse && !model.traits.pcpTakesGraphs &&
             (!splits || !config.has(Change::PcpWithGraphsAndDrafts)) && !args.compilation.enforceEager,
         "for this model without --enforce-eager"},
        {!config.has(Change::PcpWithGraphsAndDrafts) && args.compilation.hasFullCudagraphs &&
             config.card.platform == Platform::Cuda,
         "with full CUDA graphs in this release"},
        {splits && config.has(Change::PcpWithGraphsAndDrafts) &&
             args.parallel.dcpUsesAllToAll.value_or(model.traits.dcpUsesAllToAll),
         "without --dcp-comm-backend ag_rs"},
        {splits && config.has(Change::PcpWithGraphsAndDrafts) && !config.cacheFormat().isFp8DsMla(),
         "with decode context parallelism, unless the cache is fp8_ds_mla"},
    }};
    if (const auto* found = std::ranges::find(obstacles, true, &std::pair<bool, std::string_view>::first);
        found != obstacles.end()) {
        sheet.refuse("pcp_unsupported", fmt::format("--prefill-context-parallel-size does not work {}.", found->second),
                     "Remove --prefill-context-parallel-size.");
    }
    sheet.remark(fmt::format("Each rank here stands for {} prefill context ranks, which {}.", args.parallel.pcpSize,
                             splits ? "split every request's tokens" : "all hold the same cache, and add no room"));
}

} // namespace kvatlas::vllm
