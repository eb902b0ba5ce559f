#pragma once

#include "memory/device.h"
#include "transfer/pool/pool_request.h"
#include "transfer/pool/pool_store.h"

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <thread>

namespace kvatlas {

/// What the sender did for one call of `save`. Its events have fired.
struct SaveReport {
    Count request = 0;
    LayerChoice layer;
    Count keys = 0;
    Count keysSkipped = 0;
    Count pieces = 0;
    Bytes bytes;
    std::shared_ptr<const Event> taken; ///< Before the wait for the fence.
    std::shared_ptr<const Event> started;
    std::shared_ptr<const Event> finished;
};

/// One rank's connection to a store. A sending thread takes saves in order, and reads the cache by address, outside
/// the queue that writes it: only a save's fence keeps it from publishing what a block held before.
/// The device, the layout and the store must outlive it. Saves that have not started by then are dropped.
class BlockPool {
public:
    /// Called on the sending thread after each save, before the next starts.
    using Observer = std::function<void(const SaveReport&)>;

    BlockPool(Device& device, const PoolLayout& layout, BlockStore& store, Timeout timeout, Observer observer = {});

    /// Returns at once. Once `fence` has fired, or with none, the sender saves this rank's share of the blocks whose
    /// keys the store lacks.
    void save(std::shared_ptr<const PoolRequest> request, LayerChoice layer, std::shared_ptr<const Signal> fence);
    /// Until it returns, the request's blocks must not be given to another. Throws what stopped a save, such as a
    /// DeviceError for a fence that never fired. That save published nothing, and every later one is dropped.
    void waitUntilSent(Count request);

    /// Copies what the store has of the request into its blocks, and returns how many values that was.
    Count load(const PoolRequest& request, LayerChoice layer);

private:
    struct Job {
        std::shared_ptr<const PoolRequest> request;
        LayerChoice layer;
        std::shared_ptr<const Signal> fence;
    };

    void serve(const std::stop_token& stop);
    void send(const Job& job);
    void copyOut(const Job& job, SaveReport& report, std::vector<BlockStore::Entry*>& claimed);

    const PoolLayout& m_layout;
    BlockStore& m_store;
    Observer m_observer;
    std::unique_ptr<Queue> m_sending;
    std::unique_ptr<Queue> m_loading;

    std::mutex m_mutex;
    std::condition_variable_any m_changed;
    std::deque<Job> m_jobs; ///< The first stays until it is done.
    std::exception_ptr m_failure;
    std::jthread m_sender; // Last, so that it stops first.
};

} // namespace kvatlas
