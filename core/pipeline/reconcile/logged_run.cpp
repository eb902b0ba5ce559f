#include "pipeline/reconcile/logged_run.h"

#include "base/errors.h"
#include "base/scan.h"
#include "engines/engines.h"
#include "pipeline/reconcile/logged_budget.h"
#include "pipeline/reconcile/logged_checks.h"
#include "pipeline/reconcile/logged_settings.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

Observed observedIn(const StartupLog& log) {
    return log.isServed ? Observed::Server : Observed::Log;
}

std::string mismatchAdvice(const Result& result, const StartupLog& log) {
    if (log.isServed)
        return "Check the model, and give the flags, variables and card that the server does not tell beside it.";
    std::string advice =
        log.statesFlags
            ? fmt::format("Check that the model and its revision are those of the run, and give any {} variables that "
                          "it had before the flags.",
                          flagNamesOf(result.scenario).variables)
        : log.isBudgetImplied
            ? "The log lacks its line of arguments: give the run's flags beside it, and check the model."
            : "The log lacks its line of non-default args: give the run's flags beside it, and check the model.";
    if (!log.statedGib.empty() && lacksSomeBudgets(log, result.plan))
        advice += " It lacks the budgets of some ranks, and one with far less would lower the figures.";
    return advice;
}

/// That of the rank shown, or else of another in its stage.
std::optional<ObservedMemory> memoryShown(const PlanReport& plan, const StartupLog& log) {
    std::optional<ObservedMemory> shown;
    for (const LoggedRank& logged : log.ranks) {
        const Count rank = logged.memory.rank;
        if (rank == plan.rank || (!shown && rank / plan.tensorParallel == plan.rank / plan.tensorParallel))
            shown = logged.memory;
    }
    return shown;
}

/// A run that came up had room for its cache, whatever we count beside it.
void trustStart(PlanReport& plan) {
    for (PipelineStage& stage : plan.stages) {
        if (!stage.account)
            continue;
        // PyTorch rounds each of its buffers up, which takes far less than this.
        const double room = stage.account->total.beyond(stage.account->cache + stage.account->cache / 64).toDouble();
        stage.account->taken = smallerOf(stage.account->taken, Guess::exactly(room));
    }
}

/// A count that is too much for the card by our rules stands all the same, and the card's account is given up.
void excuseCard(PlanReport& plan) {
    for (PipelineStage& stage : plan.stages) {
        if (!stage.account || stage.account->cache + stage.account->cache / 64 < stage.account->total)
            continue;
        plan.notes.push_back({NoteKind::Unmodelled,
                              fmt::format("By these rules the run's cache takes {}, which the {} cannot hold. Check "
                                          "the model, and name the run's card and cache format.",
                                          toText(stage.account->cache), plan.acceleratorTitle)});
        for (PipelineStage& each : plan.stages)
            each.account.reset();
    }
}

void creditLogWithBudget(PlanReport& plan, const StartupLog& log) {
    BudgetOrigin& origin = plan.device.origin;
    if (origin != BudgetOrigin::Measured && origin != BudgetOrigin::Kept)
        return;
    for (Derivation& derivation : plan.derivations) {
        if (derivation.quantity == Quantity::Budget)
            derivation.working = log.isServed ? "one that gives the server's count"
                                 : !log.statedGib.empty()
                                     ? "what gives the log's count; the budget that it logs does not"
                                 : log.isBudgetImplied
                                     ? "the log: what gives its counts, or else what its free memory implies"
                                     : "the log; if it rounds to 0.01 GiB, a value within that which gives its figures";
    }
    origin = log.isServed ? BudgetOrigin::Server : BudgetOrigin::Log;
}

/// Such a log prints its counts once the pools are allocated.
bool showsPoolsMade(const StartupLog& log) {
    return log.isBudgetImplied && !log.failure && (log.started || log.pinned || !log.figures.empty());
}

[[noreturn]] void refuseToContradict(const StartupLog& log, std::string_view objection) {
    throw InputError(fmt::format("the {} made its pools, but with this model and these flags {}; check the "
                                 "model, and give the run's card and flags beside the {}",
                                 log.isServed ? "server" : "logged run", objection, log.noun()));
}

