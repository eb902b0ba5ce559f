#include "cuda/imitated_runtime.h"
#include "cuda/move_kernels.h"

#include <chrono>
#include <cstring>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

using namespace kvatlas;

struct CUstream_st {
    std::deque<std::function<bool()>> work; ///< False from one that never ends.

    /// False if the stream is stuck before `isDone`.
    template <typename IsDone>
    bool runUntil(const IsDone& isDone) {
        for (; !isDone(); work.pop_front()) {
            if (!work.front()())
                return false;
        }
        return true;
    }

    bool runAll() {
        return runUntil([this] { return work.empty(); });
    }
};

struct CUevent_st {
    using Time = std::optional<std::chrono::steady_clock::time_point>;

    cudaStream_t stream = nullptr;
    std::shared_ptr<Time> firedAt = std::make_shared<Time>(); ///< The stream may fire it after it is destroyed.
    bool wasAsked = false;
};

namespace {

struct Streams {
    std::mutex mutex;
    std::set<cudaStream_t> open;
    std::size_t events = 0;
    bool isStuck = false;
    int hangs = 0;
} streams;

cudaError_t enqueue(cudaStream_t stream, std::function<bool()> work) {
    const std::lock_guard lock(streams.mutex);
    if (!streams.open.contains(stream))
        return cudaErrorInvalidResourceHandle;
    stream->work.push_back(std::move(work));
    return cudaSuccess;
}

/// Last to first, since a GPU promises no order.
template <typename Thread>
void runThreads(std::uint32_t tiles, const Thread& run) {
    for (std::uint32_t index = tiles * grid::threadsPerTile; index-- > 0;)
        run(index / grid::threadsPerTile, index % grid::threadsPerTile);
}

template <typename Pointee>
Pointee* as(std::uint64_t address) {
    return reinterpret_cast<Pointee*>(address); // NOLINT(performance-no-int-to-ptr)
}

} // namespace

std::size_t imitatedStreams::objects() {
    return streams.open.size() + streams.events;
}

void imitatedStreams::setStuck(bool isStuck) {
    streams.isStuck = isStuck;
}

int imitatedStreams::hangs() {
    return streams.hangs;
}

void kvatlas::launchScatter(const Scatter& work, cudaStream_t stream) {
    enqueue(stream, [work] {
        if (streams.isStuck)
            return false;
        grid::withUnitType(work.unit, [&](auto unit) {
            runThreads(grid::tilesOf(work), [&](std::uint32_t tile, std::uint32_t thread) {
                grid::scatterThread(work, as<std::byte>(work.cache), as<const decltype(unit)>(work.source),
                                    as<const std::uint32_t>(work.slotTable), tile, thread);
            });
        });
        return true;
    });
}

void kvatlas::launchGather(const Copy* pieces, std::uint32_t count, cudaStream_t stream) {
    enqueue(stream, [=] {
        runThreads(grid::tilesOfPieces(count),
                   [&](std::uint32_t tile, std::uint32_t thread) { grid::gatherThread(pieces, count, tile, thread); });
        return true;
    });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* pStream, unsigned flags) {
    const std::lock_guard lock(streams.mutex);
    if (flags != cudaStreamNonBlocking)
        return cudaErrorNotSupported; // The default stream's implicit waits are not imitated.
    streams.open.insert(*pStream = new CUstream_st);
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    const std::lock_guard lock(streams.mutex);
    stream->runAll();
    streams.open.erase(stream);
    delete stream;
    return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    const std::lock_guard lock(streams.mutex);
    const bool wasIdle = stream->work.empty();
    stream->runAll();
    return wasIdle ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaDeviceSynchronize() {
    const std::lock_guard lock(streams.mutex);
    for (cudaStream_t stream : streams.open)
        streams.hangs += stream->runAll() ? 0 : 1;
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
    const std::lock_guard lock(streams.mutex);
    *event = new CUevent_st;
    ++streams.events;
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    const std::lock_guard lock(streams.mutex);
    delete event;
    --streams.events;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    event->stream = stream;
    return enqueue(stream, [firedAt = event->firedAt] {
        *firedAt = std::chrono::steady_clock::now();
        return true;
    });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    const std::lock_guard lock(streams.mutex);
    const auto hasFired = [&] { return event->firedAt->has_value(); };
    if (event->stream == nullptr || hasFired()) // One that was never recorded counts as complete.
        return cudaSuccess;
    return std::exchange(event->wasAsked, true) && event->stream->runUntil(hasFired) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
    const std::lock_guard lock(streams.mutex);
    if (!*start->firedAt || !*end->firedAt)
        return cudaErrorNotReady;
    *ms = std::chrono::duration<float, std::milli>(**end->firedAt - **start->firedAt).count();
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* dst, const void* src, std::size_t count, cudaMemcpyKind, cudaStream_t stream) {
    return enqueue(stream, [=] { return std::memcpy(dst, src, count) != nullptr; });
}

#if CUDART_VERSION >= 12080
#if CUDART_VERSION >= 13000
cudaError_t cudaMemcpyBatchAsync(void* const* dsts, const void* const* srcs, const std::size_t* sizes,
                                 std::size_t count, cudaMemcpyAttributes* attrs, std::size_t* attrsIdxs,
                                 std::size_t numAttrs, cudaStream_t stream) {
#else
cudaError_t cudaMemcpyBatchAsync(void** dsts, void** srcs, std::size_t* sizes, std::size_t count,
                                 cudaMemcpyAttributes* attrs, std::size_t* attrsIdxs, std::size_t numAttrs,
                                 std::size_t*, cudaStream_t stream) {
#endif
    if (count == 0 || numAttrs != 1 || *attrsIdxs != 0 || attrs->srcAccessOrder != cudaMemcpySrcAccessOrderStream)
        return cudaErrorInvalidValue;
    cudaError_t status = cudaSuccess;
    for (std::size_t index = count; index-- > 0 && status == cudaSuccess;)
        status = cudaMemcpyAsync(dsts[index], srcs[index], sizes[index], cudaMemcpyDefault, stream);
    return status;
}
#endif
