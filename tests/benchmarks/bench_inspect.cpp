// How fast an answer comes: the whole process, and the static checks as the cache grows a thousandfold. The aims are
// 10 ms and 30 MB for a process, 5 ms for the checks, and at most 1.5 times as long for the larger cache.
#include "analysis/finding.h"
#include "base/text.h"
#include "benchmarks/timing.h"
#include "document/document.h"
#include "pipeline/advice/advice.h"
#include "pipeline/inspect.h"
#include "pipeline/transfer/transfer.h"
#include "source/shell_words.h"
#include "support/samples.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

using namespace kvatlas;
using Words = std::vector<std::string>;

/// Runs a program with its output discarded, and returns its peak resident memory in MB.
double runProgram(Words words) {
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child = 0;
    int status = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    rusage usage{};
    if (status != 0 || wait4(child, &status, 0, &usage) != child || status != 0)
        throw std::runtime_error(joined(words, " ") + " failed");
    return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

/// Times `work` and `baseline` in turn, so that a busy machine slows both alike.
template <typename Work, typename Baseline>
void compare(benchmark::State& state, const char* ratioName, const Work& work, const Baseline& baseline) {
    double workTotal = 0;
    double baselineTotal = 0;
    while (state.KeepRunning()) {
        baselineTotal += speed::wallSeconds(baseline);
        const double seconds = speed::wallSeconds(work);
        workTotal += seconds;
        state.SetIterationTime(seconds);
    }
    state.counters[ratioName] = workTotal / baselineTotal;
}

void wholeProcess(benchmark::State& state, const std::string& model, const char* format, const char* engine) {
    const std::string config = KVATLAS_SOURCE_DIR "/samples/models/" + model + ".json";
    const Words command = {KVATLAS_PROGRAM, "inspect", config,     "--tensor-parallel-size=8",
                           "--engine",      engine,    "--format", format};
    compare(
        state, "times_empty_process", [&] { state.counters["peak_MB"] = runProgram(command); },
        [] { runProgram({"true"}); });
}

std::string withBlocks(const char* blocks) {
    return std::string(" --max-model-len 4096 --available-gib 8000 --num-gpu-blocks-override ") + blocks;
}

void millionBlocksInProcess(benchmark::State& state, const char* sample) {
    const auto answer = [sample](const char* blocks) {
        const Scenario base = findSample(sample).scenario;
        return [scenario = withFlagsText(base, "-tp 4" + withBlocks(blocks))] {
            benchmark::DoNotOptimize(saveResult(inspect(scenario)));
        };
    };
    compare(state, "times_1000_blocks", answer("1000000"), answer("1000"));
}

void millionBlocksStaticCheck(benchmark::State& state, const char* sample, const char* strategy) {
    const auto check = [&](const char* blocks) {
        const Scenario scenario =
            withFlagsText(findSample(sample).scenario, "-tp 4 --strategy " + (strategy + withBlocks(blocks)));
        return [map = inspect(scenario).map] { benchmark::DoNotOptimize(reviewMap(map, {})); };
    };
    compare(state, "times_1000_blocks", check("1000000"), check("1000"));
}

/// Ten million pages of one token, against a hundred thousand.
void tenMillionPages(benchmark::State& state, const char* sample) {
    const auto answer = [sample](const std::string& tokens) {
        const std::string flags =
            "--engine sglang --tp 4 --kv-cache-memory-bytes 4000G --device-gib 8000 --max-total-tokens " + tokens;
        return [scenario = withFlagsText(findSample(sample).scenario, flags)] {
            benchmark::DoNotOptimize(saveResult(inspect(scenario)));
        };
    };
    compare(state, "times_100000_pages", answer("10000000"), answer("100000"));
}

/// The request fills the cache, so that the descriptors grow a thousandfold too.
void millionBlocksTransfer(benchmark::State& state, const char* layout) {
    const auto count = [layout](Count blocks) {
        const std::string flags =
            "VLLM_ALLOW_LONG_MAX_MODEL_LEN=1 --block-size 16 --decode-tp 2 --kv-cache-memory-bytes "
            "4000G --max-model-len " +
            std::to_string(blocks * 16);
        return [scenario = withStrideOrder(withFlagsText(findSample("Llama-3.1-8B").scenario, flags), layout)] {
            benchmark::DoNotOptimize(totalsOf(planTransfer({scenario}).transfer->runs.lanes));
        };
    };
    compare(state, "times_1000_blocks", count(1'000'000), count(1000));
}

/// A full search should take at most 100 ms.
void adviceSearch(benchmark::State& state, const std::string& model, const char* flags, std::optional<Count> target) {
    Scenario scenario = findSample(model).scenario;
    applyArguments(scenario, splitWords(flags));
    const auto result = std::make_shared<const Result>(inspect(scenario));
    compare(
        state, "times_one_plan", [&] { state.counters["plans"] = static_cast<double>(advise(result, target).plans); },
        [&] { benchmark::DoNotOptimize(inspect(scenario)); });
}

} // namespace

int main(int argc, char** argv) {
    const auto add = [](const std::string& name, const auto&... arguments) {
        benchmark::RegisterBenchmark(name.c_str(), arguments...)->UseManualTime()->Unit(benchmark::kMillisecond);
    };
    for (const std::string model : {"Llama-3.1-8B", "DeepSeek-V3", "gemma-3-27b-it", "Qwen3-Next-80B-A3B"}) {
        for (const char* format : {"text", "json"})
            add("process/" + model + "/" + format, wholeProcess, model, format, "vllm");
        add("process/" + model + "/sglang", wholeProcess, model, "text", "sglang");
    }
    for (const char* sample : {"dense", "hybrid", "ascend-pr3404"})
        add(std::string("million_blocks/answer/") + sample, millionBlocksInProcess, sample);
    for (const char* sample : {"hybrid", "ascend-pr3404"})
        add(std::string("million_blocks/static_check/") + sample, millionBlocksStaticCheck, sample, "engine");
    for (const char* sample : {"Llama-3.1-8B", "Llama-4-Scout", "Qwen3-Next-80B-A3B"})
        add(std::string("ten_million_pages/answer/") + sample, tenMillionPages, sample);
    for (const char* layout : {"HND", "NHD"})
        add(std::string("million_blocks/descriptors/") + layout, millionBlocksTransfer, layout);
    add("million_blocks/static_check/packed", millionBlocksStaticCheck, "packed", "packed");
    for (const std::string model : {"Llama-3.1-8B", "DeepSeek-V3", "gemma-3-27b-it", "Qwen3-Next-80B-A3B"}) {
        add("advice/more/" + model, adviceSearch, model, "-tp 8 --accelerator h200", std::nullopt);
        add("advice/start/" + model, adviceSearch, model, "--accelerator l4", std::nullopt);
        add("advice/cards/" + model, adviceSearch, model, "--request-len 32768", std::optional<Count>(500));
    }
    add("advice/more/DeepSeek-V3/64_cards", adviceSearch, "DeepSeek-V3", "-tp 8 -pp 8", std::nullopt);
    return speed::runAll(argc, argv);
}
