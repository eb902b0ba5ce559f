#include "base/scan.h"
#include "base/text.h"
#include "engines/vllm/args/readers.h"
#include "model/families/formula.h"
#include "model/model_spec.h"

#include <nlohmann/json.hpp>

namespace kvatlas::vllm {
namespace {

std::optional<Count> readMaxCaptureSize(FlagValues& flags) {
    std::optional<Count> largest;
    const auto note = [&](std::string_view flag, std::optional<Count> size) {
        if (!size || *size > maxTokens)
            flags.reject(flag, "CUDA graph sizes in tokens");
        largest = std::max(largest, size);
    };
    for (const std::string_view flag : {"--cuda-graph-sizes", "--cudagraph-capture-sizes"}) {
        for (const std::string& size : flags.list(flag))
            note(flag, parseCount(size));
    }
    if (const auto size = flags.text("--max-cudagraph-capture-size"); size && size != "None")
        note("--max-cudagraph-capture-size", parseCount(*size));
    const auto config = flags.hasKeys("--compilation-config") ? flags.object("--compilation-config") : nullptr;
    if (!config)
        return largest;
    const auto noteJson = [&](const nlohmann::json& size) {
        if (size.is_number_unsigned())
            note("--compilation-config", size.get<Count>());
    };
    noteJson(config->value("max_cudagraph_capture_size", nlohmann::json()));
    for (const nlohmann::json& size : config->value("cudagraph_capture_sizes", nlohmann::json()))
        noteJson(size);
    return largest;
}

/// A CUDAGraphMode, or else the optimisation level that implies one. In older releases -O is --compilation-config.
std::string readCudagraphMode(FlagValues& flags) {
    std::string level = flags.text("--optimization-level").value_or("2");
    if (!flags.hasKeys("--compilation-config"))
        return flags.text("--compilation-config").value_or(level);
    const auto config = flags.object("--compilation-config");
    return config && config->contains("cudagraph_mode") ? Value::of(*config).member("cudagraph_mode").text() : level;
}

} // namespace

CompilationArgs readCompilationArgs(FlagValues& flags) {
    CompilationArgs args{.maxCudagraphCaptureSize = readMaxCaptureSize(flags)};
    const std::string mode = readCudagraphMode(flags);
    args.enforceEager = flags.isSet("--enforce-eager") || scan::isAmong(mode, {"0", "NONE", "none"});
    args.hasFullCudagraphs = !args.enforceEager && !scan::isAmong(mode, {"1", "PIECEWISE", "piecewise"});
    return args;
}

} // namespace kvatlas::vllm
