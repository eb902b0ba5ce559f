#include "transfer/pool/pool.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

/// Queues copies in portions, so that the device works while the rest is listed.
class ValueCopier {
public:
    enum class Direction { Save, Load };

    ValueCopier(Queue& queue, Direction direction) : m_queue(queue), m_direction(direction) {}

    void add(const ScatterList& list, Count id, Address value) {
        constexpr std::size_t portion = 32768;
        if (id >= list.idLimit)
            throw std::out_of_range(fmt::format("block {} lies outside the cache", id));
        Count inStore = value.value();
        for (const ScatterList::Piece& piece : list.pieces) {
            const Count inCache = piece.first.value() + piece.stride.count() * id;
            const Count size = piece.length.count();
            m_copies.push_back(m_direction == Direction::Save ? Copy{inStore, inCache, size}
                                                              : Copy{inCache, inStore, size});
            inStore += size;
            if (m_copies.size() == portion)
                flush();
        }
    }

    std::shared_ptr<const Event> finish() {
        flush();
        return m_queue.finish();
    }

private:
    void flush() {
        m_queue.copy(m_copies, CopyMethod::Gather);
        m_copies.clear();
    }

    Queue& m_queue;
    Direction m_direction;
    std::vector<Copy> m_copies;
};

} // namespace

BlockPool::BlockPool(Device& device, const PoolLayout& layout, BlockStore& store, Timeout timeout, Observer observer)
    : m_layout(layout),
      m_store(store),
      m_observer(std::move(observer)),
      m_sending(device.openQueue(timeout)),
      m_loading(device.openQueue(timeout)),
      m_sender([this](const std::stop_token& stop) { serve(stop); }) {}

void BlockPool::save(std::shared_ptr<const PoolRequest> request, LayerChoice layer,
                     std::shared_ptr<const Signal> fence) {
    const std::lock_guard lock(m_mutex);
    if (m_failure)
        return;
    m_jobs.push_back({std::move(request), layer, std::move(fence)});
    m_changed.notify_all();
}

void BlockPool::waitUntilSent(Count request) {
    // Each of the sender's own waits has a time-out, so this one needs none.
    std::unique_lock lock(m_mutex);
    const auto isOwn = [&](const Job& job) { return job.request->id == request; };
    m_changed.wait(lock, [&] { return std::ranges::none_of(m_jobs, isOwn); });
    if (m_failure)
        std::rethrow_exception(m_failure);
}

void BlockPool::serve(const std::stop_token& stop) {
    std::unique_lock lock(m_mutex);
    while (m_changed.wait(lock, stop, [this] { return !m_jobs.empty(); }) && !stop.stop_requested()) {
        const Job job = m_jobs.front();
        lock.unlock();
        try {
            send(job);
            lock.lock();
            m_jobs.pop_front();
        } catch (...) {
            lock.lock();
            m_failure = std::current_exception();
            m_jobs.clear();
        }
        m_changed.notify_all();
    }
}

void BlockPool::send(const Job& job) {
    SaveReport report{.request = job.request->id, .layer = job.layer, .taken = m_sending->record()};
    if (job.fence) {
        const std::string part = job.layer ? fmt::format("layer {}", *job.layer) : "the request";
        m_sending->await(*job.fence, fmt::format("the event before the save of {}, which was not saved", part));
    }
    report.started = m_sending->record();
    std::vector<BlockStore::Entry*> claimed;
    try {
        copyOut(job, report, claimed);
    } catch (...) {
        m_store.withdraw(claimed);
        throw;
    }
    m_store.publish(claimed);
    if (m_observer)
        m_observer(report);
}

void BlockPool::copyOut(const Job& job, SaveReport& report, std::vector<BlockStore::Entry*>& claimed) {
    ValueCopier copier(*m_sending, ValueCopier::Direction::Save);
    for (GroupId group; group.index < job.request->blocks.size(); ++group.index) {
        const std::vector<PoolRequest::Block>& blocks = job.request->blocks[group.index];
        const ScatterList list = m_layout.scatterList(group, job.layer);
        for (Count place = 0; place < blocks.size() && !list.pieces.empty(); ++place) {
            if (!m_layout.saves(group, place))
                continue;
            BlockStore::Entry* entry = m_store.claim(m_layout.keyOf(group, job.layer, blocks[place].hash), list.bytes);
            if (entry == nullptr) {
                ++report.keysSkipped;
                continue;
            }
            claimed.push_back(entry);
            copier.add(list, blocks[place].id, entry->second.address);
            ++report.keys;
            report.pieces += list.pieces.size();
            report.bytes += list.bytes;
        }
    }
    report.finished = copier.finish();
}

Count BlockPool::load(const PoolRequest& request, LayerChoice layer) {
    ValueCopier copier(*m_loading, ValueCopier::Direction::Load);
    Count loaded = 0;
    for (GroupId group; group.index < request.blocks.size(); ++group.index) {
        const ScatterList list = m_layout.scatterList(group, layer);
        if (list.pieces.empty())
            continue;
        for (const PoolRequest::Block& block : request.blocks[group.index]) {
            // A value of another size was saved from another layout, and is no use here.
            const std::optional<BlockStore::Value> value = m_store.find(m_layout.keyOf(group, layer, block.hash));
            if (!value || value->size != list.bytes)
                continue;
            copier.add(list, block.id, value->address);
            ++loaded;
        }
    }
    copier.finish();
    return loaded;
}

} // namespace kvatlas
