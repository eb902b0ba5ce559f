#include "engines/sglang/flags/sglang_launcher.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/sglang/flags/keyed_flags.h"
#include "plan/family/flag_file.h"
#include "plan/family/image_tags.h"

namespace kvatlas::sglang {

std::optional<std::size_t> SglangLauncher::argumentsAt(std::span<const std::string> words) const {
    const std::string_view first = programIn(words.front());
    if (scan::isAmong(first, {"sglang", "sglang.cli.main"}) && words.size() > 1 && words[1] == "serve")
        return 2;
    const bool isServer =
        scan::isAmong(first, {"sglang.launch_server", "sglang_router.launch_server", "dynamo.sglang"}) ||
        words.front().ends_with("sglang/launch_server.py");
    return isServer ? std::optional<std::size_t>(1) : std::nullopt;
}

bool SglangLauncher::isPackage(std::string_view name) const {
    return name == "sglang" || name.starts_with("sglang[");
}

std::optional<ImageContents> SglangLauncher::contentsOf(std::string_view image) const {
    const std::string whole = scan::lowered(image.substr(0, image.find('@')));
    const std::string_view name = scan::baseName(whole);
    if (!name.starts_with("sglang"))
        return std::nullopt;
    if (hasOwnVersions(whole))
        return contentsOfUnknownRelease(name, "sglang");
    const std::string_view version = versionInTag(scan::after(name, ":"));
    return contentsOfRelease(name, version, engineNamed(version), "sglang", listedVersions().front().name);
}

bool SglangLauncher::isFlagFileKey(const std::string& key) const {
    return isServeKey(key);
}

std::vector<std::pair<std::string, std::string>> SglangLauncher::weightyVariables() const {
    return {{"SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN", "1"},
            {"SGLANG_MAMBA_SSM_DTYPE", "bfloat16"},
            {"SGLANG_OPT_MAMBA_SKIP_DECODE_LOCK", "1"},
            {"SGLANG_DSV4_COMPRESS_STATE_DTYPE", "bfloat16"},
            {"SGLANG_OPT_USE_ONLINE_COMPRESS", "1"},
            {"SGLANG_ENABLE_PP_SPEC", "1"}};
}

LaunchFacts SglangLauncher::factsOf(std::span<const std::string> words,
                                    const std::map<std::string, std::string>& variables) const {
    const std::string line = scan::replaced(joined(words, " "), "=", " ") + ' ';
    const auto has = [&](std::string_view mark) { return scan::holds(line, mark); };
    const auto engine = variables.find("SGLANG_USE_CPU_ENGINE");
    return {.role = has("--disaggregation-mode prefill")  ? ServerRole::Prefill
                    : has("--disaggregation-mode decode") ? ServerRole::Decode
                                                          : ServerRole::Any,
            .spansNodes = (has("--nnodes") && !has("--nnodes 1 ")) || has("--use-ray"),
            .runsOnCpu = has("--device cpu ") || (engine != variables.end() && engine->second == "1")};
}

std::vector<std::string> SglangLauncher::keywordWords(const std::string& keyword, const nlohmann::json& value) const {
    return entryWords(dashedFlag(keyword), value);
}

} // namespace kvatlas::sglang
