#pragma once

#include "document/fields.h"
#include "transfer/measured_moves.h"

// The keys under transfer.measured.
namespace kvatlas {

void fields(auto& io, Is<MoveTiming> auto& timing) {
    io("method", timing.method);
    io("seconds", timing.seconds);
    io("wrong_bytes", timing.wrong);
}

void fields(auto& io, Is<RequestCopy> auto& copy) {
    io("runs", copy.moved.runs);
    io("bytes", copy.moved.bytes);
    io("timings", copy.moved.timings);
    io("first_wrong_address", copy.moved.firstWrong);
    io("bytes_checked_in_views", copy.checkedInViews);
    io("wrong_bytes_in_views", copy.wrongInViews);
}

void fields(auto& io, Is<CurvePoint> auto& point) {
    io("method", point.method);
    io("run_bytes", point.runLength);
    io("bytes_per_second", point.bytesPerSecond);
}

void fields(auto& io, Is<BandwidthCurve> auto& curve) {
    io("contiguous_bytes_per_second", curve.contiguousBytesPerSecond);
    io("cut_to_bytes", curve.cutTo);
    io("points", curve.points);
}

void fields(auto& io, Is<UpdateRecord> auto& update) {
    io("tokens", update.tokens);
    io("requests", update.requests);
    io("views", update.views);
    io("slices", update.slices);
    io("padded_slices", update.paddedSlices);
    io("slices_per_block", update.slicesPerBlock);
    io("programs", update.programs);
    io("bytes", update.bytes);
    io("wrong_bytes", update.wrong);
    io("seconds", update.seconds);
    io("copy_seconds", update.copySeconds);
}

void fields(auto& io, Is<TimelineSpan> auto& span) {
    io("kind", span.kind);
    io("first_layer", span.firstLayer);
    io("last_layer", span.lastLayer);
    io("start", span.start);
    io("end", span.end);
    io("stale_blocks", span.staleBlocks);
}

void fields(auto& io, Is<PoolRecord> auto& pool) {
    io("fence", pool.fence);
    io("mode", pool.mode);
    io("tokens", pool.tokens);
    io("layers", pool.layers);
    io("blocks", pool.blocks);
    io("blocks_left_to_peers", pool.blocksLeftToPeers);
    io("keys", pool.keys);
    io("keys_skipped", pool.keysSkipped);
    io("pieces", pool.pieces);
    io("bytes", pool.bytes);
    io("first_key", pool.firstKey);
    io("stale_blocks", pool.staleBlocks);
    io("stale_layers", pool.staleLayers);
    io("overwritten_blocks", pool.overwrittenBlocks);
    io("timeline", pool.timeline);
}

void fields(auto& io, Is<MeasuredMoves> auto& moves) {
    io("device", moves.device);
    io("cut_to_blocks", moves.cutToBlocks);
    io("copy", moves.copy);
    io("curve", moves.curve);
    io("update", moves.update);
    io("pool", moves.pool);
}

} // namespace kvatlas