/// Whether the log shows that the run got past the rule that refuses it.
bool disprovesRefusal(const StartupLog& log, const CachePlan& plan) {
    const Refusal& refusal = plan.recipe.pool.refusal.value();
    if (log.isBudgetImplied)
        return showsPoolsMade(log);
    // An estimate that leaves no cache gives nothing to show in place of the refusal.
    if (!refusal.shortfall.isZero() && plan.recipe.pool.budgetIsEstimate && plan.recipe.steps.empty())
        return false;
    return log.started || (log.hasCount && (!refusal.shortfall.isZero() || plan.recipe.steps.empty()));
}

/// Our rules may not be the run's, or our card or model. Throws InputError.
void overruleRefusal(CachePlan& plan, const StartupLog& log) {
    std::optional<Refusal>& refusal = plan.recipe.pool.refusal;
    if (log.failure ? log.failure->name == refusal->name : !disprovesRefusal(log, plan))
        return;
    // An exception that the reader does not know may be the very one that the rules foresee.
    if (log.failure && !log.isBudgetImplied && log.failure->name == "failed_in_log" && refusal->shortfall.isZero()) {
        refusal->message += ' ' + log.failure->message;
        return;
    }
    if (!log.failure && plan.recipe.steps.empty())
        refuseToContradict(log, fmt::format("{} refuses to start ({})", plan.report.engine, refusal->message));
    plan.report.notes.push_back(
        {log.failure ? NoteKind::Remark : NoteKind::Unmodelled,
         fmt::format("{} the rules of {} refuse it: {}", log.failure ? "Besides," : "The run made its pools, though",
                     plan.report.engine, refusal->message)});
    refusal.reset();
}

/// Whether it started is the log's to say. Returns whether the plan's refusal is now the logged failure.
bool adoptOutcome(CachePlan& plan, const StartupLog& log, bool namesCard) {
    std::optional<Refusal>& refusal = plan.recipe.pool.refusal;
    std::optional<EstimateRange>& range = plan.report.range;
    const bool hadRoom = log.started || showsPoolsMade(log) || (log.hasCount && !log.failure);
    // With no budget in the log and none to estimate, there is no cache to show, so the card's refusal stands.
    if (hadRoom && (!range || !range->high.budget.isZero()))
        trustStart(plan.report);
    // Of a card that the user names, and that no logged size bears out, the question is whether it would do.
    if (log.hasCount && (!namesCard || !log.statedGib.empty()))
        excuseCard(plan.report);
    // The flags that lift this refusal show only in the line of non-default args.
    if (log.started && !log.statesFlags && refusal && refusal->name == "batch_too_small")
        refusal.reset();
    if (refusal)
        overruleRefusal(plan, log);
    if (range && (log.failure || (log.started && !refusal && !range->high.budget.isZero())))
        range->low.starts = range->high.starts = log.started;
    if (!log.failure || refusal)
        return false;
    refusal = log.failure;
    return true;
}

/// `predicted` is the refusal that the rules or the card give, whatever the log says.
std::vector<Check> checksOfLog(const Result& result, const StartupLog& log, const std::optional<Refusal>& predicted,
                               const std::vector<CheckedFigure>& figures) {
    std::vector<Check> checks;
    if (!result.map.pool().budgetIsEstimate && !log.isServed &&
        (log.started || (log.failure && log.failure->name == "not_enough_memory"))) {
        const auto outcome = [](bool starts) { return starts ? "a start" : "a refusal"; };
        checks.push_back({"starts", "Outcome", outcome(log.started), outcome(!predicted),
                          predicted ? predicted->message : "", log.started == !predicted});
    }
    std::ranges::transform(figures, std::back_inserter(checks), &CheckedFigure::check);
    return checks;
}

CachePlan planOfLoggedRun(const Scenario& scenario, const StartupLog& log) {
    if (!log.pinnedBlocks)
        return planOf(scenario);
    CachePlan plan = planOf(findEngine(scenario.engine)->withBlockCount(scenario, *log.pinnedBlocks));
    for (Derivation& derivation : plan.report.derivations) {
        if (derivation.quantity == Quantity::Blocks)
            derivation.working = "the run's own count, which the budget does not give by these rules";
    }
    return plan;
}

