#include "engines/sglang/args/argparse/rejected_flags.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/sglang/args/argparse/flag_table.h"
#include "engines/sglang/args/argparse/serve_line.h"
#include "plan/family/flag_values.h"

#include <fmt/core.h>

// Which release has which flag is data, in resources/sglang_flags.json. Only this file compares it with a release.
namespace kvatlas::sglang {
namespace {

std::string remedyFor(const std::string& what) {
    if (what == "--enable-dp-attention")
        return "Write --attn-dp-size N for --dp-size N with it";
    if (what == "--disable-cuda-graph")
        return "Write --disable-decode-cuda-graph --disable-prefill-cuda-graph";
    return fmt::format("Remove {:.80}", what);
}

RejectedFlag lacking(const ServeFlag& flag, const std::string& what, const FlagLifetime& lifetime, Release release) {
    const bool isLater = release < lifetime.since;
    return {flag.name,
            fmt::format("has no {:.80}: it {} by {}", what, isLater ? "came" : "was gone",
                        toText(isLater ? lifetime.since : lifetime.until.value_or(release))),
            remedyFor(what) + ", or name a release that has it with --engine."};
}

std::optional<RejectedFlag> rejectedValueOf(const ServeFlag& flag, Release release) {
    const auto choices = flagTable().choices.find(flag.name);
    if (choices == flagTable().choices.end())
        return std::nullopt;
    for (const std::string& value : flag.values) {
        if (const auto known = choices->second.find(value);
            known != choices->second.end() && !known->second.covers(release))
            return lacking(flag, fmt::format("{} {}", flag.name, value), known->second, release);
    }
    return std::nullopt;
}

/// human_readable_int in utils/common.py has other suffixes than vLLM's, whose 32K users bring along.
std::optional<RejectedFlag> rejectedSuffixOf(const ServeFlag& flag) {
    if (flag.values.empty() ||
        !scan::isAmong(flag.name, {"--context-length", "--max-total-tokens", "--max-prefill-tokens"}))
        return std::nullopt;
    const std::string& value = flag.values.back();
    if (!value.ends_with('K') || !parseCount(std::string_view(value).substr(0, value.size() - 1)))
        return std::nullopt;
    return RejectedFlag{flag.name, fmt::format("does not read {} {} as a number", flag.name, value),
                        fmt::format("Write {}i for multiples of 1,024.", value)};
}

std::optional<RejectedFlag> misspellingOf(const ServeFlag& flag, Release release) {
    if (flag.isLenient)
        return misspelt(flag, fmt::format("takes {} only with dashes", flag.spelling));
    const std::vector<std::string> matches = flagTable().matches(flag.spelling, release);
    if (matches.size() > 1)
        return ambiguous(flag, matches);
    if (matches.empty() || flagTable().options.at(matches.front()).name != flag.name)
        return misspelt(flag, fmt::format("does not read {} as {}", flag.spelling, flag.name));
    return std::nullopt;
}

void checkChoices(const ServeFlag& flag, const Version& version) {
    const auto choices = flagTable().choices.find(flag.name);
    if (choices == flagTable().choices.end())
        return;
    for (const std::string& value : flag.values) {
        if (choices->second.contains(value))
            continue;
        std::vector<std::string> offered;
        for (const auto& [choice, lifetime] : choices->second) {
            if (lifetime.covers(version.release))
                offered.push_back(choice);
        }
        FlagValues({{.name = flag.name, .values = {value}}}).reject(flag.name, "one of " + joined(offered, ", "));
    }
}

} // namespace

std::optional<RejectedFlag> rejectionOf(const ServeFlag& flag, const Version& version) {
    const auto option = flagTable().options.find(flag.name);
    if (option == flagTable().options.end())
        return std::nullopt;
    if (!option->second.lifetime.covers(version.release))
        return lacking(flag, flag.name, option->second.lifetime, version.release);
    std::optional<RejectedFlag> value = rejectedValueOf(flag, version.release);
    if (!value)
        value = rejectedSuffixOf(flag);
    return value ? value : misspellingOf(flag, version.release);
}

std::vector<ServeFlag> followedFlags(const std::vector<std::string>& words, const Version& version) {
    ParsedServeLine line = parseServeLine(words);
    if (!line.positionals.empty())
        throw InputError(fmt::format("\"{:.80}\" belongs to no flag", line.positionals.front()));
    std::vector<ServeFlag> followed;
    for (ServeFlag& flag : line.flags) {
        if (flag.isUnknown && version.hasKnownParser)
            serveParser().rejectUnknown(flag.spelling);
        const std::optional<RejectedFlag> rejected = rejectionOf(flag, version);
        if (flag.isUnknown || (rejected && !rejected->isMisspelt))
            continue;
        checkChoices(flag, version);
        followed.push_back(std::move(flag));
    }
    return followed;
}

void refuseRejectedFlags(const std::vector<std::string>& words, const Version& version, Worksheet& sheet) {
    const std::string release = "SGLang " + toText(version.release);
    for (const ServeFlag& flag : parseServeLine(words).flags) {
        if (flag.isUnknown) {
            sheet.unmodelled(fmt::format(
                "{} is in no SGLang release that kvatlas knows, so the plan is made without it.", flag.name));
        }
        const std::optional<RejectedFlag> rejected = rejectionOf(flag, version);
        if (rejected && version.hasKnownParser)
            refuseRejectedFlag(*rejected, release, sheet);
        else if (rejected)
            warnOfRejectedFlag(*rejected, release, version.name, sheet);
    }
}

std::vector<std::string> withoutRejectedFlags(const std::vector<std::string>& words, const Version& version) {
    return withoutRejected(words, parseServeLine(words).flags,
                           [&](const ServeFlag& flag) { return rejectionOf(flag, version); });
}

} // namespace kvatlas::sglang
