#include "source/recording/snapshot.h"

#include "base/text.h"
#include "source/recording/pickle.h"

#include <algorithm>
#include <fmt/core.h>
#include <map>

namespace kvatlas {
namespace {

constexpr std::size_t mostSegmentKinds = 64;
constexpr std::size_t mostRunsInSegment = 512;
constexpr std::size_t mostCacheBlocks = 16384;
constexpr std::size_t mostSnapshotDevices = 64;

std::vector<BlockRun> thinnedRuns(const std::vector<BlockRun>& runs, Bytes segment) {
    const Bytes least = runs.size() > mostRunsInSegment ? segment / mostRunsInSegment : Bytes();
    std::vector<BlockRun> kept;
    for (const BlockRun& run : runs) {
        if (run.size >= least)
            kept.push_back(run);
        else if (!kept.empty() && kept.back().use == BlockUse::Mixed)
            kept.back().size += run.size;
        else
            kept.push_back({BlockUse::Mixed, run.size});
    }
    return kept;
}

class SnapshotReader {
public:
    explicit SnapshotReader(std::string_view bytes)
        : m_pickle(bytes),
          m_frames(m_pickle.valueCount()),
          m_unmarked(m_pickle.valueCount()),
          m_workLeft(bytes.size()) {}

    std::vector<DeviceSnapshot> read() && {
        // torch.cuda.memory_snapshot() gives the segments alone.
        const Ref root = m_pickle.root();
        const Ref segments = m_pickle.kindOf(root) == Pickle::Kind::List ? root : m_pickle.member(root, "segments");
        if (m_pickle.kindOf(segments) != Pickle::Kind::List)
            throw InputError("this pickle has no \"segments\", so it is not a PyTorch memory snapshot");
        for (const Ref segment : itemsOf(segments))
            readSegment(segment);
        const std::vector<Ref> traces = itemsOf(m_pickle.member(root, "device_traces"));
        if (m_devices.empty())
            m_devices.try_emplace(0);
        std::vector<DeviceSnapshot> devices;
        for (auto& [index, device] : m_devices) {
            device.snapshot.device = index;
            if (index < traces.size())
                device.snapshot.failedRequest = lastFailure(traces[index]);
            devices.push_back(finish(std::move(device)));
        }
        std::ranges::stable_sort(devices, {}, [](const DeviceSnapshot& device) { return device.cache.empty(); });
        return devices;
    }

private:
    using Ref = Pickle::Ref;
    enum class FrameKind : std::uint8_t { Unread, Native, Python, Allocates, Initializes };

    struct Tally {
        DeviceSnapshot snapshot;
        std::map<std::vector<BlockRun>, SegmentKind> kinds;
    };

    /// A list can be shared, so a small file could otherwise ask for endless work.
    std::vector<Ref> itemsOf(Ref list) {
        std::vector<Ref> items = m_pickle.items(list);
        if (items.size() > m_workLeft)
            throw InputError("this pickle repeats its records, so it is not a PyTorch memory snapshot");
        m_workLeft -= items.size();
        return items;
    }

    [[nodiscard]] std::optional<Count> find(Ref record, std::string_view key) const {
        return m_pickle.natural(m_pickle.member(record, key));
    }

    [[nodiscard]] Count need(Ref record, std::string_view key, std::string_view what) const {
        const std::optional<Count> value = find(record, key);
        if (!value)
            throw InputError(fmt::format("a {} has no \"{}\", so this is not a PyTorch memory snapshot", what, key));
        return *value;
    }

    [[nodiscard]] std::string_view textOf(Ref record, std::string_view key) const {
        constexpr std::size_t longest = 200;
        const std::string_view text = m_pickle.text(m_pickle.member(record, key));
        return text.substr(text.size() - std::min(text.size(), longest));
    }

    FrameKind kindOf(Ref frame) {
        if (m_frames[frame] != FrameKind::Unread)
            return m_frames[frame];
        const std::string_view name = textOf(frame, "name");
        const std::string_view file = textOf(frame, "filename");
        const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
        const bool isSglang = name == "_create_buffers" && file.ends_with("memory_pool.py");
        if ((has("kv_cache") && has("alloc")) || has("initialize_kv_cache_tensors") || isSglang)
            return m_frames[frame] = FrameKind::Allocates;
        if (name == "initialize_kv_cache")
            return m_frames[frame] = FrameKind::Initializes;
        return m_frames[frame] = file.ends_with(".py") ? FrameKind::Python : FrameKind::Native;
    }

    /// The frame that marks a block as KV cache. What initialize_kv_cache calls also allocates block tables and
    /// workspaces, so that name counts only where it allocates by itself.
    std::optional<Ref> markIn(Ref stack) {
        if (m_unmarked[stack])
            return std::nullopt;
        if (const auto known = m_marks.find(stack); known != m_marks.end())
            return known->second;
        bool isInnermost = true;
        for (const Ref frame : itemsOf(stack)) {
            const FrameKind kind = kindOf(frame);
            if (kind == FrameKind::Allocates || (kind == FrameKind::Initializes && isInnermost))
                return m_marks[stack] = frame;
            isInnermost = isInnermost && kind == FrameKind::Native;
        }
        m_unmarked[stack] = true;
        return std::nullopt;
    }

