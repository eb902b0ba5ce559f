#include "memory/interpreter.h"

#include "base/text.h"
#include "map/presets.h"
#include "map/strides.h"

#include <fmt/core.h>
#include <numeric>

namespace kvatlas {
namespace {

std::vector<ByteRange> gapsBetween(std::vector<ByteRange> used, Bytes size) {
    std::ranges::sort(used);
    used.push_back({size, size});
    std::vector<ByteRange> gaps;
    Bytes reached;
    for (const ByteRange& range : used) {
        if (reached < range.begin)
            gaps.push_back({reached, range.begin});
        reached = std::max(reached, range.end);
    }
    return gaps;
}

/// A view's strides can carry it past the tensor that it was taken from, as from a K plane into a V plane.
void addPlanesBeyond(std::vector<ByteRange>& used, const View& view, ByteRange source, Bytes bufferSize) {
    if (view.blockCount() == 0 || view.span().end <= source.end)
        return;
    for (const ByteRange& plane : planesOf(view)) {
        const Bytes end = plane.end + view.blockStride() * (view.blockCount() - 1);
        if (plane.begin < bufferSize)
            used.push_back({plane.begin, std::min(end, bufferSize)});
    }
}

/// Slack is all that is mapped beyond the segments, wherever the views lie.
MappedBuffer asReservation(MappedBuffer buffer, const ReservedMemory& reservation) {
    buffer.segments = reservation.committed();
    buffer.unmapped = gapsBetween(reservation.mapped(), buffer.size);
    std::vector<ByteRange> others = buffer.segments;
    others.insert(others.end(), buffer.unmapped.begin(), buffer.unmapped.end());
    buffer.slack = gapsBetween(std::move(others), buffer.size);
    return buffer;
}

} // namespace

Bytes Interpreter::Storage::memoryBytes() const {
    return reservation ? totalSizeOf(reservation->mapped()) : buffer.size();
}

Interpreter::Interpreter(const Recipe& recipe, DeviceMemory& memory, Contents* contents)
    : m_recipe(recipe), m_memory(memory), m_contents(contents) {
    if (recipe.torchAllocatorConfig)
        m_allocator.emplace(memory, parseAllocatorConfig(*recipe.torchAllocatorConfig, recipe.torchAllocator));
    for (; m_step < recipe.steps.size(); ++m_step)
        std::visit([this](const auto& step) { run(step); }, recipe.steps[m_step]);
    m_tensors.clear();
}

void Interpreter::run(const AllocateStep& step) {
    Tensor result = newTensor(step.size, step.planned, false, step.purpose);
    if (m_contents != nullptr)
        m_contents->zero(result.storage->base, step.size);
    m_tensors[step.result] = std::move(result);
}

void Interpreter::run(const ReserveStep& step) {
    if (step.segments.empty() || step.segments.back().end > step.size || !(step.size % devicePage).isZero())
        throw std::invalid_argument(fmt::format("step {} must reserve whole pages around its segments", m_step + 1));
    Tensor result = newTensor(step.size, step.planned, false, step.purpose,
                              std::make_unique<ReservedMemory>(m_memory, step.segments));
    result.start.modulus = devicePage;
    if (m_contents != nullptr) {
        for (const ByteRange& range : result.storage->reservation->mapped())
            m_contents->zero(result.storage->base + range.begin, range.size());
    }
    m_tensors[step.result] = std::move(result);
}

void Interpreter::run(const SliceStep& step) {
    if (step.alignment.isZero())
        throw std::invalid_argument(fmt::format("step {} aligns to zero", m_step + 1));
    Tensor slice = tensor(step.source);
    const Address base = slice.storage->base;
    const Bytes begin = (base + slice.bytes.begin + step.offset).alignedUpTo(step.alignment) - base;
    if (begin + step.size > slice.bytes.end)
        throw std::invalid_argument(fmt::format("step {} slices past the end of its tensor", m_step + 1));
    slice.bytes = {begin, begin + step.size};

    if ((slice.start.modulus % step.alignment).isZero())
        slice.start.remainder = (slice.start.remainder + step.offset).roundedUpTo(step.alignment);
    else
        slice.start = {.modulus = step.alignment};
    m_tensors[step.result] = std::move(slice);
}

void Interpreter::run(const ConcatenateStep& step) {
    Bytes size;
    for (const TensorId part : step.parts)
        size += tensor(part).bytes.size();
    Tensor result = newTensor(size, step.planned, true, step.purpose);
    if (m_contents != nullptr) {
        Address to = result.storage->base;
        for (const TensorId id : step.parts) {
            const Tensor& part = tensor(id);
            m_contents->copy(to, part.storage->base + part.bytes.begin, part.bytes.size());
            to = to + part.bytes.size();
        }
    }
    m_tensors[step.result] = std::move(result);
}

void Interpreter::run(const ViewStep& step) {
    Tensor source = tensor(step.source);
    if (step.fromBufferStart) {
        source = {.storage = source.storage, .bytes = {Bytes(), source.bytes.size()}};
        if (source.storage->reservation)
            source.start.modulus = devicePage;
    }
    View view = step.view;
    view.guaranteedAlignment =
        Bytes(std::gcd(source.start.modulus.count(), (source.start.remainder + view.offset).count()));
    view.offset += source.bytes.begin;
    m_views.push_back({std::move(view), std::move(source)});
}

void Interpreter::run(const KeepStep& step) {
    m_kept.push_back(tensor(step.tensor));
}

void Interpreter::run(const ReleaseStep& step) {
    m_tensors.erase(step.tensor);
}

Interpreter::Tensor Interpreter::newTensor(Bytes size, PlannedTensorId planned, bool isConcatenation,
                                           std::string_view purpose, std::unique_ptr<ReservedMemory> reservation) {
    Buffer buffer;
    try {
        if (reservation)
            buffer = reservation->allocate(size);
        else
            buffer = m_allocator ? m_allocator->allocate(size) : m_memory.allocate(size);
    } catch (const OutOfMemory& error) {
        throw StepOutOfMemory(fmt::format("step {} of {} ({}) asked for {} with {} free", m_step + 1,
                                          m_recipe.steps.size(), purpose, toText(error.asked), toText(error.free)));
    }

    // Where a cached block lies depends on all that the engine allocated before, which a prediction cannot know.
    const bool usesAddress = m_contents != nullptr || (m_allocator && m_allocator->totals().expandableSegments);
    const Address base = usesAddress ? buffer.address() : Address();
    std::shared_ptr<Storage> storage(
        new Storage{std::move(reservation), std::move(buffer), base, m_step, planned, isConcatenation},
        [this](const Storage* dead) {
            m_alive -= dead->memoryBytes();
            delete dead;
        });
    m_alive += storage->memoryBytes();
    m_peak = std::max(m_peak, m_alive);
    m_written += storage->memoryBytes();
    return {.storage = std::move(storage), .bytes = {Bytes(), size}};
}

const Interpreter::Tensor& Interpreter::tensor(TensorId id) const {
    const auto found = m_tensors.find(id);
    if (found == m_tensors.end())
        throw std::invalid_argument(fmt::format("step {} uses tensor {}, which is not alive", m_step + 1, id.index));
    return found->second;
}

Outcome Interpreter::outcome() const {
    struct Survivor {
        const Storage* storage = nullptr;
        std::vector<ByteRange> used;
        BufferId id;
    };
    std::map<std::size_t, Survivor> survivors;
    const auto addSurvivor = [&](const Tensor& alive) {
        Survivor& survivor = survivors[alive.storage->serial];
        survivor.storage = alive.storage.get();
        survivor.used.push_back(alive.bytes);
    };
    std::ranges::for_each(m_views, addSurvivor, &BoundView::source);
    std::ranges::for_each(m_kept, addSurvivor);
    for (const auto& [view, source] : m_views)
        addPlanesBeyond(survivors.at(source.storage->serial).used, view, source.bytes, source.storage->buffer.size());

    const bool isReal = m_contents != nullptr;
    bool usesAllocator = survivors.empty();
    MemoryMapBuilder builder(m_recipe.pool, isReal ? Provenance::Allocated : Provenance::Predicted);
    for (auto& [serial, survivor] : survivors) {
        const Storage& storage = *survivor.storage;
        const MappedBuffer buffer{.size = storage.buffer.size(),
                                  .address = isReal ? std::optional(storage.base) : std::nullopt,
                                  .tensor = storage.planned,
                                  .slack = gapsBetween(std::move(survivor.used), storage.buffer.size()),
                                  .isConcatenation = storage.isConcatenation};
        survivor.id = builder.addBuffer(storage.reservation ? asReservation(buffer, *storage.reservation) : buffer);
        usesAllocator = usesAllocator || !storage.reservation;
    }
    for (const BoundView& bound : m_views) {
        View view = bound.view;
        view.buffer = survivors.at(bound.source.storage->serial).id;
        builder.addView(std::move(view));
    }
    return {.map = std::move(builder).build(m_peak),
            .torch = m_allocator && usesAllocator ? std::optional(m_allocator->totals()) : std::nullopt};
}

} // namespace kvatlas
