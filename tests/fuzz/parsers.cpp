#include "fuzz/parsers.h"

#include "base/scan.h"
#include "document/answers.h"
#include "document/document.h"
#include "document/worker_protocol.h"
#include "pipeline/inspect.h"
#include "report/formats.h"
#include "source/arguments.h"
#include "source/hub/checkpoint.h"
#include "source/samples.h"
#include "source/server/server.h"
#include "source/workload/open_workload.h"

#include <cstdio>
#include <cstdlib>

namespace kvatlas::test {
namespace {

/// Reports take most of the time, so only every fourth length of input gets them.
void report(Result made, std::string_view input) {
    if (input.size() % 4 != 0)
        return;
    const auto result = std::make_shared<const Result>(std::move(made));
    (void)writeReport(result, Format::Text);
    (void)writeReport(result, Format::Svg);
    const std::string saved = saveResult(*result);
    try {
        (void)readSavedResult(openContent(saved, "saved", {}, {}).value().saved.value());
    } catch (const InputError& error) {
        throw std::logic_error(std::string("a saved file does not reopen: ") + error.what());
    }
}

void readContent(std::string_view bytes, const SourceHints& hints) {
    if (std::optional<OpenedSource> opened = openContent(std::string(bytes), "input", {}, hints))
        report(resultOf(std::move(*opened)), bytes);
}

/// The first byte picks the model.
void readFlags(std::string_view bytes) {
    static const std::vector<Sample> samples = allSamples();
    if (bytes.empty())
        return;
    const Scenario& base = samples[static_cast<unsigned char>(bytes.front()) % samples.size()].scenario;
    report(inspect(withFlagsText({.modelName = base.modelName, .config = base.config}, bytes.substr(1))), bytes);
}

/// The index, a zero byte, and then the start of every other file.
void readCheckpoint(std::string_view bytes) {
    const std::size_t split = std::min(bytes.find('\0'), bytes.size());
    const auto files = [&](const std::string& name, std::size_t most) {
        const std::string_view file =
            name.ends_with(".json") ? bytes.substr(0, split) : bytes.substr(std::min(split + 1, bytes.size()));
        return file.empty() ? std::nullopt : std::optional(std::string(file.substr(0, most)));
    };
    (void)checkpointBytes(files, "model", bytes.size() % 2 == 0);
}

/// The pages of a server, with a zero byte after each: its metrics, its models, its settings and its version.
void readAnswers(std::string_view bytes) {
    std::vector<std::string_view> pages = scan::split(bytes, '\0');
    pages.resize(4);
    const auto answer = [&](std::string_view path, const EngineServer* /*engine*/) {
        const std::string_view page = pages[path == "/metrics"     ? 0
                                            : path == "/v1/models" ? 1
                                            : path == "/version"   ? 3
                                                                   : 2];
        return ServerPage{page.empty() ? std::nullopt : std::optional(std::string(page))};
    };
    const ObservedScenario read = readServer(answer, "input", {.model = "sample:Qwen3-Next-80B-A3B"});
    report(inspect(read.scenario, read.observation), bytes);
}

void readTrace(std::string_view bytes) {
    const std::unique_ptr<std::FILE, void (*)(std::FILE*)> file(std::tmpfile(),
                                                                [](std::FILE* own) { std::fclose(own); });
    if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() || std::fflush(file.get()) != 0)
        std::abort();
    const OpenedWorkload read = openWorkload({.trace = "/proc/self/fd/" + std::to_string(fileno(file.get()))}, 0);
    (void)read.nameOf(read.workload->requests().size() - 1);
}

void readWorkerLine(std::string_view line) {
    try {
        (void)decodeRequest(line);
    } catch (const InputError&) {
        (void)decodeMessage(line);
    }
}

} // namespace

void exerciseParser(std::string_view parser, std::string_view bytes) try {
    if (parser == "flags")
        readFlags(bytes);
    else if (parser == "checkpoint")
        readCheckpoint(bytes);
    else if (parser == "trace")
        readTrace(bytes);
    else if (parser == "server")
        readAnswers(bytes);
    else if (parser == "saved" && bytes.find("kvatlas_worker") != std::string_view::npos)
        readWorkerLine(bytes);
    else if (parser ==
             "log_lines") // Fitting a log to a model tries many plans, and would leave no time for the reader.
        (void)openContent(std::string(bytes), "input", {}, {.model = "sample:Qwen3-Next-80B-A3B"});
    else if (parser == "launch" || parser == "log" || parser == "metrics")
        readContent(bytes, {.model = "sample:Qwen3-Next-80B-A3B"});
    else
        readContent(bytes, {});
} catch (const InputError&) { // NOLINT(bugprone-empty-catch): a refusal is the right answer to bad input
}

void isolateParsers() {
    setenv("HF_HUB_OFFLINE", "1", 1);
    if (std::freopen("/dev/null", "r", stdin) == nullptr)
        std::abort();
}

} // namespace kvatlas::test