/// The run's counts stand, but nothing bears out our bytes for them. Every size is then marked as an estimate.
void markSizesAsAssumed(CachePlan& plan) {
    plan.recipe.pool.sizesAreAssumed = true;
    for (Derivation& derivation : plan.report.derivations) {
        if (derivation.value.ends_with('B') && scan::isDigit(derivation.value.front()))
            derivation.value.insert(0, "~");
    }
}

Result loggedRunResult(const Scenario& scenario, const StartupLog& log, bool lacksSizes, const RunSteps& run) {
    CachePlan plan = planOfLoggedRun(scenario, log);
    creditLogWithBudget(plan.report, log);
    if (!log.foreignPlatform.empty())
        plan.report.acceleratorTitle += fmt::format(" (standing in for the platform {})", log.foreignPlatform);
    const std::vector<CheckedFigure> figures = checkFigures(scenario, log);
    const bool isRefusalLogged = adoptOutcome(plan, log, scenario.namesCard);
    if (!log.isBudgetImplied) {
        preferLoggedFigures(plan.report, figures);
        // Our words for the same refusal would have our numbers.
        if (log.failure && std::ranges::any_of(figures, [](const auto& each) { return !each.check.agrees; }))
            plan.recipe.pool.refusal = log.failure;
    }
    if (lacksSizes)
        markSizesAsAssumed(plan);
    Result result = resultOfPlan(scenario, std::move(plan), run);
    if (result.refusal && showsPoolsMade(log)) {
        refuseToContradict(log, fmt::format("they would take {}, too much for the {}",
                                            toText(result.map.pool().plannedBytes()), result.plan.acceleratorTitle));
    }
    // The run kept to its budget; it is our size of a block that does not.
    if (log.pinnedBlocks)
        std::erase_if(result.review.findings, [](const Finding& finding) { return finding.rule == "over-budget"; });
    if (!log.statedGib.empty() || log.pinnedBlocks) {
        result.plan.notes.push_back(
            {NoteKind::Remark, "The run's own block or token count is shown, though these rules give another with its "
                               "budget. The sizes in bytes are kvatlas's own for that count."});
    }
    setAgreement(result,
                 {.source = observedIn(log),
                  .checks = checksOfLog(result, log, isRefusalLogged ? std::nullopt : result.refusal, figures),
                  .memory = memoryShown(result.plan, log)},
                 mismatchAdvice(result, log));
    if (const std::optional<Refusal>& failure = log.laterFailure) {
        result.review.addFirst({.rule = failure->name,
                                .severity = Severity::Warning,
                                .title = "It started, and then failed",
                                .message = failure->message,
                                .advice = failure->advice});
    }
    return result;
}

Result editedRunResult(const Scenario& scenario, const StartupLog& log, bool lacksSizes, const RunSteps& run) {
    CachePlan plan = planOf(scenario);
    if (lacksSizes)
        markSizesAsAssumed(plan);
    Result result = resultOfPlan(scenario, std::move(plan), run);
    result.plan.notes.push_back(
        {NoteKind::Remark,
         fmt::format("The settings are no longer the {}'s, so its figures are not compared.", log.noun())});
    if (!log.statedGib.empty() || log.pinnedBlocks) {
        result.plan.notes.push_back({NoteKind::Unmodelled, "These rules do not give the run's own count with its "
                                                           "budget, so they may be as wrong for these settings."});
    }
    // While its budget stands, so does the rest of its memory.
    if (!result.map.pool().budgetIsEstimate && !log.availableGib.empty() && scenario.availableGib == log.availableGib) {
        creditLogWithBudget(result.plan, log);
        result.agreement = Agreement{.source = observedIn(log), .memory = memoryShown(result.plan, log)};
    }
    return result;
}

} // namespace

Result reconcileLog(const Scenario& scenario, const StartupLog& log, const RunSteps& run, bool hidesSizes) {
    SettledLog settled = settleLog(scenario, log);
    const bool isThatRun = isLoggedRun(settled.scenario, settled.log);
    settled.scenario.runCounts = isThatRun ? settled.log.pinned : std::nullopt;
    const bool lacksSizes =
        hidesSizes || !log.ownCacheFormat.empty() || !settled.log.statedGib.empty() || settled.log.pinnedBlocks;
    Result result = (isThatRun ? loggedRunResult : editedRunResult)(settled.scenario, settled.log, lacksSizes, run);
    result.observation.log = std::move(settled.log);
    return result;
}

} // namespace kvatlas
