#pragma once

#include "plan/family/engine_settings.h"

namespace kvatlas::sglang {

class SglangSettings final : public EngineSettings {
public:
    [[nodiscard]] std::span<const SettingName> names() const override;
    [[nodiscard]] std::optional<ReadSetting> read(CommonSetting setting, FlagValues& flags,
                                                  const Scenario& scenario) const override;
    [[nodiscard]] std::optional<std::vector<std::string>> write(CommonSetting setting, const SettingValue& value,
                                                                const CommonSplit& split) const override;

    // In sglang_controls.cpp.
    [[nodiscard]] std::vector<Control> controls() const override;
    [[nodiscard]] ResolvedSettings resolved(const Scenario& scenario, const PlanReport& plan) const override;
    [[nodiscard]] std::vector<KnownFlag> knownFlags(std::string_view release) const override;
};

} // namespace kvatlas::sglang
