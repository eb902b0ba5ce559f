#include "pipeline/reconcile/captured_run.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/engines.h"
#include "map/presets.h"
#include "pipeline/compare/input_changes.h"
#include "pipeline/reconcile/buffer_sizes.h"
#include "pipeline/reconcile/capture_checks.h"
#include "source/recording/capture_scheduling.h"
#include "source/recording/recording.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

/// Naming an engine or a card that the capture left unknown is no edit.
bool departsFromLaunch(const Scenario& scenario, const std::vector<Capture>& captures) {
    if (!captures.front().launch)
        return false;
    const Scenario then = launchOf(captures);
    Scenario now = then;
    now.flags = scenario.flags;
    now.environment = scenario.environment;
    now.availableGib = scenario.availableGib;
    now.strategy = scenario.strategy;
    if (!then.engine.empty())
        now.engine = findEngine(scenario.engine)->name();
    if (!then.accelerator.empty() && !scenario.accelerator.empty())
        now.accelerator = scenario.accelerator;
    if (then.deviceGib)
        now.deviceGib = scenario.deviceGib;
    return !inputChanges(then, now).empty();
}

/// Why the result is a prediction, if it is one.
std::optional<std::string> whyPredicted(const Scenario& scenario, const std::vector<Capture>& captures) {
    if (departsFromLaunch(scenario, captures)) {
        if (!namesModel(scenario))
            throw InputError("this capture has no model, so its settings cannot be changed; name one with --model");
        return "The settings differ from the capture's, so this is a prediction from its model and budget.";
    }
    const auto isUnplanned = [](const Capture& capture) { return capture.stage == CaptureStage::Profiled; };
    if (namesModel(scenario) && std::ranges::all_of(captures, isUnplanned))
        return "The capture ends before the engine made a plan, so this is a prediction from its settings and budget.";
    return std::nullopt;
}

Result asPrediction(Result result, const std::vector<Capture>& captures, std::string why) {
    const Scenario launch = launchOf(captures);
    result.plan.notes.push_back({NoteKind::Unmodelled, std::move(why)});
    if (!launch.availableGib.empty() && launch.availableGib.size() < captures.front().pipelineParallel)
        result.plan.notes.push_back(
            {NoteKind::Unmodelled, "The capture lacks a pipeline stage, so all get one budget."});
    if (launch.engine.empty() || launch.accelerator.empty())
        result.plan.notes.push_back({NoteKind::Unmodelled, "kvatlas does not know the capture's release or card."});
    return result;
}

PlanReport reportOfCapture(const Capture& capture, const Pool& pool) {
    const Capture::Launch launch = capture.launch.value_or(Capture::Launch());
    PlanReport plan{.engine = launch.engine,
                    .acceleratorTitle = launch.device,
                    .tensorParallel = capture.tensorParallel,
                    .pipelineParallel = capture.pipelineParallel,
                    .rank = capture.memory.rank,
                    .limitingRank = capture.memory.rank,
                    .device = {.total = capture.memory.total.value_or(Bytes())},
                    .maxModelLen = capture.maxModelLen};
    Count layers = 0;
    for (const Group& group : pool.groups) {
        layers += group.layers.size();
        if (pool.known.plan && !plan.blockSize && group.kind != GroupKind::Mamba)
            plan.blockSize = group.demand.tokensPerBlock;
    }
    plan.model =
        counted(layers, "layer cache") + (pool.known.plan ? " in " + counted(pool.groups.size(), "group") : "");
    if (pool.known.plan && pool.known.sharing && capture.maxModelLen && pool.plannedBlocks > 0)
        plan.neededBytes = pool.plannedBytes() / pool.plannedBlocks * pool.blocksPerRequest(*capture.maxModelLen);
    return plan;
}

Refusal failureOf(const std::string& error, const FlagNames& flags) {
    const std::string_view line = scan::firstLine(error);
    const bool isMemory = scan::holdsAny(error, {"OutOfMemory", "out of memory"});
    return {
        .name = isMemory ? "out_of_memory" : "start_failed",
        .message = fmt::format("The engine stopped with \"{:.300}\"{}", line, line.ends_with('.') ? "" : "."),
        .advice =
            isMemory
                ? fmt::format(
                      "Lower {} or --kv-cache-memory-bytes, so that the plan leaves room for what else is allocated.",
                      flags.utilization)
                : "The engine's log has the whole trace."};
}

/// Reviews the map of a result that has all else.
void reviewCapture(Result& result, const Capture& capture, const std::vector<std::string>& assumptions) {
    if (const Count strays = addConsumers(capture, result.map); strays > 0) {
        result.plan.notes.push_back({NoteKind::Remark, fmt::format("Left out, as no KV buffer holds them: {}.",
                                                                   counted(strays, "registered range"))});
    }
    result.map = withPresets(std::move(result.map), result.scenario.accessor, result.scenario.registered);
    for (const std::vector<std::string>* texts : {&capture.caveats, &assumptions}) {
        for (const std::string& text : *texts)
            result.plan.notes.push_back({NoteKind::Unmodelled, text});
    }
    result.scenario.rank = capture.memory.rank;
    result.ledger = makeLedger(result.map);
    result.review = reviewMap(result.map, flagNamesOf(result.scenario));
    result.refusal = result.map.pool().refusal;
}

