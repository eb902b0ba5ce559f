#include "engines/vllm/log/told_origin.h"

#include "base/scan.h"
#include "engines/vllm/flags/vllm_launcher.h"
#include "plan/family/engine_server.h"

#include <fmt/core.h>

namespace kvatlas::vllm {

ToldRelease::ToldRelease(std::string_view platform, std::string_view told)
    : line(scan::isAmong(platform, {"ascend", "tpu"}) ? platform : "vllm"),
      version(servedVersion(told)),
      number(version.substr(0, std::min({version.find(".dev"), version.find("rc"), version.find('+')}))),
      isDevelopment(scan::holds(version, "dev")) {
    engine = engineNamed(line, isDevelopment ? number : version);
}

void takeToldPlatform(LoggedLaunch& launch, const ToldRelease& release, std::string_view platform,
                      std::string_view subject) {
    if (release.line != "vllm")
        return;
    if (platform == "rocm" || scan::holds(release.version, "rocm")) {
        launch.accelerator = "mi300x";
    } else if (!platform.empty() && platform != "cuda") {
        launch.foreignPlatform = scan::leading(platform, scan::isNameLetter).substr(0, 20);
        launch.scenario.addCaveat(fmt::format("{} the platform {}, whose rules are not known. The logged counts are "
                                              "kept; the layout and the card shown are CUDA's.",
                                              subject, launch.foreignPlatform));
    }
}

} // namespace kvatlas::vllm
