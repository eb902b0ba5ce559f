#pragma once

#include "plan/family/engine_log.h"

// What a log and a server alike tell of the release and the platform that they are of.
namespace kvatlas::vllm {

struct ToldRelease {
    /// `platform` is as vLLM names it, and `told` the version as it is printed. Either may be empty.
    ToldRelease(std::string_view platform, std::string_view told);

    std::string line;                  ///< "vllm", or its plugin's: "ascend" or "tpu".
    std::string version;               ///< Safe to print.
    std::string number;                ///< Without what follows the release's own number.
    std::optional<std::string> engine; ///< The one of that line and number, if its rules are known.
    bool isDevelopment = false;

    /// A plugin has releases of its own, and a build without tags calls itself 0.1.devN, whatever its age.
    [[nodiscard]] bool isCertain() const { return engine && !isDevelopment && line == "vllm"; }
};

/// Gives the launch ROCm's usual card, or notes a platform whose rules are not known. `subject` opens that note: "The
/// log is from".
void takeToldPlatform(LoggedLaunch& launch, const ToldRelease& release, std::string_view platform,
                      std::string_view subject);

} // namespace kvatlas::vllm
