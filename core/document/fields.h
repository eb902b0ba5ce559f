#pragma once

#include "base/json_value.h"
#include "base/progress.h"
#include "pipeline/result.h"
#include "plan/change_effect.h"
#include "source/open/scenario_fields.h"
#include <algorithm>

// The keys of each saved type, listed once for both the writer and the reader. A released key is never renamed,
// and a new one must be optional when it is read, so that a file of any release opens in every later one.
namespace kvatlas {

void fields(auto& io, Is<Check> auto& check) {
    io("name", check.name);
    io("label", check.label);
    io("observed", check.observed);
    io("predicted", check.predicted);
    io("working", check.working);
    io("agrees", check.agrees);
    io("difference_bytes", check.difference);
}

void fields(auto& io, Is<Agreement> auto& agreement) {
    io("witness", agreement.source);
    io("checks", agreement.checks);
    io("memory", agreement.memory);
}

void fields(auto& io, Is<ByteRange> auto& range) {
    io("begin", range.begin);
    io("end", range.end);
}

void fields(auto& io, Is<BlockDemand> auto& demand) {
    io("tokens_per_block", demand.tokensPerBlock);
    io("token_cap", demand.tokenCap);
    io("fixed_tokens", demand.fixedTokens);
    io("extra_blocks", demand.extraBlocks);
    io("passing_blocks", demand.passingBlocks);
    io("decoding_blocks", demand.decodingBlocks);
    io("reach_tokens", demand.reachTokens);
}

void fields(auto& io, Is<Scheduling> auto& scheduling) {
    io("max_model_len", scheduling.maxModelLen);
    io("batched_tokens", scheduling.batchedTokens);
    io("batches_held", scheduling.batchesHeld);
    io("pipeline_stages", scheduling.pipelineStages);
    io("tokens_ahead", scheduling.tokensAhead);
    io("tokens_behind", scheduling.tokensBehind);
    io("prompt_chunk", scheduling.promptChunk);
    io("lone_prefill", scheduling.lonePrefill);
    io("admission", scheduling.admission);
    io("watermark", scheduling.watermark);
    io("keeps_resume_state", scheduling.keepsResumeState);
    io("max_running", scheduling.maxRunning);
    io("max_running_flag", scheduling.maxRunningFlag);
}

void fields(auto& io, Is<Group> auto& group) {
    io("kind", group.kind);
    io("layers", group.layers);
    io("page_size_bytes", group.pageSize);
    io("demand", group.demand);
    io("copies_across_ranks", group.copies);
    io("unequal_pages_bytes", group.unequalPages);
}

/// A saved group tells the size of its id space, unless that is the main one.
struct SavedGroup {
    Group group;
    std::optional<Count> ownBlocks;
    std::optional<IdSpace> space; ///< Without it, a group that has `ownBlocks` shares them with no other.
};

void fields(auto& io, Is<SavedGroup> auto& saved) {
    fields(io, saved.group);
    io("own_blocks", saved.ownBlocks);
    io("id_space", saved.space);
}

void fields(auto& io, Is<SpaceLabel> auto& label) {
    io("name", label.name);
    io("sized_by", label.sizedBy);
}

void fields(auto& io, Is<Arena> auto& arena) {
    io("sink_bytes", arena.sink);
    io("pitches", arena.pitches);
    io("longest_request", arena.longestRequest);
}

void fields(auto& io, Is<Table> auto& table) {
    io("kind", table.kind);
    io("name", table.name);
    io("shape", table.shape);
}

void fields(auto& io, Is<Uncharged> auto& part) {
    io("what", part.what);
    io("bytes", part.size);
}

void fields(auto& io, Is<PlannedTensor> auto& tensor) {
    io("size", tensor.size);
    io("shared_by", tensor.sharedBy);
    io("table", tensor.table);
}

void fields(auto& io, Is<EngineLimits> auto& limits) {
    io("transfer_alignment", limits.transferAlignment);
    io("max_regions", limits.maxRegions);
    io("registers_buffers", limits.registersBuffers);
    io("scratch_bytes", limits.scratchNeeded);
    io("scratch_limit_bytes", limits.scratchLimit);
}

void fields(auto& io, Is<Knowledge> auto& known) {
    io("plan", known.plan);
    io("sharing", known.sharing);
    io("tensors", known.tensors);
    io("strides", known.strides);
    io("model", known.model);
    io("start", known.start);
    io.added("placement", known.placement);
}

/// Its groups stand at the top level, and its budget, block count and request slots in the summary.
void fields(auto& io, Is<Pool> auto& pool) {
    io("planned_blocks", pool.plannedBlocks);
    io("request_len", pool.requestLength);
    io("scheduling", pool.scheduling);
    io("headroom_bytes", pool.headroom);
    io("reserve_bytes", pool.reserve);
    io.added("uncharged", pool.uncharged);
    io.added("labels", pool.labels);
    io("arena", pool.arena);
    io("limits", pool.limits);
    io("refusal", pool.refusal);
    io("tensors", pool.tensors);
}

void fields(auto& io, Is<MappedBuffer> auto& buffer) {
    io("size", buffer.size);
    io("address", buffer.address);
    io("tensor", buffer.tensor);
    io("slack", buffer.slack);
    io.added("uncovered", buffer.uncovered);
    io.added("segments", buffer.segments);
    io.added("unmapped", buffer.unmapped);
    io("is_concatenation", buffer.isConcatenation);
    io("requested_size", buffer.requested);
}

/// Axes are saved as parallel lists, as PyTorch prints them, so reading and writing them differ.
void axisFields(const JsonValue& in, View& view);

void fields(auto& io, Is<View> auto& view) {
    io("layer", view.layer);
    io("role", view.role);
    io("buffer", view.buffer);
    io("offset_bytes", view.offset);
    io("dtype", view.dtype);
    io("group", view.group);
    io("rows_per_block", view.rowsPerBlock);
    io("borrowed_from", view.borrowedFrom);
    io.added("overlaps_itself", view.overlapsItself);
    io("guaranteed_alignment", view.guaranteedAlignment);
    axisFields(io, view);
}

void fields(auto& io, Is<RegisteredRange> auto& range) {
    io("name", range.name);
    io("buffer", range.buffer);
    io("bytes", range.bytes);
}

void fields(auto& io, Is<Accessor> auto& accessor) {
    io("name", accessor.name);
    io("view", accessor.view);
    io("part", accessor.part);
    io("base_bytes", accessor.base);
    io("block_stride_bytes", accessor.blockStride);
    io("payload_bytes", accessor.payload);
}

void fields(auto& io, Is<Consumers> auto& consumers) {
    io("registered", consumers.registered);
    io("accessors", consumers.accessors);
}

void fields(auto& io, Is<Guess> auto& guess) {
    io("least", guess.least);
    io("likely", guess.likely);
    io("most", guess.most);
}

void fields(auto& io, Is<Unknown> auto& unknown) {
    io("what", unknown.what);
    io("settled_by", unknown.settledBy);
    io("width_bytes", unknown.width);
}

void fields(auto& io, Is<DeviceAccount> auto& account) {
    io("total_bytes", account.total);
    io("weight_bytes", account.weights);
    io("activation_bytes", account.activations);
    io("driver_bytes", account.driver);
    io("taken_bytes", account.taken);
    io("cache_bytes", account.cache);
}

void fields(auto& io, Is<DeviceBudget> auto& device) {
    io("total_bytes", device.total);
    io("utilization", device.utilization);
    io("estimated_weight_bytes", device.weights);
    io("estimated_activation_bytes", device.activations);
    io("budget_origin", device.origin);
    io("estimated_driver_bytes", device.driver);
    io("free_bytes", device.free);
    io("widest_unknown", device.widestUnknown);
}

void fields(auto& io, Is<EstimateEnd> auto& end) {
    io("budget_bytes", end.budget);
    io("starts", end.starts);
    io("num_blocks", end.blocks);
    // The first release had one other id space at most, under own_blocks.
    std::optional<Count> most =
        end.otherSpaces.empty() ? std::nullopt : std::optional(std::ranges::max(end.otherSpaces));
    io("own_blocks", most);
    if constexpr (!std::is_const_v<std::remove_reference_t<decltype(end)>>)
        end.otherSpaces.assign(most ? 1 : 0, most.value_or(0));
    io.added("other_spaces", end.otherSpaces);
    io("max_running_requests", end.requestSlots);
    io("kv_cache_tokens", end.kvCacheTokens);
    io("max_model_len_that_fits", end.maxModelLenThatFits);
}

void fields(auto& io, Is<EstimateRange> auto& range) {
    io("low", range.low);
    io("high", range.high);
}

void fields(auto& io, Is<HostCache> auto& host) {
    io("bytes", host.total);
    io("bytes_on_rank", host.onRank);
    io("bytes_on_node", host.onNode);
    io("ranks_on_node", host.ranksOnNode);
    io("shared_by_ranks", host.isShared);
    io("distinct_tokens", host.tokens);
    io("copies", host.copies);
}

void fields(auto& io, Is<PipelineStage> auto& stage) {
    io("first_rank", stage.firstRank);
    io("layers", stage.layers);
    io("budget_bytes", stage.budget);
    io("planned_blocks", stage.plannedBlocks);
    io("stranded_bytes", stage.stranded);
    io("account", stage.account);
}

void fields(auto& io, Is<Derivation> auto& derivation) {
    io("topic", derivation.topic);
    io("label", derivation.label);
    io("value", derivation.value);
    io("working", derivation.working);
    io("group", derivation.group);
}

void fields(auto& io, Is<ChangeEffect> auto& effect) {
    io("rule", effect.rule);
    io("release", effect.release);
    io("description", effect.description);
    io("file", effect.file);
    io("changes", effect.changes);
    io("only_log_changed", effect.touchesOnlyLog);
}

/// The plan's figures that stand in the summary.
void summaryFields(auto& io, Is<PlanReport> auto& plan) {
    io("block_size", plan.blockSize);
    io("max_model_len", plan.maxModelLen);
    io("kv_cache_tokens", plan.kvCacheTokens);
    io("max_concurrency", plan.maxConcurrency);
    io("logged_padding_percent", plan.loggedPaddingPercent);
    io("needed_bytes", plan.neededBytes);
    io("max_model_len_that_fits", plan.maxModelLenThatFits);
    io("kernel_page_bytes", plan.kernelPageBytes);
    io("slices_per_block", plan.slicesPerBlock);
    io("estimate_range", plan.range);
}

void fields(auto& io, Is<PlanReport> auto& plan) {
    io("engine", plan.engine);
    io("accelerator", plan.accelerator);
    io("accelerator_title", plan.acceleratorTitle);
    io("backend", plan.backend);
    io("model", plan.model);
    io("tensor_parallel", plan.tensorParallel);
    io("pipeline_parallel", plan.pipelineParallel);
    io("data_parallel", plan.dataParallel);
    io("attention_data_parallel", plan.attentionDataParallel);
    io("max_num_seqs", plan.maxSequences);
    io("max_num_batched_tokens", plan.batchedTokens);
    io("host_cache", plan.host);
    io("rank", plan.rank);
    io("limiting_rank", plan.limitingRank);
    io("stages", plan.stages);
    io("device", plan.device);
    io("notes", plan.notes);
    io("skipped_flags", plan.skippedFlags);
    io("derivations", plan.derivations);
    io("adoption_terms", plan.adoptionTerms);
    io("torch_code", plan.torchCode);
    io.added("proposal_name", plan.proposalName);
}

void fields(auto& io, Is<BlockRef> auto& block) {
    io("view", block.view);
    io("block", block.block);
}

void fields(auto& io, Is<Collision> auto& collision) {
    io("first", collision.first);
    io("second", collision.second);
    io("buffer", collision.buffer);
    io("bytes", collision.bytes);
}

void fields(auto& io, Is<Place> auto& place) {
    io("buffer", place.buffer);
    io("bytes", place.bytes);
}

void fields(auto& io, Is<Finding> auto& finding) {
    io("rule", finding.rule);
    io("severity", finding.severity);
    io("bytes", finding.bytes);
    io("title", finding.title);
    io("message", finding.message);
    io("advice", finding.advice);
    io("figures", finding.figures);
    io("focus", finding.focus);
    io("buffers", finding.buffers);
    io("views", finding.views);
    io("collisions", finding.collisions);
}

void fields(auto& io, Is<SkippedRule> auto& skipped) {
    io("rule", skipped.rule);
    io("reason", skipped.reason);
}

void fields(auto& io, Is<TorchTotals> auto& torch) {
    io("reserved_bytes", torch.reserved);
    io("allocated_bytes", torch.allocated);
    io("expandable_segments", torch.expandableSegments);
}

void fields(auto& io, Is<DeviceInfo> auto& device) {
    io("id", device.id);
    io("name", device.name);
    io("total_bytes", device.total);
    io("free_bytes", device.free);
    io("unavailable", device.unavailable);
    io("capability", device.capability);
    io.added("platform", device.platform);
    io.added("framework", device.framework);
    io.added("knows_free", device.knowsFree);
}

void fields(auto& io, Is<Tally> auto& tally) {
    io("predicted_bytes", tally.predicted);
    io("measured_bytes", tally.measured);
}

void fields(auto& io, Is<AllocationRecord> auto& record) {
    io("device", record.device);
    io("predicted_drop_bytes", record.predictedDrop);
    io("measured_drop_bytes", record.measuredDrop);
    io("seconds", record.seconds);
    io("peak", record.peak);
    io("allocated", record.allocated);
    io("reserved", record.reserved);
    io.added("allocator_settings", record.allocatorSettings);
    io.added("device_sizes", record.deviceSizes);
}

void fields(auto& io, Is<Corruption> auto& corruption) {
    io("victim", corruption.victim);
    io("writer", corruption.writer);
    io("bytes", corruption.bytes);
}

void fields(auto& io, Is<Verification> auto& verification) {
    io("bytes_checked", verification.checked);
    io("corrupted_blocks", verification.corruptedBlocks);
    io("first", verification.first);
    io("seconds", verification.seconds);
}

void fields(auto& io, Is<Progress> auto& progress) {
    io("phase", progress.phase);
    io("done_bytes", progress.done);
    io("total_bytes", progress.total);
}

/// The parts of a result that are saved just as they are.
void resultFields(auto& io, Is<Result> auto& result) {
    io("findings", result.review.findings);
    io("skipped_rules", result.review.skipped);
    io("torch", result.torch);
    io("allocation", result.allocation);
    io("verification", result.verification);
    io("agreement", result.agreement);
    io("plan", result.plan);
}

} // namespace kvatlas
