#include "engines/vllm/args/argparse/rejected_flags.h"

#include "base/text.h"
#include "engines/vllm/args/argparse/flag_table.h"
#include "engines/vllm/backends/cache_format.h"
#include "engines/vllm/config/vllm_config.h"
#include "engines/vllm/version.h"

#include <bit>
#include <fmt/core.h>

// Which release has which flag is data, in resources/serve_flags.json. Only this file compares it with a release.
namespace kvatlas::vllm {
namespace {

FlagLifetime lifetimeFrom(Change change) {
    return {.since = firstReleaseWith(change)};
}

FlagLifetime lifetimeOf(std::string_view name) {
    const auto found = flagTable().lifetimes.find(name);
    return found == flagTable().lifetimes.end() ? FlagLifetime() : found->second;
}

FlagLifetime lifetimeOfValue(const std::string& name, const std::string& value) {
    if (name == "--kv-cache-dtype")
        return {.since = firstReleaseWithFormat(value).value_or(Release())};
    // BlockSize in config/cache.py listed 1, 8 and the powers of two from 16 to 128.
    const Count size = name == "--block-size" ? parseCount(value).value_or(0) : 0;
    if (size % 16 == 0 && size <= maxBlockSize && (size > 128 || (size > 0 && !std::has_single_bit(size))))
        return lifetimeFrom(size == 256 ? Change::BlockSize256 : Change::AnyBlockSize);
    return lifetimeOf(fmt::format("{} {}", name, value));
}

std::string lacks(std::string_view what, const FlagLifetime& lifetime, Release release) {
    return release < lifetime.since
               ? fmt::format("has no {:.80}: it came with {}", what, toText(lifetime.since))
               : fmt::format("has no {:.80}: it was removed in {}", what, toText(lifetime.until.value_or(release)));
}

/// The release's long spellings that start with `prefix`. Its parser takes a prefix only if there is one.
std::vector<std::string> completionsOf(const std::string& prefix, Release release) {
    std::vector<std::string> names;
    for (const auto* options : {&flagTable().options, &flagTable().laterOptions}) {
        for (auto next = options->lower_bound(prefix); next != options->end() && next->first.starts_with(prefix);
             ++next) {
            if (lifetimeOf(next->second.name).covers(release) &&
                (!next->second.isInverse || lifetimeFrom(Change::InverseSwitches).covers(release)))
                names.push_back(next->first);
        }
    }
    return names;
}

std::optional<RejectedFlag> misspellingOf(const ServeFlag& flag, Release release) {
    const FlagLifetime lifetime = flag.isInverse ? lifetimeFrom(Change::InverseSwitches) : lifetimeOf(flag.spelling);
    if (!lifetime.covers(release))
        return misspelt(flag, lacks(flag.spelling, lifetime, release));
    if (const auto names = flag.isAbbreviated ? completionsOf(flag.spelling, release) : std::vector<std::string>();
        names.size() > 1)
        return ambiguous(flag, names);
    return std::nullopt;
}

} // namespace

std::optional<RejectedFlag> rejectionOf(const ServeFlag& flag, const Version& version) {
    const Release release = version.release;
    // Commands for releases older than those known write it as image=2,video=1.
    if (flag.name == "--limit-mm-per-prompt" && flag.path.empty() && !flag.values.front().starts_with('{') &&
        flag.values.front().find('=') != std::string::npos)
        return RejectedFlag{flag.name, "takes --limit-mm-per-prompt only as JSON", R"(Write it as '{"image": 2}'.)"};
    std::string what = flag.name;
    FlagLifetime lifetime = lifetimeOf(what);
    if (lifetime.covers(release) && flag.path.empty() && flag.values.size() == 1) {
        what += " " + flag.values.front();
        lifetime = lifetimeOfValue(flag.name, flag.values.front());
    }
    if (lifetime.covers(release))
        return misspellingOf(flag, release);
    const auto remedy = flagTable().remedies.find(what);
    return RejectedFlag{flag.name, lacks(what, lifetime, release),
                        fmt::format("{}, or name a release that has it with --engine.",
                                    remedy == flagTable().remedies.end() ? "Remove " + flag.name : remedy->second)};
}

void refuseRejectedFlags(const std::vector<RejectedFlag>& flags, const Version& engine, Worksheet& sheet) {
    const std::string release = "vLLM " + toText(engine.release);
    for (const RejectedFlag& flag : flags) {
        if (engine.hasKnownParser)
            refuseRejectedFlag(flag, release, sheet);
        else
            warnOfRejectedFlag(flag, release, engine.name, sheet);
    }
}

std::vector<std::string> flagsRejectedBy(const std::vector<std::string>& words, std::string_view engine) {
    const Version version = findVersion(engine);
    std::vector<std::string> names;
    for (const ServeFlag& flag : parseServeLine(words).flags) {
        const std::optional<RejectedFlag> rejected = rejectionOf(flag, version);
        if (rejected && !rejected->isMisspelt && std::ranges::find(names, flag.name) == names.end())
            names.push_back(flag.name);
    }
    return names;
}

std::vector<std::string> withoutRejectedFlags(std::vector<std::string> words, std::string_view engine) {
    const Version version = findVersion(engine);
    const std::vector<ServeFlag> flags = parseServeLine(words).flags;
    return withoutRejected(std::move(words), flags, [&](const ServeFlag& flag) { return rejectionOf(flag, version); });
}

} // namespace kvatlas::vllm