/// A capture of tensors alone is set against a model as a snapshot is.
Result bareTensorsResult(const Scenario& scenario, const Capture& capture, RecordedLayout layout) {
    Result result{.scenario = scenario, .plan = reportOfCapture(capture, layout.pool)};
    std::vector<Bytes> sizes;
    for (const MappedBuffer& buffer : layout.buffers)
        sizes.push_back(buffer.size);
    const std::optional<SizeComparison> comparison = compareSizes(scenario, sizes, Observed::Capture);
    if (comparison) {
        adoptNames(layout, comparison->prediction.map, false);
        adoptSettings(result, comparison->prediction, false);
    }
    const std::vector<std::string> assumptions = layout.assumptions;
    result.map = mapOf(std::move(layout), Provenance::Captured);
    reviewCapture(result, capture, assumptions);
    reportSizes(result, comparison, Observed::Capture);
    return result;
}

Result capturedResult(const Scenario& scenario, const Recording& recording) {
    const Capture& capture = recording.captureOf(scenario.rank);
    const Count ranks = capture.tensorParallel * capture.pipelineParallel;
    const bool hasAllRanks = recording.captures.size() == ranks;
    RecordedLayout layout = layoutOf(capture, scenario.requestLength);
    if (!capture.error.empty())
        layout.pool.refusal = failureOf(capture.error, flagNamesOf(scenario));
    if (!capture.launch && !layout.pool.known.plan)
        return bareTensorsResult(scenario, capture, std::move(layout));

    Result result{.scenario = scenario, .plan = reportOfCapture(capture, layout.pool)};
    Agreement agreement{.source = Observed::Capture, .memory = capture.memory};
    std::string whyNot = "the capture has no model; name one with --model";
    bool isExplained = false;
    if (namesModel(scenario) && layout.pool.known.plan) {
        try {
            const Result prediction = predictionOfCapture(scenario, capture, layout.pool);
            agreement.checks = checkCapture(layout, prediction, hasAllRanks);
            isExplained = std::ranges::all_of(agreement.checks, &Check::agrees);
            adoptNames(layout, prediction.map, isExplained);
            adoptSettings(result, prediction, isExplained);
        } catch (const InputError& error) {
            whyNot = fmt::format("kvatlas cannot plan this model: {}", error.what());
        }
    } else if (!capture.launch) {
        requireNoSettings(scenario);
    }
    if (!isExplained)
        scheduleByLaunch(layout, capture, scenario);
    const std::vector<std::string> assumptions = layout.assumptions;
    result.map = mapOf(std::move(layout), Provenance::Captured);
    reviewCapture(result, capture, assumptions);
    if (!hasAllRanks) {
        result.plan.notes.push_back({NoteKind::Remark, fmt::format("The capture has {} of {}.",
                                                                   recording.captures.size(), counted(ranks, "rank"))});
    }
    if (agreement.checks.empty()) {
        result.agreement = std::move(agreement);
        result.review.skipped.push_back({"prediction-mismatch", std::move(whyNot)});
        return result;
    }
    std::string advice;
    if (capture.launch && result.scenario.engine != capture.launch->engine) {
        advice = fmt::format("The capture is of {:.80}, and was compared with {}; --engine names a nearer release. "
                             "What is drawn is the capture.",
                             capture.launch->engine, result.scenario.engine);
    } else if (capture.launch) {
        advice = "What is drawn is the capture, so trust it: this engine departs from the rules that kvatlas knows, "
                 "or has a setting that was not recorded. Predictions for other flags may be off as well.";
    }
    setAgreement(result, std::move(agreement), std::move(advice));
    return result;
}

} // namespace

Result reconcileCapture(const Scenario& scenario, const Recording& recording, const RunSteps& run) {
    if (std::optional<std::string> why = whyPredicted(scenario, recording.captures))
        return asPrediction(predict(scenario, run), recording.captures, std::move(*why));
    return capturedResult(scenario, recording);
}

Result reviewProposal(const Scenario& scenario, const Recording& recording, const RunSteps& run) {
    const Capture& proposal = recording.captureOf(scenario.rank);
    if (namesModel(scenario) || !scenario.flags.empty() || scenario.strategy != Strategy::Engine)
        throw InputError(
            "a proposed layout takes no model, serve flags or strategy; `kvatlas compare` sets it against one");
    RecordedLayout layout = layoutOf(proposal, scenario.requestLength);
    if (!scenario.availableGib.empty())
        throw InputError("--available-gib: give a proposed layout its budget as \"memory\": {\"budget\": BYTES}");
    Outcome outcome = run(recipeOf(proposal, layout));
    const Provenance provenance = outcome.allocation ? Provenance::Allocated : Provenance::Proposed;
    Result result{.scenario = scenario,
                  .plan = reportOfCapture(proposal, layout.pool),
                  .map = mapOfOutcome(layout, outcome.map, provenance),
                  .torch = outcome.torch,
                  .allocation = std::move(outcome.allocation),
                  .verification = std::move(outcome.verification)};
    reviewCapture(result, proposal, layout.assumptions);
    return result;
}

} // namespace kvatlas
