#include "base/files.h"
#include "document/document.h"
#include "pipeline/inspect.h"
#include "source/arguments.h"
#include "source/open/open_source.h"
#include "source/options/help.h"
#include "ui/export/painted.h"
#include "ui/main_window.h"
#include "ui/widgets/look.h"
#include "ui/widgets/painting.h"
#include "ui/worker_client.h"

#include <QApplication>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <fmt/core.h>

using namespace kvatlas;

namespace {

constexpr int badInput = 2;
constexpr int deviceOrOutputFailed = 3;

constexpr std::string_view renderHelp =
    "\n`kvatlas-gui --render png|pdf < saved.json > FILE` draws a saved result, with no display.\n";

int fail(std::string_view message, int status) {
    fmt::print(stderr, "kvatlas-gui: {}\n", printable(message));
    return status;
}

/// Qt aborts when it cannot reach a display, after warnings that blame its plugins.
void exitWithoutDisplay(QtMsgType type, const QMessageLogContext& /*context*/, const QString& /*message*/) {
    if (type == QtFatalMsg) {
        std::_Exit(fail("there is no display to open a window on; `kvatlas inspect SOURCE -o report.html` needs none",
                        deviceOrOutputFailed));
    }
}

void render(Format format, bool advises, std::optional<Count> targetRequests, const ReportOptions& options) {
    const OpenedSource source = openSource("-");
    const auto result = std::make_shared<const Result>(source.saved ? readSavedResult(*source.saved)
                                                                    : inspect(source.scenario, source.observation));
    const SavedLayouts saved = source.savedBefore ? savedLayoutsIn(*source.savedBefore) : SavedLayouts();
    const Reported reported = source.savedBefore ? compare(readSavedLayouts(saved), saved.picked) : Reported(result);
    writeStandardOutput(exportReport(advises ? advise(result, targetRequests) : reported, format, options));
}

int runWindow(const std::vector<std::string>& words) {
    Workspace workspace(processEnvironment());
    workspace.setTheme(systemTheme());
    QSettings settings("kvatlas", "window");
    MainWindow window(workspace, findWorkerProgram(), &settings);
    if (!words.empty())
        workspace.openArguments(words);
    window.show();
    return QApplication::exec();
}

int run(std::vector<std::string> words, char** argv) {
    const std::string first = words.empty() ? "" : words.front();
    if (first == "--help" || first == "-h" || first == "--version") {
        writeStandardOutput(first == "--version" ? "kvatlas-gui " KVATLAS_VERSION "\n"
                                                 : commandHelp(Command::Open) + std::string(renderHelp));
        return 0;
    }
    const bool renders = first == "--render";
    const ReportOptions options = renders ? takeReportOptions(words) : ReportOptions();
    const bool advises = renders && std::erase(words, "--advise") > 0;
    const std::optional<Count> targetRequests = advises ? takeTargetRequests(words) : std::nullopt;
    const Format format = fromName<Format>(words.size() == 2 ? words.back() : "").value_or(Format::Text);
    if (renders && !isPainted(format))
        throw InputError("--render takes one format, png or pdf, and reads the saved result on standard input");
    if (renders)
        qputenv("QT_QPA_PLATFORM", "offscreen");

    // Qt would take -style, -reverse and the like for its own, so it sees no arguments.
    int argc = 1;
    qInstallMessageHandler(exitWithoutDisplay);
    const QApplication application(argc, argv);
    std::setlocale(LC_NUMERIC, "C");
    if (renders) {
        render(format, advises, targetRequests, options);
        return 0;
    }
    qInstallMessageHandler(nullptr);
    return runWindow(words);
}

} // namespace

int main(int argc, char** argv) {
    std::signal(SIGPIPE, SIG_IGN);
    try {
        // A read or a search may still run on a thread that was left behind, so no static is destroyed.
        std::quick_exit(run({argv + 1, argv + argc}, argv));
    } catch (const InputError& error) {
        return fail(error.what(), badInput);
    } catch (const std::exception& error) {
        return fail(error.what(), deviceOrOutputFailed);
    }
}
