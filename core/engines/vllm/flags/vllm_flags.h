#pragma once

#include "plan/family/engine_flags.h"

namespace kvatlas::vllm {

/// The flags of `vllm serve`.
class VllmFlags final : public EngineFlags {
public:
    [[nodiscard]] ParsedServeLine parse(const std::vector<std::string>& words) const override;
    [[nodiscard]] ServeLine split(const std::vector<std::string>& words) const override;
    [[nodiscard]] std::vector<std::string> kept(const std::vector<std::string>& words) const override;
    [[nodiscard]] bool affectsPlan(std::string_view variable) const override;
    [[nodiscard]] std::optional<ModelReference> draftModel(const std::vector<std::string>& words) const override;
    [[nodiscard]] std::string modelScopeVariable() const override { return "VLLM_USE_MODELSCOPE"; }
    [[nodiscard]] const FlagNames& names() const override;
    [[nodiscard]] std::string_view example() const override {
        return "-tp 4 --max-model-len 32768 --kv-cache-dtype fp8";
    }
};

} // namespace kvatlas::vllm
