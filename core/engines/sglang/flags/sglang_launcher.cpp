#include "engines/sglang/flags/sglang_launcher.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/sglang/flags/keyed_flags.h"
#include "plan/family/flag_file.h"
#include "plan/family/image_tags.h"

#include <fmt/core.h>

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
        return ImageContents{.engine = "sglang", .notes = {unknownReleaseNote(name)}};
    std::string_view tag = scan::after(name, ":");
    tag = scan::from(tag, tag.starts_with('v') ? 1 : 0);
    tag = tag.substr(0, tag.find_first_of("-_"));
    const std::optional<std::string> engine = engineNamed(tag);
    ImageContents contents{engine.value_or("sglang")};
    if (engine) {
        contents.notes.push_back(
            {NoteKind::Remark, fmt::format("The command names {:.100}, so the engine is {}.", name, *engine)});
    } else if (!tag.empty() && scan::isDigit(tag.front())) {
        contents.notes.push_back(
            {NoteKind::Unmodelled, fmt::format("The rules of {:.100} are not known, so those of {} are used. Name the "
                                               "nearest release with --engine.",
                                               name, listedVersions().front().name)});
    }
    return contents;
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

std::optional<std::string> engineNamed(std::string_view version) try {
    return findVersion(fmt::format("sglang-{}", version.substr(0, version.find('+')))).name;
} catch (const InputError&) {
    return std::nullopt;
}

} // namespace kvatlas::sglang
