#include "engines/vllm/args/readers.h"
#include "model/model_spec.h"

namespace kvatlas::vllm {
namespace {

bool isNoneGiven(FlagValues& flags, std::string_view name) {
    const std::optional<std::string> value = flags.text(name);
    return value == "None" || value == "";
}

std::optional<Count> countFromZero(FlagValues& flags, std::string_view name) {
    return flags.text(name) == "0" ? 0 : flags.scaledCount(name, maxTokens);
}

std::optional<Count> readRetentionInterval(FlagValues& flags, const Variables& variables, const Version& version) {
    constexpr std::string_view flag = "--prefix-cache-retention-interval";
    if (flags.has(flag))
        return isNoneGiven(flags, flag) ? std::nullopt : countFromZero(flags, flag);
    const std::optional<Count> interval = variables.count("VLLM_PREFIX_CACHE_RETENTION_INTERVAL", 0, maxTokens);
    return !interval && version.has(Change::RetentionFlag) ? std::optional<Count>(0) : interval;
}

std::string otherScheduling(FlagValues& flags) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 4> usual = {
        {{"--scheduling-policy", "fcfs"},
         {"--scheduler-cls", "None"},
         {"--prefill-schedule-interval", "1"},
         {"--max-num-queued-tokens", "None"}}};
    for (const auto& [flag, value] : usual) {
        if (const std::optional<std::string> given = flags.text(flag); given && *given != value)
            return std::string(flag);
    }
    return "";
}

} // namespace

SchedulerArgs readSchedulerArgs(FlagValues& flags, const Variables& variables, const Version& version) {
    SchedulerArgs args;
    args.maxNumBatchedTokens = flags.scaledCount("--max-num-batched-tokens", maxTokens);
    args.maxNumSeqs = flags.count("--max-num-seqs", maxTokens);
    args.enableChunkedPrefill = flags.isOn("--enable-chunked-prefill");
    if (const std::optional<bool> isOff = flags.isOn("--disable-hybrid-kv-cache-manager"))
        args.enableHybridManager = !*isOff;
    args.allowChunkedHybrid = variables.isNonZero("VLLM_ALLOW_CHUNKED_LOCAL_ATTN_WITH_HYBRID_KV_CACHE");
    args.asyncScheduling = flags.isOn("--async-scheduling");
    args.asyncSchedulingDepth = flags.count("--async-scheduling-depth", maxRanks).value_or(args.asyncSchedulingDepth);
    args.favoursThroughput = flags.text("--performance-mode") == "throughput";

    if (!isNoneGiven(flags, "--max-num-active-seqs"))
        args.maxActiveSequences = flags.count("--max-num-active-seqs", maxTokens);
    if (!isNoneGiven(flags, "--max-num-queued-reqs"))
        args.maxQueuedRequests = countFromZero(flags, "--max-num-queued-reqs");
    if (!isNoneGiven(flags, "--max-num-scheduled-tokens"))
        args.maxScheduledTokens = flags.scaledCount("--max-num-scheduled-tokens", maxTokens);
    if (flags.text("--long-prefill-token-threshold") != "0")
        args.longPrefillThreshold = flags.count("--long-prefill-token-threshold", maxTokens).value_or(0);
    args.reservesFullInput = flags.isOn("--scheduler-reserve-full-isl").value_or(true);
    args.retentionInterval = readRetentionInterval(flags, variables, version);
    args.enablePrefillHold = flags.isSet("--enable-prefill-hold");
    args.watermark = flags.number("--watermark", 0, 1).value_or(0);
    if (args.watermark >= 1)
        flags.reject("--watermark", "a share of the blocks, from 0 to below 1");
    args.adaptsLongPrefillThreshold = flags.isSet("--long-prefill-token-threshold-adaptive");
    args.microbatchTokens = countFromZero(flags, "--pp-microbatch-min-tokens").value_or(4096);
    args.cacheAwareWindow = countFromZero(flags, "--cache-aware-admission-window").value_or(0);
    args.cacheAwareThreshold = flags.number("--cache-aware-admission-threshold", 0, 1).value_or(0.5);
    args.otherScheduling = otherScheduling(flags);
    return args;
}

} // namespace kvatlas::vllm
