#pragma once

#include "engines/sglang/log/logged_args.h"

namespace kvatlas::sglang {

/// The release, the model, and the flags that only a user sets. Throws InputError, also for a device that is no CUDA
/// card.
[[nodiscard]] LoggedLaunch readLogSettings(const LogLines& lines, const std::string& namedEngine);

/// Those flags alone, for a scenario that has its release.
void addGivenFlags(Scenario& scenario, const LoggedArgs& args);

/// The run's --kv-cache-dtype, if that release has no such value; else empty.
[[nodiscard]] std::string ownCacheFormatIn(const LoggedArgs& args, const std::string& engine);

/// Whether they have a value that only ROCm takes, or that SGLang sets there. Its device is "cuda" too.
[[nodiscard]] bool showsRocm(const LoggedArgs& args);

} // namespace kvatlas::sglang
