#pragma once

#include "base/json_value.h"
#include "source/observation.h"
#include "transfer/pool/pool_trial.h"

// The keys of a saved file's "scenario", for both the writer and the reader. A released key is never renamed.
namespace kvatlas {

void fields(auto& io, Is<Note> auto& note) {
    io("kind", note.kind);
    io("text", note.text);
}

void fields(auto& io, Is<MeasuredSetup> auto& setup) {
    io("flags", setup.flags);
    io("env", setup.environment);
    io("engine", setup.engine);
    io("accelerator", setup.accelerator);
    io("device_gib", setup.deviceGib);
}

void fields(auto& io, Is<DraftSource> auto& draft) {
    io("name", draft.name);
    io("config", draft.config);
}

void fields(auto& io, Is<Proposal> auto& proposal) {
    io("name", proposal.name);
    io("text", proposal.text);
}

void fields(auto& io, Is<Scenario> auto& scenario) {
    io("model", scenario.modelName);
    io("source", scenario.source);
    io("model_source", scenario.modelSource);
    io("flags", scenario.flags);
    io("env", scenario.environment);
    io("engine", scenario.engine);
    io("accelerator", scenario.accelerator);
    io("device_gib", scenario.deviceGib);
    io.added("cards", scenario.cardLimit);
    io("available_gib", scenario.availableGib);
    io.added("budget_is_kept", scenario.isBudgetKept);
    io.added("logged_gib", scenario.loggedGib);
    io.added("budget_is_witnessed", scenario.isBudgetFromRun);
    io("measured_with", scenario.measuredWith);
    io("checkpoint_bytes", scenario.checkpointBytes);
    io("weights_gib", scenario.weightsGib);
    io("strategy", scenario.strategy);
    io("proposal", scenario.proposal);
    io("rank", scenario.rank);
    io("request_len", scenario.requestLength);
    io("decode_tp", scenario.decodeTp);
    io("fence", scenario.fence);
    io("accessor", scenario.accessor);
    io("registered", scenario.registered);
    io("notes", scenario.notes);
    io("config", scenario.config);
    io("draft", scenario.draft);
}

void fields(auto& io, Is<Refusal> auto& refusal) {
    io("name", refusal.name);
    io("message", refusal.message);
    io("advice", refusal.advice);
    io("shortfall_bytes", refusal.shortfall);
}

void fields(auto& io, Is<ObservedMemory> auto& memory) {
    io("rank", memory.rank);
    io("total_bytes", memory.total);
    io("weight_bytes", memory.weights);
    io("activation_bytes", memory.activations);
    io("non_torch_bytes", memory.outsideTorch);
    io("graph_bytes", memory.graphs);
    io("budget_bytes", memory.budget);
}

void fields(auto& io, Is<LoggedRank> auto& rank) {
    io("memory", rank.memory);
    io("available_gib", rank.budgetGib);
}

void fields(auto& io, Is<LoggedFigure> auto& figure) {
    io("name", figure.name);
    io("value", figure.value);
    io("line", figure.line);
    io("rank", figure.rank);
}

void fields(auto& io, Is<LoggedChoice> auto& choice) {
    io("setting", choice.setting);
    io("value", choice.value);
}

void fields(auto& io, Is<LoggedChoices> auto& choices) {
    io("batch", choices.batch);
    io("backend", choices.backend);
    io("layout", choices.layout);
    io.added("resolved", choices.resolved);
    io.added("guesses", choices.guesses);
    io.added("releases", choices.releases);
}

void fields(auto& io, Is<PoolCounts> auto& counts) {
    io("tokens", counts.tokens);
    io("window_tokens", counts.windowTokens);
    io("state_slots", counts.stateSlots);
    io("requests", counts.requests);
}

void fields(auto& io, Is<StartupLog> auto& run) {
    io("ranks", run.ranks);
    io("figures", run.figures);
    io("failure", run.failure);
    io("started", run.started);
    io.added("later_failure", run.laterFailure);
    io.added("foreign_platform", run.foreignPlatform);
    io.added("own_cache_format", run.ownCacheFormat);
    io.added("free_at_start_bytes", run.freeAtStart);
    io("setup", run.setup);
    io("choices", run.choices);
    io("available_gib", run.availableGib);
    io("states_flags", run.statesFlags);
    io("states_engine", run.statesEngine);
    io("states_card", run.statesCard);
    io.added("is_served", run.isServed);
    io("is_rounded", run.isRounded);
    io("is_measured_again", run.isMeasuredAgain);
    io.added("is_budget_implied", run.isBudgetImplied);
    io.added("pinned", run.pinned);
    io.added("stated_gib", run.statedGib);
    io.added("pinned_blocks", run.pinnedBlocks);
    io.added("has_count", run.hasCount);
    io("is_settled", run.isSettled);
}

void fields(auto& io, Is<SchedulerUse> auto& use) {
    io("name", use.name);
    io("capacity", use.capacity);
    io("held", use.held);
    io("usage", use.usage);
    io("running_requests", use.running);
    io("waiting_requests", use.waiting);
    io("queried_tokens", use.queriedTokens);
    io("hit_tokens", use.hitTokens);
    io("hit_rate", use.hitRate);
    io("preemptions", use.preemptions);
}

void fields(auto& io, Is<UntoldFlag> auto& flag) {
    io("name", flag.name);
    io("is_weighty", flag.isWeighty);
    io.added("sets_sizes", flag.setsSizes);
}

void fields(auto& io, Is<ServedBlockSizes> auto& served) {
    io("flag", served.flag);
    io("sizes", served.sizes);
    io("guesses", served.guesses);
    io("are_final", served.areFinal);
}

void fields(auto& io, Is<ServerState> auto& server) {
    io("address", server.address);
    io("read_at", server.readAt);
    io("version", server.version);
    io("unit", server.unit);
    io("schedulers", server.schedulers);
    io("total", server.total);
    io("is_open", server.isOpen);
    io("told", server.told);
    io("untold", server.untold);
    io("block_sizes", server.blockSizes);
}

void readJson(const JsonValue& in, std::shared_ptr<const Recording>& recording);

/// One object holds both.
void fields(auto& io, Is<ObservedScenario> auto& both) {
    fields(io, both.scenario);
    io("log", both.observation.log);
    io("recording", both.observation.recording);
    io("server", both.observation.server);
}

} // namespace kvatlas
