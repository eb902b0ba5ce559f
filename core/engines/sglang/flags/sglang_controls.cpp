#include "base/text.h"
#include "engines/sglang/arg_groups/runtime_context.h"
#include "engines/sglang/args/argparse/flag_table.h"
#include "engines/sglang/args/argparse/rejected_flags.h"
#include "engines/sglang/flags/sglang_settings.h"

#include <fmt/core.h>

// What the window offers of SGLang's settings.
namespace kvatlas::sglang {

// --dcp-size has no control, since kvatlas refuses every value above 1.
std::vector<Control> SglangSettings::controls() const {
    using enum Control::Section;
    return {
        {Parallelism, "Tensor (tp)", {"--tp-size"}, {"1", "2", "4", "8", "16"}},
        {Parallelism, "Pipeline (pp)", {"--pp-size"}, {"1", "2", "4", "8"}},
        {Parallelism, "Data (dp)", {"--dp-size"}, {"1", "2", "4", "8"}},
        {Parallelism, "Attention dp", {"--attn-dp-size"}, {"1", "2", "4", "8"}},
        {Parallelism, "Experts (ep)", {"--ep-size"}, {"1", "2", "4", "8"}},
        {Requests, "Longest", {"--context-length"}, {"2048", "4096", "8192", "32768", "131072"}},
        {Requests, "Sequences", {"--max-running-requests"}, {"16", "64", "256", "1024"}},
        {Requests, "Prefill chunk", {"--chunked-prefill-size"}, {"2048", "4096", "8192", "16384"}},
        {Requests, "Prefix caching", {"--disable-radix-cache"}, {}, {{"off", {"--disable-radix-cache"}}}},
        speculationControl(),
        {Memory, "Cache dtype", {"--kv-cache-dtype"}, {"fp8_e4m3", "fp8_e5m2"}},
        {Memory, "Quantisation", {"--quantization"}, {"fp8"}},
        {Memory, "Static fraction", {"--mem-fraction-static"}, {"0.8", "0.85", "0.9", "0.95"}},
        {Memory, "Cache budget", {"--kv-cache-memory-bytes"}, {"4G", "8G", "16G", "32G", "64G"}},
        {Layout, "Page size", {"--page-size"}, {"1", "16", "64", "128"}},
        {Layout, "Window ratio", {"--swa-full-tokens-ratio"}, {"0.1", "0.2", "0.4", "0.8"}},
        {Layout, "State ratio", {"--mamba-full-memory-ratio"}, {"0.2", "0.5", "0.9", "2", "5"}},
    };
}

ResolvedSettings SglangSettings::resolved(const Scenario& scenario, const PlanReport& plan) const {
    const RuntimeContext context = resolveArgs(readLaunch(scenario, findVersion(scenario.engine)));
    const ParallelArgs& parallel = context.args.parallel;
    const std::string& method = context.weights.quantization.method;
    ResolvedSettings values = resolvedBy(plan);
    values.insert({
        {"--dp-size", std::to_string(parallel.dpSize)},
        {"--attn-dp-size", std::to_string(parallel.attnDpSize)},
    });
    if (!context.isComplete)
        return values;
    // The plan has these two for one attention replica, and the flags count them all.
    const auto ofAllReplicas = [&](Count each) { return std::to_string(each * parallel.attnDpSize); };
    values.insert({
        {"--chunked-prefill-size", context.chunkedPrefillSize ? ofAllReplicas(*context.chunkedPrefillSize) : "off"},
        {"--disable-radix-cache", context.hasRadixCache ? "on" : "off"},
        {"--speculative-algorithm", context.speculation ? fmt::format("{}, {}", context.args.speculativeAlgorithm,
                                                                      counted(context.speculation->numSteps, "step"))
                                                        : "off"},
        {"--kv-cache-dtype", std::string(nameOf(context.kvDtype))},
        {"--quantization", method.empty() ? "none" : method},
        {"--swa-full-tokens-ratio", fmt::format("{:.3g}", context.swaFullTokensRatio)},
        {"--mamba-full-memory-ratio", fmt::format("{:.3g}", context.mambaFullMemoryRatio)},
    });
    // An all-to-all backend sets the expert-parallel size for itself.
    if (context.args.graphs.moeA2aBackend == GraphArgs().moeA2aBackend)
        values.emplace("--ep-size", std::to_string(parallel.epSize));
    if (plan.maxSequences) {
        const std::string_view mark = plan.device.origin >= BudgetOrigin::EstimatedKept && plan.range &&
                                              plan.range->low.requestSlots != plan.range->high.requestSlots
                                          ? "~"
                                          : "";
        values.emplace("--max-running-requests", std::string(mark) + ofAllReplicas(*plan.maxSequences));
    }
    return values;
}

std::vector<KnownFlag> SglangSettings::knownFlags(std::string_view release) const {
    const Version version = findVersion(release);
    const FlagTable& table = flagTable();
    const auto isTaken = [&](const std::string& name, const std::string& spelling, std::vector<std::string> values) {
        return !rejectionOf({.name = name, .values = std::move(values), .spelling = spelling}, version);
    };
    std::vector<KnownFlag> flags = {{"--kv-cache-memory-bytes"}};
    for (const auto& [spelling, option] : table.options) {
        if (!isTaken(option.name, spelling, {}))
            continue;
        KnownFlag flag{spelling, option.arity != Arity::Switch && option.arity != Arity::PlainSwitch};
        if (spelling != option.name && !option.negated)
            flag.standsFor = option.name;
        if (const auto choices = table.choices.find(option.name); choices != table.choices.end()) {
            for (const auto& choice : choices->second) {
                if (isTaken(option.name, spelling, {choice.first}))
                    flag.choices.push_back(choice.first);
            }
        }
        if (option.name == "--speculative-algorithm")
            flag.choices = {"NEXTN", "EAGLE", "EAGLE3", "STANDALONE", "NGRAM"};
        flags.push_back(std::move(flag));
    }
    for (const std::string_view variable : variablesOfPlans())
        flags.push_back({std::string(variable)});
    return flags;
}

} // namespace kvatlas::sglang
