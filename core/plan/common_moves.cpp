#include "plan/common_moves.h"

#include "base/text.h"

#include <cmath>
#include <fmt/core.h>

namespace kvatlas::moves {

Move fixBudget(Bytes size, std::string price) {
    std::string value = std::to_string(size.count());
    if (!size.isZero() && (size % MiB).isZero())
        value = (size % GiB).isZero() ? fmt::format("{}G", size / GiB) : fmt::format("{}M", size / MiB);
    return {fmt::format("give the cache {}", toText(size)), std::move(price), 1, {{std::string(budgetFlag), value}}};
}

Lever largerBudgets(Bytes present, const PlanReport& plan, std::optional<Bytes> sureBudget) {
    if (!sureBudget || !plan.neededBytes)
        return {};
    Lever lever;
    const Bytes needed = std::max(*plan.neededBytes, present);
    for (const Bytes size : {needed + needed / 64, needed + needed / 4}) {
        if (const Bytes rounded = size.roundedUpTo(GiB / 4); rounded <= *sureBudget)
            lever.push_back(fixBudget(rounded, "Less of the card stays free."));
    }
    return lever;
}

Lever smallerBudgets(Bytes present, const std::string& price) {
    Lever lever;
    for (Count tenths = 9; tenths > 0; --tenths)
        lever.push_back(fixBudget((present / 10 * tenths).roundedUpTo(MiB), price));
    return lever;
}

Move limitContext(std::string flag, Count length, Count present) {
    return {fmt::format("limit the context to {}", counted(length, "token")),
            "Longer requests are refused.",
            1 + 2 * std::log2(static_cast<double>(std::max(present, length)) / static_cast<double>(length)),
            {{std::move(flag), std::to_string(length)}}};
}

Lever smallerBatches(const std::string& flag, Count present, Count least) {
    Lever lever;
    for (Count tokens = present / 2; tokens >= least; tokens /= 2) {
        lever.push_back({fmt::format("batch {} at a time", counted(tokens, "token")),
                         fmt::format("Prefill is slower: a long prompt takes {} times the steps.", present / tokens),
                         2 + std::log2(present / tokens) / 2,
                         {{flag, std::to_string(tokens)}}});
    }
    return lever;
}

Move cacheInFp8(Setting setting) {
    return {"keep the cache in fp8",
            "Keys and values lose precision; check the accuracy, above all without calibrated scales.",
            4,
            {std::move(setting)}};
}

Move weightsInFp8(Setting setting) {
    return {"quantise the weights to fp8 as they load",
            "The weights lose precision; check the accuracy, or serve a checkpoint that is quantised already.",
            4.5,
            {std::move(setting)}};
}

Move roundState(std::string title, std::vector<Setting> settings) {
    return {std::move(title), "Rounding errors build up in the state over a long request; check the accuracy.", 4,
            std::move(settings)};
}

Move serveTextOnly(Setting setting) {
    return {"serve text only", "Requests with images, video or audio are refused.", 2.5, {std::move(setting)}};
}

Move forgoPrefixes(std::string title, std::vector<Setting> settings) {
    return {std::move(title), "Prompts that share a prefix compute it again.", 3, std::move(settings)};
}

Move captureNoGraphs(std::vector<Setting> settings) {
    return {"turn CUDA graphs off", "Decoding is slower, most of all for small batches.", 5, std::move(settings)};
}

Move useRelease(const std::string& name, bool isNewer) {
    return {(isNewer ? "upgrade to " : "go back to ") + name,
            "Another release has other defaults, kernels and flags; test it first.",
            6,
            {{"--engine", name}}};
}

Move leaveOut(const std::string& name, bool isFeature) {
    return {"leave out " + name,
            isFeature ? "The feature that it configures is turned off." : "The engine's default takes its place.",
            isFeature ? 7.0 : 1.0,
            {{name, std::nullopt}}};
}

} // namespace kvatlas::moves
