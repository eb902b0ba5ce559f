#include "base/text.h"
#include "engines/sglang/memory/budget.h"

#include <fmt/core.h>

namespace kvatlas::sglang {
namespace {

std::optional<Unknown> widestUnknown(const Budget& budget, const WorkingMemory& working) {
    std::vector<Unknown> unknowns = {
        {"what CUDA graphs and activations take", std::string(byOneStart), working.total().width()}};
    // An estimated budget's range comes from these alone.
    if (budget.origin == BudgetOrigin::Estimated)
        unknowns.clear();
    if (!budget.measured) {
        unknowns.push_back(
            {"the CUDA context and the communicators' buffers", std::string(byOneStart), budget.driver.width()});
        std::ranges::copy(budget.weights.unknowns, std::back_inserter(unknowns));
    }
    return std::ranges::max(unknowns, {}, &Unknown::width);
}

/// The --mem-fraction-static that leaves the pools so much.
double fractionFor(const Budget& budget, Bytes pools) {
    const double free = std::max(budget.card.toDouble() - budget.driver.likely, 1.0);
    return (budget.resident.likely - budget.driver.likely + pools.toDouble()) / free;
}

void explainNoBudget(const RuntimeContext& context, const Budget& budget, Refusal& refusal) {
    refusal.shortfall = std::max(refusal.shortfall + budget.deficit, Bytes(1));
    if (budget.origin != BudgetOrigin::Estimated)
        return;
    const double least = fractionFor(budget, context.multimodalReserve);
    const double most = 1 - workingMemory(context).total().likely / budget.card.toDouble();
    if (least < most) {
        refusal.advice = fmt::format("Raise --mem-fraction-static from {:.3g} to above ~{:.2f}, or spread the model "
                                     "over more cards; `kvatlas advise` finds a value.",
                                     context.memFractionStatic, least);
        return;
    }
    refusal.advice = "No --mem-fraction-static makes room. Use larger cards or more of them, or quantised weights; "
                     "`kvatlas advise` tries the flags first.";
    if (budget.weights.bytes.likely > budget.card.toDouble()) {
        refusal.message =
            fmt::format("The weights alone take ~{} on one rank, and the {} has {}.",
                        toText(bytesFrom(budget.weights.bytes.likely)), context.card.title, toText(budget.card));
    }
}

void deriveBudget(const RuntimeContext& context, const Budget& budget, Worksheet& sheet) {
    if (const double fraction = fractionFor(budget, budget.bytes); budget.origin == BudgetOrigin::Fixed && fraction < 1)
        sheet.derive(Topic::Budget, "Fraction for it", fmt::format("~{:.2f}", fraction),
                     "the --mem-fraction-static that gives this budget, as SGLang has no flag for its size");
    if (!budget.isEstimate) {
        sheet.derive(Quantity::Budget, Topic::Budget, "Cache budget", toExactText(budget.bytes),
                     std::string(nameOf(budget.origin)));
        return;
    }
    std::string working = "what is free after the driver and the weights, less the reserve";
    if (budget.measured)
        working = fmt::format("the {} that was measured, moved by what the changed settings should add or free",
                              toText(*budget.measured));
    else if (context.args.parallel.ppSize > 1)
        working += ", on the stage that has least";
    sheet.derive(Quantity::Budget, Topic::Budget, "Cache budget", "~" + toText(budget.bytes),
                 fmt::format("from {} to {}: {}", toText(budget.least), toText(budget.most), working));
}

void deriveReserve(const RuntimeContext& context, const Budget& budget, const WorkingMemory& working,
                   Worksheet& sheet) {
    const bool isLowered =
        budget.origin == BudgetOrigin::Fixed && fractionFor(budget, budget.bytes) < context.memFractionStatic;
    const std::string source =
        isLowered ? "what the weights and the budget leave"
                  : fmt::format("(1 - {:.4g}) x what is free before the weights", context.memFractionStatic);
    sheet.derive(Topic::Budget, "Reserve", "~" + toText(budget.reserve),
                 source + "; it must hold the tables, CUDA graphs, activations and workspaces");
    deriveGuess(sheet, "Workspaces", working.workspaces, "the buffers of attention, libraries and any expert dispatch");
    if (working.graphs.most > 0)
        deriveGuess(sheet, "Graphs", working.graphs, "the CUDA graphs, which are captured once the pools are made");
    deriveGuess(sheet, "Activations", working.activations, "the peak of a full batch");
}

} // namespace

DeviceAccount accountOf(const RuntimeContext& context, const Budget& budget, Bytes allocated) {
    const Guess working = workingMemory(context).total() + Guess::exactly(context.multimodalReserve.toDouble());
    const Bytes resident = bytesFrom(budget.resident.likely);
    const Bytes driver = std::min(bytesFrom(budget.driver.likely), resident);
    return {.total = budget.card,
            .weights = std::min(bytesFrom(budget.weights.bytes.likely), resident - driver),
            .activations = bytesFrom(working.likely),
            .driver = driver,
            .taken = budget.resident + working,
            .cache = allocated,
            .driverSpread = working.most - working.likely};
}

void reportBudget(const RuntimeContext& context, const Budget& budget, Worksheet& sheet) {
    const DeviceAccount account = accountOf(context, budget, Bytes());
    const WorkingMemory working = workingMemory(context);
    sheet.report().device = {.total = account.total,
                             .utilization = context.memFractionStatic,
                             .weights = account.weights,
                             .activations = account.activations,
                             .origin = budget.origin,
                             .driver = account.driver,
                             .widestUnknown = widestUnknown(budget, working)};
    Pool& pool = sheet.pool();
    pool.budget = budget.bytes;
    pool.budgetIsEstimate = budget.isEstimate;
    pool.reserve = pool.headroom = budget.reserve;
    if (pool.refusal && pool.refusal->name == "not_enough_memory" && budget.bytes <= context.multimodalReserve)
        explainNoBudget(context, budget, *pool.refusal);
    if (budget.origin != BudgetOrigin::Measured) {
        sheet.derive(Topic::Budget, "Device memory", "~" + toText(account.total), context.card.title);
        deriveGuess(sheet, "Driver", budget.driver, "the CUDA context and the communicators' buffers");
        explainWeights(context.weights, context.model.dtype, budget.weights, sheet);
    }
    deriveReserve(context, budget, working, sheet);
    deriveBudget(context, budget, sheet);
}

} // namespace kvatlas::sglang
