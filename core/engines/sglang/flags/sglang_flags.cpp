#include "engines/sglang/flags/sglang_flags.h"

#include "base/scan.h"
#include "base/secrets.h"
#include "engines/sglang/args/argparse/serve_line.h"
#include "engines/sglang/args/environ.h"
#include "plan/family/flag_values.h"
#include "plan/family/kept_flags.h"
#include "plan/kept_config.h"

namespace kvatlas::sglang {
namespace {

std::optional<std::string> keptValue(const ServeFlag& flag) {
    const std::string& text = flag.values.front();
    // SGLang parses this into a class with fixed fields, none of which takes a credential.
    if (flag.name == "--cuda-graph-config" || !scan::isAmong(scan::trimmed(text).substr(0, 1), {"{", "["}))
        return text;
    const bool isRead = flag.name == "--json-model-override-args";
    const auto sift = [&](nlohmann::json& value) {
        hideUnread(value, "", [&](std::string_view key) { return isRead && isConfigKey(key); });
    };
    // The planner rejects what it cannot read, and says why. Of any other, what cannot be sifted is not kept.
    return siftedValue(text, sift).value_or(isRead ? text : std::string(hiddenSecret));
}

} // namespace

ParsedServeLine SglangFlags::parse(const std::vector<std::string>& words) const {
    return parseServeLine(words);
}

ServeLine SglangFlags::split(const std::vector<std::string>& words) const {
    return serveParser().split(words);
}

std::vector<std::string> SglangFlags::kept(const std::vector<std::string>& words) const {
    return withKeptValues(words, parseServeLine(words).flags, keptValue);
}

bool SglangFlags::affectsPlan(std::string_view variable) const {
    return sglang::affectsPlan(variable);
}

std::optional<ModelReference> SglangFlags::draftModel(const std::vector<std::string>& words) const try {
    FlagValues flags(parseServeLine(words).flags);
    const std::optional<std::string> path = flags.text("--speculative-draft-model-path");
    if (!path || !flags.has("--speculative-algorithm"))
        return std::nullopt;
    return ModelReference{*path, flags.text("--speculative-draft-model-revision").value_or("")};
} catch (const InputError&) {
    return std::nullopt;
}

const FlagNames& SglangFlags::names() const {
    static constexpr FlagNames flagNames = {
        .maxModelLen = "--context-length",
        .maxSequences = "--max-running-requests",
        .utilization = "--mem-fraction-static",
        .blockCount = "--max-total-tokens",
        .blockSize = "--page-size",
        .dtype = "--dtype",
        .cacheDtype = "--kv-cache-dtype",
        .tensorParallel = "--tp-size",
        .tensorParallelShort = "--tp",
        .pipelineParallel = "--pp-size",
        .pipelineParallelShort = "--pp-size",
        .contextParallel = "--dcp-size",
        .layerPartition = "SGLANG_PP_LAYER_PARTITION",
        .speculation = "--speculative-algorithm",
        .noHybridManager = "--disable-hybrid-swa-memory",
        .variables = "SGLANG_*",
    };
    return flagNames;
}

} // namespace kvatlas::sglang
