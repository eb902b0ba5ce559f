#include "base/errors.h"
#include "base/files.h"
#include "commands.h"
#include "figure/scene/typeset.h"
#include "interrupts.h"
#include "source/options/help.h"
#include "source/options/options.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas::cli {
namespace {

ExitStatus runCommand(Command command, Words words) {
    switch (command) {
    case Command::Inspect:
        return runInspect(std::move(words));
    case Command::Compare:
        return runCompare(std::move(words));
    case Command::Advise:
        return runAdvise(std::move(words));
    case Command::Transfer:
        return runTransfer(std::move(words));
    case Command::Replay:
        return runReplay(std::move(words));
    case Command::ExportLayout:
        return runExportLayout(std::move(words));
    case Command::Open:
        return runOpen(std::move(words));
    case Command::Engines:
        return runEngines(std::move(words));
    case Command::Changes:
        return runChanges(std::move(words));
    case Command::Accelerators:
        return runAccelerators(std::move(words));
    case Command::Devices:
        return runDevices(std::move(words));
    case Command::Samples:
        return runSamples(std::move(words));
    case Command::CaptureScript:
        return runCaptureScript(std::move(words));
    case Command::CaptureSchema:
        return runCaptureSchema(std::move(words));
    case Command::Schema:
        return runSchema(std::move(words));
    case Command::Worker:
        return runWorker(std::move(words));
    case Command::Complete:
        return runComplete(std::move(words));
    case Command::ManPage:
        break;
    }
    return runManPage(std::move(words));
}

ExitStatus print(std::string_view text) {
    writeStandardOutput(text);
    return ExitStatus::Done;
}

ExitStatus dispatch(Words words) {
    const bool isHelpCommand = !words.empty() && words.front() == "help";
    if (isHelpCommand)
        words.erase(words.begin());
    const std::optional<Command> command = words.empty() ? std::nullopt : findCommand(words.front());
    const auto asksForHelp = [](const std::string& word) { return word == "--help" || word == "-h"; };
    // The words of `complete` are a line that is being typed.
    if (command == Command::Complete && !isHelpCommand)
        return runCommand(*command, {words.begin() + 1, words.end()});
    if (isHelpCommand || words.empty() || std::ranges::any_of(words, asksForHelp))
        return print(command && !rowOf(*command).help.empty() ? commandHelp(*command) : programHelp());
    if (words.front() == "--version")
        return print("kvatlas " KVATLAS_VERSION "\n");
    if (!command)
        throw InputError(fmt::format("'{}' is not a command; see 'kvatlas --help'", words.front()));
    words.erase(words.begin());
    refuseOtherOptions(*command, words);
    return runCommand(*command, std::move(words));
}

int fail(ExitStatus status, std::string_view message) {
    // Messages quote users' files and flags, which must not steer the terminal.
    std::fprintf(stderr, "kvatlas: %s\n", printable(message).c_str());
    return static_cast<int>(status);
}

} // namespace
} // namespace kvatlas::cli

int main(int argc, char** argv) {
    using namespace kvatlas::cli;
    handleSignals();
    try {
        return static_cast<int>(dispatch({argv + 1, argv + argc}));
    } catch (const kvatlas::InputError& error) {
        return fail(ExitStatus::BadInput, error.what());
    } catch (const std::bad_alloc&) {
        return fail(ExitStatus::DeviceOrOutputFailed, "this machine ran out of memory");
    } catch (const std::exception& error) {
        return fail(ExitStatus::DeviceOrOutputFailed, error.what());
    }
}
