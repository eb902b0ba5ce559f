#pragma once

#include "plan/family/engine_flags.h"

namespace kvatlas::sglang {

/// The flags of `sglang serve`.
class SglangFlags final : public EngineFlags {
public:
    [[nodiscard]] ParsedServeLine parse(const std::vector<std::string>& words) const override;
    [[nodiscard]] ServeLine split(const std::vector<std::string>& words) const override;
    [[nodiscard]] std::vector<std::string> kept(const std::vector<std::string>& words) const override;
    [[nodiscard]] bool affectsPlan(std::string_view variable) const override;
    [[nodiscard]] std::optional<ModelReference> draftModel(const std::vector<std::string>& words) const override;
    [[nodiscard]] std::string modelScopeVariable() const override { return "SGLANG_USE_MODELSCOPE"; }
    [[nodiscard]] const FlagNames& names() const override;
    [[nodiscard]] std::string_view example() const override {
        return "--tp 4 --context-length 32768 --kv-cache-dtype fp8_e4m3";
    }
};

} // namespace kvatlas::sglang
