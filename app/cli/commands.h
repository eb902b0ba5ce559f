#pragma once

#include <string>
#include <vector>

namespace kvatlas::cli {

enum class ExitStatus { Done = 0, GateFailed = 1, BadInput = 2, DeviceOrOutputFailed = 3 };

/// The words after the command's name.
using Words = std::vector<std::string>;

ExitStatus runInspect(Words words);
ExitStatus runCompare(Words words);
ExitStatus runAdvise(Words words);
ExitStatus runTransfer(Words words);
ExitStatus runReplay(Words words);
ExitStatus runExportLayout(Words words);
ExitStatus runOpen(Words words);
ExitStatus runEngines(Words words);
ExitStatus runChanges(Words words);
ExitStatus runAccelerators(Words words);
ExitStatus runDevices(Words words);
ExitStatus runSamples(Words words);
ExitStatus runCaptureScript(Words words);
ExitStatus runCaptureSchema(Words words);
ExitStatus runSchema(Words words);
ExitStatus runWorker(Words words);
ExitStatus runComplete(Words words);
ExitStatus runManPage(Words words);

/// What `changes --engine` takes: each engine, and its releases that have a named change.
[[nodiscard]] Words enginesWithChanges();

} // namespace kvatlas::cli
