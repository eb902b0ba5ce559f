#pragma once

#include "engines/vllm/args/engine_args.h"
#include "engines/vllm/version.h"
#include "plan/family/flag_values.h"

// One reader for each group of EngineArgs, in the file that is named as vLLM's config file is. Each throws InputError,
// naming the flag or variable. A flag that the release lacks never reaches them.
namespace kvatlas::vllm {

/// The 0.10 planner, in v0_10/, is frozen, and follows fewer flags than its release has.
[[nodiscard]] inline bool usesFrozenPlanner(const Version& version) {
    return !version.has(Change::WholeModelGroups);
}

[[nodiscard]] ModelArgs readModelArgs(FlagValues& flags, const Variables& variables, const Version& version);
[[nodiscard]] ParallelArgs readParallelArgs(FlagValues& flags, const Variables& variables, const Version& version);
[[nodiscard]] CacheArgs readCacheArgs(FlagValues& flags, const Variables& variables, const Version& version);
[[nodiscard]] MambaArgs readMambaArgs(FlagValues& flags);
[[nodiscard]] SchedulerArgs readSchedulerArgs(FlagValues& flags, const Variables& variables, const Version& version);
[[nodiscard]] AttentionArgs readAttentionArgs(FlagValues& flags, const Variables& variables, const Version& version);
[[nodiscard]] KvTransferArgs readKvTransferArgs(FlagValues& flags, const Variables& variables, const Version& version);
[[nodiscard]] CompilationArgs readCompilationArgs(FlagValues& flags);
[[nodiscard]] std::optional<LoraArgs> readLoraArgs(FlagValues& flags, const Version& version);
[[nodiscard]] OffloadArgs readOffloadArgs(FlagValues& flags, const Version& version);
[[nodiscard]] MultimodalArgs readMultimodalArgs(FlagValues& flags, const Variables& variables, const Version& version);
[[nodiscard]] EnvArgs readEnvArgs(const Variables& variables, const Version& version);

/// Whether a key of --kv-transfer-config is read, at any depth. The others may hold credentials, and are not kept.
/// CONNECTOR_KEYS in resources/kvatlas_capture.py lists the same.
[[nodiscard]] bool isReadConnectorKey(std::string_view key);

/// Whether --convert makes the model a pooling one.
[[nodiscard]] bool convertsToPooling(FlagValues& flags);

/// The keys of --attention-config that AttentionArgs does not follow.
[[nodiscard]] std::vector<std::string> unreadAttentionKeys(FlagValues& flags);

/// An attention backend's name in capitals; empty for "auto".
[[nodiscard]] std::string backendNamed(std::string_view given);

/// A note for each flag or variable that moves memory or the start in a way that the plan does not follow, or that the
/// release does not take as the user may expect.
[[nodiscard]] std::vector<Note> notesOnSettings(FlagValues& flags, const EngineArgs& args, const Version& version);

} // namespace kvatlas::vllm
