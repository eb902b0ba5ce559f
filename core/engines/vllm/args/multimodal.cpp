#include "base/text.h"
#include "engines/vllm/args/readers.h"
#include "model/families/formula.h"
#include "model/model_spec.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas::vllm {
namespace {

std::optional<Count> mediaCount(const Value& value, std::string_view flag, std::string_view key) {
    if (value.isNull())
        return std::nullopt;
    const std::optional<Count> count = exactCount(value.number());
    if (!count || *count > maxTokens)
        throw InputError(fmt::format("{}: expected a whole number for {}, not {:.80}", flag, key, value.text()));
    return count;
}

struct MediaLimits {
    std::set<Modality> turnedOff;
    std::optional<Count> videoFrames;
};

MediaLimits readMediaLimits(FlagValues& flags) {
    constexpr std::string_view flag = "--limit-mm-per-prompt";
    const auto config = flags.object(flag);
    if (!config)
        return {};
    MediaLimits limits;
    for (const auto& [key, given] : config->items()) {
        // Kimi K2.5 has one name for images and pieces of video.
        const std::optional<Modality> modality = key == "vision_chunk" ? Modality::Image : fromName<Modality>(key);
        if (!modality)
            continue;
        const Value limit = Value::of(given);
        if (mediaCount(given.is_object() ? limit.member("count") : limit, flag, key) == 0U)
            limits.turnedOff.insert(*modality);
        else
            limits.turnedOff.erase(*modality);
        if (modality == Modality::Video)
            limits.videoFrames = mediaCount(limit.member("num_frames"), flag, "num_frames");
    }
    return limits;
}

/// A number in --mm-processor-kwargs. Its top level wins over images_kwargs, and a later key over an earlier one.
std::optional<Count> processorSize(const Value& arguments, std::initializer_list<std::string_view> keys) {
    std::optional<Count> size;
    for (const Value& scope : {arguments.member("images_kwargs"), arguments}) {
        for (const std::string_view key : keys) {
            if (const std::optional<Count> given = mediaCount(scope.member(key), "--mm-processor-kwargs", key))
                size = given;
        }
    }
    return size;
}

/// Each API server that decodes video on the card has a CUDA context and decoders.
Bytes readVideoDecoderBytes(FlagValues& flags, const Variables& variables, const Version& version) {
    constexpr std::string_view flag = "--media-io-kwargs";
    constexpr std::string_view onCard = "pynvvideocodec";
    const auto arguments = flags.object(flag);
    const Value video = arguments ? Value::of(*arguments).member("video") : Value();
    const Value named = video.member("video_backend");
    const std::string loader = named.isTrue() ? named.text() : variables.text("VLLM_VIDEO_LOADER_BACKEND");
    if (loader != onCard && video.member("backend") != Value(onCard))
        return Bytes();

    const auto countOf = [&](std::string_view key) { return mediaCount(video.member(key), flag, key); };
    const Count decoders = version.has(Change::SeveralVideoDecoders) ? countOf("hw_decoders").value_or(2) : 1;
    const Bytes surfaces = Bytes(countOf("max_width").value_or(0)) * countOf("max_height").value_or(0) * 6;
    const Bytes decoder = std::max(MiB * 128, version.has(Change::VideoDecoderSurfaces) ? surfaces : Bytes());
    const Bytes context(static_cast<Count>(1.8 * GiB.toDouble()));
    const Count engines = flags.count("--data-parallel-size", maxRanks).value_or(1);
    return (decoder * decoders + context) * flags.count("--api-server-count", maxTokens).value_or(engines);
}

/// reserve_mm_ipc_gpu_memory in multimodal/gpu_ipc_memory.py
Bytes readFrontendBytes(FlagValues& flags, const Variables& variables, const Version& version) {
    if (!version.has(Change::GpuVideoDecoding))
        return Bytes();
    const double frames = flags.number("--mm-ipc-gpu-memory-gb", 0, 1e6).value_or(0) * GiB.toDouble();
    return Bytes(static_cast<Count>(frames)) + readVideoDecoderBytes(flags, variables, version);
}

} // namespace

MultimodalArgs readMultimodalArgs(FlagValues& flags, const Variables& variables, const Version& version) {
    MediaLimits limits = readMediaLimits(flags);
    const auto given = flags.object("--mm-processor-kwargs");
    const Value processor = given ? Value::of(*given) : Value();
    const std::optional<Count> maxPixels = processorSize(processor, {"size.longest_edge", "max_pixels"});
    const std::optional<Count> maxSoftTokens = processorSize(processor, {"max_soft_tokens"});
    return {.languageModelOnly = flags.isSet("--language-model-only"),
            .turnedOff = std::move(limits.turnedOff),
            .videoFrames = limits.videoFrames,
            .maxPixels = maxPixels,
            .maxSoftTokens = maxSoftTokens,
            .resizesOtherwise = processor.isTrue() && !maxPixels && !maxSoftTokens,
            .takesEmbeddings = flags.isSet("--enable-mm-embeds"),
            .needsWholeItems = flags.isSet("--disable-chunked-mm-input"),
            .replicatesTowers = flags.choice("--mm-encoder-tp-mode", {"weights", "data"}) == "data",
            .profilesEncoder = !flags.isSet("--skip-mm-profiling"),
            .frontendBytes = readFrontendBytes(flags, variables, version)};
}

} // namespace kvatlas::vllm
