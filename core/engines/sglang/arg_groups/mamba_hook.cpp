#include "engines/sglang/arg_groups/hooks.h"

#include "engines/sglang/configs/hf_config.h"

#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

/// _mamba_radix_cache_resolution in arg_groups/overrides.py
void chooseMambaStrategy(Resolution& resolution, MambaRadixSupport support) {
    ServerArgs& cfg = resolution.cfg;
    const bool wantsBuffer = !cfg.disableOverlapSchedule || cfg.pageSize.value_or(1) > 1;
    if (wantsBuffer && supportsExtraBuffer(resolution, support)) {
        cfg.mambaRadixCacheStrategy = MambaRadixStrategy::ExtraBuffer;
        resolution.why.mambaStrategy = "the default, which overlapped scheduling and larger pages need";
    } else {
        cfg.mambaRadixCacheStrategy = MambaRadixStrategy::NoBuffer;
        resolution.why.mambaStrategy = wantsBuffer ? "the only strategy that this model and its kernels support"
                                                   : "the default without overlapped scheduling";
        resolution.disableOverlap("the no_buffer strategy needs that");
    }
}

/// validate_mamba_extra_buffer in arg_groups/mamba_hook.py. A page size that a backend sets later is not checked.
std::string extraBufferFault(const Resolution& resolution, MambaRadixSupport support) {
    const ServerArgs& cfg = resolution.cfg;
    if (!supportsExtraBuffer(resolution, support))
        return "This model, or its --linear-attn-backend, supports only --mamba-radix-cache-strategy no_buffer.";
    const bool refusesLazy = resolution.has(Change::LazyBufferOnPrefillNode)
                                 ? cfg.disaggregationMode == DisaggregationMode::Decode
                                 : cfg.disaggregationMode != DisaggregationMode::None;
    if (cfg.mambaRadixCacheStrategy == MambaRadixStrategy::ExtraBufferLazy && refusesLazy)
        return "--mamba-radix-cache-strategy extra_buffer_lazy cannot run in this --disaggregation-mode.";
    if (cfg.speculativeNumDraftTokens.value_or(0) > cfg.mambaTrackInterval)
        return "--mamba-track-interval is less than the number of draft tokens.";
    const Count page = cfg.pageSize.value_or(1);
    if (cfg.mambaTrackInterval % page != 0)
        return fmt::format("--page-size {} does not divide --mamba-track-interval {}.", page, cfg.mambaTrackInterval);
    const Count chunk = resolution.model.hfConfig->outer().count("mamba_chunk_size ?? 64");
    if (std::max(chunk, page) % std::min(chunk, page) != 0)
        return fmt::format("One of --page-size {} and the Mamba chunk size {} must divide the other.", page, chunk);
    return {};
}

/// validate_mamba_no_buffer in arg_groups/mamba_hook.py
std::string noBufferFault(const ServerArgs& cfg) {
    if (cfg.pageSize.value_or(1) > 1)
        return "--mamba-radix-cache-strategy no_buffer needs --page-size 1.";
    if (!cfg.disableOverlapSchedule)
        return "--mamba-radix-cache-strategy no_buffer needs --disable-overlap-schedule.";
    if (cfg.attention.both == "trtllm_mha")
        return "--mamba-radix-cache-strategy no_buffer cannot run on the trtllm_mha backend.";
    return {};
}

/// _verify_backend in layers/attention/linear/selection.py
std::string_view linearVerifyBackend(const ServerArgs& cfg) {
    if (!cfg.linearAttnVerifyBackend.empty())
        return cfg.linearAttnVerifyBackend;
    return cfg.linearAttention.forDecode() == "flashinfer" ? "flashinfer" : "triton";
}

} // namespace

bool supportsExtraBuffer(const Resolution& resolution, MambaRadixSupport support) {
    return support == MambaRadixSupport::ExtraBuffer && resolution.cfg.linearAttention.both == "triton";
}

void handleMambaRadixCache(Resolution& resolution, MambaRadixSupport support) {
    const ServerArgs& cfg = resolution.cfg;
    if (cfg.disableRadixCache)
        return;
    if (support == MambaRadixSupport::None) {
        if (resolution.hasMambaExtraBuffer()) {
            resolution.refuseConflict(
                "This model has no Mamba radix cache, so --mamba-radix-cache-strategy cannot ask for an extra buffer.",
                "Remove --mamba-radix-cache-strategy.");
        }
        return;
    }
    if (!cfg.mambaRadixCacheStrategy)
        chooseMambaStrategy(resolution, support);
    std::string fault = resolution.hasMambaExtraBuffer() ? extraBufferFault(resolution, support) : noBufferFault(cfg);
    if (!fault.empty())
        resolution.refuseConflict(std::move(fault), "Change that, or add --disable-radix-cache.");
}

// handle_linear_attn_backend in arg_groups/attention_hook.py
void handleLinearAttnBackend(Resolution& resolution) {
    ServerArgs& cfg = resolution.cfg;
    PhaseBackends& linear = cfg.linearAttention;
    const std::optional<MambaShape>& mamba = resolution.model.mamba;
    if (!mamba)
        return;
    const bool isKda = std::holds_alternative<KimiDelta>(mamba->kind);
    if (linear.decode.empty() && linear.both != "helion" && resolution.sm == Sm::Sm100 &&
        cfg.mambaSsmDtype == "bfloat16" && !isKda)
        linear.decode = "flashinfer";
    if (linear.decode == "flashkda") {
        resolution.sheet.refuse("backend_unsupported",
                                "The flashkda linear attention backend can prefill, but not decode.",
                                "Use --linear-attn-prefill-backend flashkda.");
    }
    const bool runsFlashInfer = linear.forDecode() == "flashinfer" || linearVerifyBackend(cfg) == "flashinfer";
    if (runsFlashInfer && resolution.isBlackwell() && mamba->temporalDtype != DType::BFloat16) {
        resolution.sheet.refuse("state_dtype_unsupported",
                                "On Blackwell, FlashInfer's linear attention needs a bfloat16 state.",
                                "Add --mamba-ssm-dtype bfloat16.");
    }
}

// _linear_lossless_verify_enabled in mem_cache/kv_cache_configurator.py
bool verifiesLosslessly(const Resolution& resolution) {
    const ServerArgs& cfg = resolution.cfg;
    const std::optional<MambaShape>& mamba = resolution.model.mamba;
    return resolution.has(Change::LosslessVerify) && mamba && std::holds_alternative<GatedDeltaNet>(mamba->kind) &&
           cfg.speculativeEagleTopk == 1 && linearVerifyBackend(cfg) == "triton" && !cfg.enableUnifiedMemory;
}

} // namespace kvatlas::sglang