    BlockUse readAllocated(Ref block, Address address, Bytes size, DeviceSnapshot& device) {
        device.allocated += size;
        // PyTorch 2.0 keeps the stack and the size asked for in a history.
        const std::vector<Ref> history = itemsOf(m_pickle.member(block, "history"));
        const Ref stack = m_pickle.member(history.empty() ? block : history.front(), "frames");
        if (m_pickle.itemCount(stack) == 0) {
            ++device.untracedBlocks;
            device.untraced += size;
            return BlockUse::Other;
        }
        const std::optional<Ref> mark = markIn(stack);
        if (!mark)
            return BlockUse::Other;
        if (device.cache.size() == mostCacheBlocks)
            throw InputError(fmt::format("it has more KV buffers than the limit of {}", grouped(mostCacheBlocks)));
        const std::optional<Count> asked =
            history.empty() ? find(block, "requested_size") : find(history.front(), "real_size");
        const std::string_view file = textOf(*mark, "filename");
        device.cache.push_back({address, size, std::min(size, Bytes(asked.value_or(size.count()))),
                                fmt::format("{} ({}:{})", textOf(*mark, "name"), file.substr(file.rfind('/') + 1),
                                            find(*mark, "line").value_or(0))});
        return BlockUse::Cache;
    }

    void readSegment(Ref segment) {
        const Address start(need(segment, "address", "segment"));
        const Bytes total(need(segment, "total_size", "segment"));
        Tally& tally = m_devices[find(segment, "device").value_or(0)];
        if (m_devices.size() > mostSnapshotDevices)
            throw InputError(fmt::format("it has more devices than the limit of {}", mostSnapshotDevices));
        DeviceSnapshot& device = tally.snapshot;
        std::vector<BlockRun> runs;
        Bytes reached;
        for (const Ref block : itemsOf(m_pickle.member(segment, "blocks"))) {
            BlockRun run{BlockUse::Free, Bytes(need(block, "size", "block"))};
            const std::string_view state = textOf(block, "state");
            if (state == "active_allocated") {
                run.use = readAllocated(block, start + reached, run.size, device);
            } else if (state == "active_pending_free" || state == "active_awaiting_free") {
                run.use = BlockUse::AwaitingFree;
                device.awaitingFree += run.size;
            } else if (state == "inactive") {
                device.largestFree = std::max(device.largestFree, run.size);
            } else {
                throw InputError(fmt::format("a block has the unknown state \"{:.40}\"", state));
            }
            ++device.blockCount;
            reached += run.size;
            if (!runs.empty() && runs.back().use == run.use && run.use != BlockUse::Cache)
                runs.back().size += run.size;
            else
                runs.push_back(run);
        }
        if (reached != total) {
            throw InputError(fmt::format("the blocks of the segment at {} add up to {}, not to its {}", toText(start),
                                         toExactText(reached), toExactText(total)));
        }
        ++device.segmentCount;
        device.reserved += total;
        device.isExpandable = device.isExpandable || find(segment, "is_expandable") == 1U;
        if (runs.size() == 1 && runs.front().use == BlockUse::Free)
            device.releasable += total;
        ++tally.kinds.try_emplace(thinnedRuns(runs, total), SegmentKind{.first = start}).first->second.count;
    }

    std::optional<Bytes> lastFailure(Ref trace) {
        const std::vector<Ref> events = itemsOf(trace);
        const auto last =
            std::find_if(events.rbegin(), events.rend(), [&](Ref event) { return textOf(event, "action") == "oom"; });
        return last == events.rend() ? std::nullopt : std::optional(Bytes(need(*last, "size", "trace event")));
    }

    static DeviceSnapshot finish(Tally tally) {
        DeviceSnapshot device = std::move(tally.snapshot);
        for (const auto& [runs, kind] : tally.kinds)
            device.segments.push_back({kind.count, kind.first, runs});
        std::ranges::stable_sort(device.segments, std::greater{},
                                 [](const SegmentKind& kind) { return kind.size() * kind.count; });
        device.segments.resize(std::min(device.segments.size(), mostSegmentKinds));
        std::ranges::sort(device.cache, {}, &CacheBlock::address);
        return device;
    }

    Pickle m_pickle;
    std::vector<FrameKind> m_frames;
    std::vector<bool> m_unmarked; ///< Stacks that have been read, and mark no cache.
    std::map<Ref, Ref> m_marks;
    std::size_t m_workLeft;
    std::map<Count, Tally> m_devices;
};

} // namespace

Bytes SegmentKind::size() const {
    Bytes total;
    for (const BlockRun& run : runs)
        total += run.size;
    return total;
}

Bytes DeviceSnapshot::cacheBytes() const {
    Bytes total;
    for (const CacheBlock& block : cache)
        total += block.size;
    return total;
}

Bytes DeviceSnapshot::requestedCacheBytes() const {
    Bytes total;
    for (const CacheBlock& block : cache)
        total += block.requested;
    return total;
}

std::vector<DeviceSnapshot> readSnapshot(std::string_view pickled) {
    return SnapshotReader(pickled).read();
}

} // namespace kvatlas
