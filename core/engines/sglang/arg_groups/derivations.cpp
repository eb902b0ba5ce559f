#include "engines/sglang/arg_groups/derivations.h"

#include "base/text.h"

#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

void deriveSetting(Worksheet& sheet, std::string label, std::string_view value, std::string_view reason) {
    sheet.derive(Topic::Settings, std::move(label), std::string(value), std::string(reason));
}

std::string phasesText(const std::string& prefill, const std::string& decode) {
    return prefill == decode ? prefill : fmt::format("{} to prefill, {} to decode", prefill, decode);
}

void derivePages(const RuntimeContext& context, const Reasons& why, Worksheet& sheet) {
    const ServerArgs& args = context.args;
    deriveSetting(sheet, "Attention backend", phasesText(context.prefillBackend, context.decodeBackend), why.backend);
    if (!context.dsaPrefillBackend.empty()) {
        deriveSetting(sheet, "Sparse kernels", phasesText(context.dsaPrefillBackend, context.dsaDecodeBackend),
                      args.dsa.isUnset() ? "the default for this card and cache dtype" : "the flags");
    }
    deriveSetting(sheet, "Cache dtype", nameOf(context.kvDtype), why.kvCacheDtype);
    sheet.derive(Quantity::BlockSize, Topic::Settings, "Page size", counted(context.pageSize, "token"), why.pageSize);
    if (args.pageSize && args.pageSize != context.pageSize) {
        sheet.remark(
            fmt::format("SGLang replaces --page-size {} with {}: {}.", *args.pageSize, context.pageSize, why.pageSize));
    }
}

void deriveScheduling(const RuntimeContext& context, const Reasons& why, Worksheet& sheet) {
    deriveSetting(sheet, "Prefill chunk",
                  context.chunkedPrefillSize ? counted(*context.chunkedPrefillSize, "token") : "off", why.chunk);
    if (!context.hasRadixCache)
        deriveSetting(sheet, "Radix cache", "off", why.noRadixCache);
    if (!context.overlapsSchedule)
        deriveSetting(sheet, "Overlapped scheduling", "off", why.noOverlap);
    if (context.model.isHybridSwa && !context.isHybridSwa)
        deriveSetting(sheet, "Window pool", "none, so sliding-window layers keep every token", why.noWindowPool);
    if (context.model.mamba && context.hasRadixCache)
        deriveSetting(sheet, "Mamba radix strategy", nameOf(context.mambaStrategy), why.mambaStrategy);
}

void deriveSpeculation(const RuntimeContext& context, const Speculation& speculation, Worksheet& sheet) {
    const ServerArgs& args = context.args;
    deriveSetting(sheet, "Speculation",
                  fmt::format("{}: {}, topk {}, {}", args.speculativeAlgorithm, counted(speculation.numSteps, "step"),
                              speculation.eagleTopk, counted(speculation.numDraftTokens, "draft token")),
                  args.speculativeNumSteps ? "the flags" : "the default for this model and algorithm");
    if (!args.maxRunningRequests && context.maxRunningRequests)
        deriveSetting(sheet, "Request limit", grouped(*context.maxRunningRequests), "the default with speculation");
}

} // namespace

void deriveSettings(const RuntimeContext& context, const Reasons& why, Worksheet& sheet) {
    derivePages(context, why, sheet);
    deriveScheduling(context, why, sheet);
    if (context.speculation)
        deriveSpeculation(context, *context.speculation, sheet);
}

} // namespace kvatlas::sglang
