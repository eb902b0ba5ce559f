#pragma once

#include "plan/family/engine_launcher.h"

namespace kvatlas::sglang {

class SglangLauncher final : public EngineLauncher {
public:
    [[nodiscard]] std::string_view program() const override { return "sglang"; }
    [[nodiscard]] std::string_view command() const override { return "sglang serve"; }
    [[nodiscard]] std::optional<std::size_t> argumentsAt(std::span<const std::string> words) const override;
    [[nodiscard]] bool isPackage(std::string_view name) const override;
    [[nodiscard]] std::optional<ImageContents> contentsOf(std::string_view image) const override;
    [[nodiscard]] std::string_view flagFileFlag() const override { return "--config"; }
    [[nodiscard]] bool isFlagFileKey(const std::string& key) const override;
    [[nodiscard]] LaunchFacts factsOf(std::span<const std::string> words,
                                      const std::map<std::string, std::string>& variables) const override;
    [[nodiscard]] std::vector<std::pair<std::string, std::string>> weightyVariables() const override;
    [[nodiscard]] std::vector<std::string_view> pythonClasses() const override { return {"Engine", "Runtime"}; }
    [[nodiscard]] std::string_view modelKeyword() const override { return "model_path"; }
    [[nodiscard]] std::vector<std::string> keywordWords(const std::string& keyword,
                                                        const nlohmann::json& value) const override;
};

} // namespace kvatlas::sglang
