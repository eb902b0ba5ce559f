#include "engines/vllm/flags/vllm_launcher.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/vllm/config/scheduler.h"
#include "engines/vllm/flags/keyed_flags.h"
#include "plan/accelerator.h"
#include "plan/family/image_tags.h"

#include <fmt/core.h>

namespace kvatlas::vllm {

std::optional<std::size_t> VllmLauncher::argumentsAt(std::span<const std::string> words) const {
    const std::string_view first = programIn(words.front());
    if (scan::isAmong(first, {"vllm", "vllm.entrypoints.cli.main"}) && words.size() > 1 && words[1] == "serve")
        return 2;
    const bool isServer = scan::holds(words.front(), "vllm") &&
                          (first.ends_with(".api_server") || scan::isAmong(first, {"api_server.py", "dynamo.vllm"}));
    return isServer ? std::optional<std::size_t>(1) : std::nullopt;
}

bool VllmLauncher::isPackage(std::string_view name) const {
    return scan::isAmong(name, {"vllm", "vllm-ascend", "vllm-tpu"});
}

std::optional<ImageContents> VllmLauncher::contentsOf(std::string_view image) const {
    const std::string whole = scan::lowered(image.substr(0, image.find('@')));
    const std::string_view name = scan::baseName(whole);
    if (!name.starts_with("vllm"))
        return std::nullopt;
    const std::string_view line = name.starts_with("vllm-ascend") ? "ascend"
                                  : name.starts_with("vllm-tpu")  ? "tpu"
                                                                  : "vllm";
    const std::string_view tag = scan::after(name, ":");
    const bool namesVllm = scan::holds(tag, "vllm_");
    if (!namesVllm && hasOwnVersions(whole))
        return contentsOfUnknownRelease(name, line);
    const std::string_view version = versionInTag(namesVllm ? scan::after(tag, "vllm_") : tag);
    return contentsOfRelease(name, version, engineNamed(line, version), line, findVersion(line).name);
}

bool VllmLauncher::isFlagFileKey(const std::string& key) const {
    return isServeKey(key);
}

std::vector<std::pair<std::string, std::string>> VllmLauncher::weightyVariables() const {
    return {{"VLLM_MLA_DISABLE", "1"},
            {"VLLM_ALLOW_LONG_MAX_MODEL_LEN", "1"},
            {"VLLM_ALLOW_CHUNKED_LOCAL_ATTN_WITH_HYBRID_KV_CACHE", "0"},
            {"VLLM_ALLOW_CHUNKED_LOCAL_ATTN_WITH_HYBRID_KV_CACHE", "1"},
            {"VLLM_ATTENTION_BACKEND", "FLASHINFER"},
            {"VLLM_ROCM_USE_AITER", "1"},
            {"VLLM_USE_V2_MODEL_RUNNER", "0"},
            {"VLLM_USE_V2_MODEL_RUNNER", "1"}};
}

LaunchFacts VllmLauncher::factsOf(std::span<const std::string> words,
                                  const std::map<std::string, std::string>& variables) const {
    const std::string line = scan::replaced(scan::replaced(joined(words, " "), "_", "-"), "=", " ") + ' ';
    const auto target = variables.find("VLLM_TARGET_DEVICE");
    // The last of each role are Dynamo's flags.
    return {.role = scan::holdsAny(line, {"kv-producer", "--is-prefill-worker", "--disaggregation-mode prefill"})
                        ? ServerRole::Prefill
                    : scan::holdsAny(line, {"kv-consumer", "--is-decode-worker", "--disaggregation-mode decode"})
                        ? ServerRole::Decode
                        : ServerRole::Any,
            .spansNodes = variables.contains("RAY_ADDRESS") || variables.contains("VLLM_HOST_IP") ||
                          scan::holdsAny(line, {"--nnodes", " -n ", " ray ", "external-launcher", "--headless",
                                                "--data-parallel-a", "--data-parallel-r", "--data-parallel-size-local",
                                                " -dpl ", " -dpa ", " -dpn "}),
            .runsOnCpu = scan::holdsAny(line, {"--device cpu "}) || variables.contains("VLLM_CPU_KVCACHE_SPACE") ||
                         (target != variables.end() && target->second == "cpu")};
}

std::vector<std::string> VllmLauncher::keywordWords(const std::string& keyword, const nlohmann::json& value) const {
    return flagWords(keyword, value);
}

// UsageContext.LLM_CLASS in get_batch_defaults, engine/arg_utils.py.
std::optional<Count> VllmLauncher::pythonBatch(const Accelerator& card) const {
    if (!isGpu(card.platform))
        return std::nullopt;
    return isLargeGpu(card) ? 16384 : 8192;
}

std::optional<std::string> engineNamed(std::string_view line, std::string_view version) {
    const std::string name = fmt::format("{}-{}", line, version.substr(0, version.find('+')));
    if (version.empty() || !scan::isDigit(version.front()))
        return std::nullopt;
    // A plugin is released as a candidate long after the vLLM of the same number.
    for (const Version& listed : listedVersions()) {
        if (listed.name.starts_with(name + "rc"))
            return listed.name;
    }
    try {
        return findVersion(name).name;
    } catch (const InputError&) {
        return std::nullopt;
    }
}

} // namespace kvatlas::vllm
