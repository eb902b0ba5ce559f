#pragma once

#include "engines/sglang/arg_groups/hooks.h"

#include <vector>

namespace kvatlas::sglang {

/// The backend that a class takes on each generation of card. Empty leaves it to the general default.
struct BackendByCard {
    std::string_view sm75;
    std::string_view sm80;
    std::string_view sm90;
    std::string_view sm100;
    std::string_view sm120;

    [[nodiscard]] std::string_view on(Sm sm) const;
};

/// All that SGLang's hooks know of some model classes: their file of arg_groups/model_overrides/, and their places in
/// the lists of overrides.py and model_hook.py.
struct ModelOverrides {
    std::vector<std::string_view> architectures;
    BackendByCard backend;
    bool yieldsToPhaseFlags = false;        ///< A backend for one phase is enough to keep `backend` from being set.
    std::vector<std::string_view> backends; ///< It takes no others, unless this is empty.
    bool checksPhases = true;               ///< If not, `backends` binds --attention-backend alone.
    std::string_view forcesBFloat16If = "false"; ///< A formula on the config.
    MambaRadixSupport mambaRadix = MambaRadixSupport::None;
    bool takesAttentionDp = true;
    bool chunksMedia = true;               ///< If not, chunked prefill is off while it is multimodal.
    bool draftsWithManyLayers = false;     ///< EAGLE, but not NEXTN, turns on --enable-multi-layer-eagle.
    void (*adjust)(Resolution&) = nullptr; ///< For what the fields cannot say. It runs after `backend` is set.
};

/// Most classes have none, and get the defaults. Throws InputError for one whose hooks kvatlas does not model.
[[nodiscard]] const ModelOverrides& overridesOf(std::string_view architecture);

/// large_hopper_qwen3_vl_model_type in arg_groups/model_overrides/qwen3_vl.py
[[nodiscard]] bool isQwen3VlOnLargeHopper(const Launch& launch);

} // namespace kvatlas::sglang
