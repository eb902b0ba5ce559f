#include "engine/scheduler_options.h"

#include "engine/flag_values.h"
#include "model/model_spec.h"

namespace kvatlas {
namespace {

bool isNoneGiven(FlagValues& flags, std::string_view name) {
    const std::optional<std::string> value = flags.text(name);
    return value == "None" || value == "";
}

std::optional<Count> countFromZero(FlagValues& flags, std::string_view name) {
    return flags.text(name) == "0" ? 0 : flags.scaledCount(name, maxTokens);
}

} // namespace

SchedulerOptions readSchedulerOptions(FlagValues& flags) {
    SchedulerOptions options;
    if (!isNoneGiven(flags, "--max-num-active-seqs"))
        options.maxActiveSequences = flags.count("--max-num-active-seqs", maxTokens);
    if (!isNoneGiven(flags, "--max-num-queued-reqs"))
        options.maxQueuedRequests = countFromZero(flags, "--max-num-queued-reqs");
    if (!isNoneGiven(flags, "--max-num-scheduled-tokens"))
        options.maxScheduledTokens = flags.scaledCount("--max-num-scheduled-tokens", maxTokens);
    if (flags.text("--long-prefill-token-threshold") != "0")
        options.longPrefillThreshold = flags.count("--long-prefill-token-threshold", maxTokens).value_or(0);
    options.reservesFullInput = flags.isOn("--scheduler-reserve-full-isl").value_or(true);
    options.retainsSparsely = !isNoneGiven(flags, "--prefix-cache-retention-interval");
    options.watermark = flags.number("--watermark", 0, 1).value_or(0);
    if (options.watermark >= 1)
        flags.reject("--watermark", "a share of the blocks, from 0 to below 1");
    return options;
}

} // namespace kvatlas
