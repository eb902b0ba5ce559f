#include "plan/family/engine_settings.h"

#include "base/text.h"
#include "plan/plan.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {

std::optional<ReadSetting> EngineSettings::read(CommonSetting setting, FlagValues& flags,
                                                const Scenario& scenario) const {
    const std::string name(nameFor(setting));
    if (!name.starts_with('-'))
        return ReadSetting{scenario.environment.at(name)};
    if (std::optional<std::string> text = flags.text(name))
        return ReadSetting{std::move(*text)};
    return ReadSetting{flags.isSet(name)};
}

std::optional<std::vector<std::string>> EngineSettings::write(CommonSetting setting, const SettingValue& value,
                                                              const CommonSplit& /*split*/) const {
    const std::string name(nameFor(setting));
    if (name.empty())
        return std::nullopt;
    if (const bool* isOn = std::get_if<bool>(&value))
        return *isOn ? std::vector{name} : std::vector<std::string>();
    const Count* count = std::get_if<Count>(&value);
    const std::string text = count != nullptr ? std::to_string(*count) : std::get<std::string>(value);
    return name.starts_with('-') ? std::vector{name, text} : std::vector{fmt::format("{}={}", name, text)};
}

const SettingName* EngineSettings::find(std::string_view name) const {
    const std::span<const SettingName> all = names();
    const auto found = std::ranges::find(all, name, &SettingName::name);
    return found == all.end() ? nullptr : &*found;
}

std::string_view EngineSettings::nameFor(CommonSetting setting, int part) const {
    for (const SettingName& row : names()) {
        if (row.setting == setting && row.part == part)
            return row.name;
    }
    return part == 0 ? std::string_view() : nameFor(setting);
}

Control EngineSettings::speculationControl() const {
    Control control{.section = Control::Section::Requests, .title = "Speculation"};
    for (const SettingName& row : names()) {
        if (row.setting == CommonSetting::Speculation)
            control.names.emplace_back(row.name);
    }
    const auto offer = [&](std::string_view title, CommonDraft::Method method, Count tokens) {
        if (auto words = write(CommonSetting::Speculation, CommonDraft{method, "", tokens}, {}))
            control.presets.push_back({fmt::format("{}, {}", title, counted(tokens, "token")), std::move(*words)});
    };
    for (const Count tokens : {1U, 2U, 3U})
        offer("MTP", CommonDraft::Method::Mtp, tokens);
    for (const Count tokens : {3U, 5U})
        offer("n-gram", CommonDraft::Method::Ngram, tokens);
    return control;
}

ResolvedSettings EngineSettings::resolvedBy(const PlanReport& plan) const {
    ResolvedSettings values;
    const auto put = [&](CommonSetting setting, std::optional<Count> value) {
        if (value)
            values.emplace(nameFor(setting), std::to_string(*value));
    };
    put(CommonSetting::Split, plan.tensorParallel);
    put(CommonSetting::PipelineStages, plan.pipelineParallel);
    put(CommonSetting::MaxLength, plan.maxModelLen);
    put(CommonSetting::BlockSize, plan.blockSize);
    if (plan.device.utilization > 0)
        values.emplace(nameFor(CommonSetting::MemoryShare), fmt::format("{:.3g}", plan.device.utilization));
    if (const std::size_t stage = plan.rank / plan.tensorParallel; stage < plan.stages.size()) {
        const bool isEstimate = plan.device.origin >= BudgetOrigin::EstimatedKept;
        values.emplace(nameFor(CommonSetting::Budget), (isEstimate ? "~" : "") + toText(plan.stages[stage].budget));
    }
    return values;
}

} // namespace kvatlas
