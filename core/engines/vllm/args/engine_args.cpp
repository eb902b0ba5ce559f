#include "engines/vllm/args/engine_args.h"

#include "engines/vllm/args/readers.h"
#include "model/model_spec.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

/// The flags of a line, sorted by what one release makes of them.
struct SortedFlags {
    std::vector<ServeFlag> followed;
    std::vector<RejectedFlag> rejected;
    std::vector<Note> notes;
};

SortedFlags sortFlags(const std::vector<std::string>& words, const Version& version) {
    ParsedServeLine line = parseServeLine(words);
    if (!line.positionals.empty())
        throw InputError(fmt::format("\"{:.80}\" belongs to no flag", line.positionals.front()));
    SortedFlags sorted;
    for (ServeFlag& flag : line.flags) {
        if (flag.isUnknown) { // An unknown value of a known flag stays bad input, since the figures would be wrong.
            if (!version.isNewerThanKnown)
                serveParser().rejectUnknown(flag.spelling);
            sorted.notes.push_back(
                {NoteKind::Unmodelled,
                 fmt::format("{} is in no vLLM release that kvatlas knows, so the plan is made without it.",
                             flag.name)});
            continue;
        }
        if (flag.isLenient) {
            sorted.notes.push_back(
                {NoteKind::Remark, fmt::format("{} is read as {}; vLLM itself rejects that spelling.",
                                               words.at(flag.firstWord), flag.name)});
        }
        const std::optional<RejectedFlag> rejected = rejectionOf(flag, version);
        if (rejected && std::ranges::count(sorted.rejected, rejected->fault, &RejectedFlag::fault) == 0)
            sorted.rejected.push_back(*rejected);
        if (!rejected || rejected->isMisspelt)
            sorted.followed.push_back(std::move(flag));
    }
    return sorted;
}

/// _is_v1_supported_oracle in engine/arg_utils.py
std::vector<std::string> readV0Flags(FlagValues& flags) {
    std::vector<std::string> names;
    const auto needs = [&](std::string_view name, bool isUsed) {
        if (isUsed)
            names.emplace_back(name);
    };
    for (const std::string_view name : {"--logits-processor-pattern", "--preemption-mode"})
        needs(name, flags.has(name));
    for (const std::string_view name : {"--disable-async-output-proc", "--enable-prompt-embeds"})
        needs(name, flags.isSet(name));
    for (const std::string_view name : {"--max-num-partial-prefills", "--max-long-partial-prefills"})
        needs(name, flags.count(name, maxTokens).value_or(1) != 1);
    needs("--scheduler-delay-factor", flags.number("--scheduler-delay-factor", 0, 1e6).value_or(0) != 0);
    needs("--load-format sharded_state", flags.text("--load-format") == "sharded_state");
    return names;
}

} // namespace

EngineArgs parseArgs(const std::vector<std::string>& words, const Environment& environment, const Version& version) {
    SortedFlags sorted = sortFlags(words, version);
    FlagValues flags(std::move(sorted.followed));
    if (flags.has("--config"))
        throw InputError("--config: kvatlas does not read flags from a file; give them on the command line");
    const Variables variables(environment, version.changes);
    EngineArgs args{.model = readModelArgs(flags, variables, version),
                    .parallel = readParallelArgs(flags, variables, version),
                    .cache = readCacheArgs(flags, variables, version),
                    .mamba = readMambaArgs(flags),
                    .scheduler = readSchedulerArgs(flags, variables, version),
                    .attention = readAttentionArgs(flags, variables, version),
                    .kvTransfer = readKvTransferArgs(flags, variables, version),
                    .compilation = readCompilationArgs(flags),
                    .lora = readLoraArgs(flags, version),
                    .offload = readOffloadArgs(flags, version),
                    .multimodal = readMultimodalArgs(flags, variables, version),
                    .speculative = readSpeculativeArgs(flags),
                    .envs = readEnvArgs(variables, version),
                    .additionalConfig = flags.object("--additional-config"),
                    .variables = variables,
                    .useV1 = variables.isNonZero("VLLM_USE_V1"),
                    .needsV0 = version.has(Change::V0Removed) ? std::vector<std::string>() : readV0Flags(flags),
                    .rejectedFlags = std::move(sorted.rejected),
                    .notes = std::move(sorted.notes)};
    std::ranges::move(notesOnSettings(flags, args, version), std::back_inserter(args.notes));
    args.skippedFlags = flags.unreadNames();
    return args;
}

} // namespace kvatlas::vllm
