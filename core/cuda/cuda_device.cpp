#include "cuda/cuda_device.h"

#include "base/text.h"
#include "cuda/card_survey.h"
#include "cuda/cuda_errors.h"
#include "cuda/cuda_memory.h"
#include "cuda/cuda_queue.h"
#include "cuda/sweep_kernels.h"

namespace kvatlas {
namespace {

/// It opens its context when memory is first asked for, so that what cannot fit is refused without one.
class CudaDevice : public Device {
public:
    explicit CudaDevice(int index) : m_index(index), m_memory(index) {}

    [[nodiscard]] DeviceInfo describe() const override {
        DeviceInfo info = surveyCard(m_index);
        if (isOpen()) {
            info.free = m_memory.freeBytes();
            info.knowsFree = true;
        }
        return info;
    }

    [[nodiscard]] Bytes headroom() const override {
        // A context takes 527 MiB of an H100, and grows with the card. A system with nothing left kills a process.
        const Bytes total = surveyCard(m_index).total;
        const Bytes context = isOpen() ? Bytes() : std::min(total / 32, MiB * 640);
        return context + (sharesSystemMemory(m_index) ? total / 64 : Bytes());
    }

    [[nodiscard]] DeviceMemory& memory() override {
        open();
        return m_memory;
    }

    [[nodiscard]] MemoryResource& pinnedMemory() override {
        open();
        return m_pinned;
    }

    [[nodiscard]] Bytes measureUse() override { return memory().totalBytes().beyond(m_memory.freeBytes()); }
    [[nodiscard]] Bytes batchSize() const override { return GiB * 8; }

    [[nodiscard]] std::unique_ptr<Queue> openQueue(Timeout timeout) override {
        open();
        return openCudaQueue(m_memory, m_pinned, timeout);
    }

    void zero(Address address, Bytes size) override {
        m_memory.select();
        finish(cudaMemset(pointerTo(address), 0, size.count()), "zero a buffer");
    }

    void copy(Address to, Address from, Bytes size) override {
        m_memory.select();
        finish(cudaMemcpy(pointerTo(to), pointerTo(from), size.count(), cudaMemcpyDeviceToDevice), "copy a buffer");
    }

    void read(Address from, std::span<std::byte> to) override {
        m_memory.select();
        requireSuccess(cudaMemcpy(to.data(), pointerTo(from), to.size(), cudaMemcpyDeviceToHost), "read a buffer");
    }

    void upload(Address to, std::span<const std::byte> from) override {
        m_memory.select();
        finish(cudaMemcpy(pointerTo(to), from.data(), from.size(), cudaMemcpyHostToDevice), "fill a buffer");
    }

    void write(std::span<const Sweep> sweeps) override {
        m_memory.select();
        for (const Sweep& sweep : sweeps)
            launchWrite(sweep);
        finish(cudaGetLastError(), "write the pattern");
    }

    /// The first byte says whether any mark is set, so an intact batch brings back that byte alone.
    [[nodiscard]] std::vector<Count> check(std::span<const Sweep> sweeps) override {
        open();
        m_memory.select();
        auto* const any = reinterpret_cast<std::uint8_t*>(pointerTo(m_marks.address()));
        Count blocks = 0;
        for (const Sweep& sweep : sweeps) {
            if (blocks + sweep.blocks > maxBlocksPerCall)
                throw std::length_error("too many blocks for one check");
            launchCheck(sweep, {.blocks = any + 1 + blocks, .any = any});
            blocks += sweep.blocks;
        }
        finish(cudaGetLastError(), "check the pattern");

        std::byte found{};
        read(m_marks.address(), {&found, 1});
        if (found == std::byte{})
            return {};
        std::vector<std::uint8_t> marks(blocks);
        read(m_marks.address() + Bytes(1), std::as_writable_bytes(std::span(marks)));
        zero(m_marks.address(), Bytes(1 + blocks));
        return markedBlocks(marks);
    }

private:
    [[nodiscard]] bool isOpen() const { return !m_marks.size().isZero(); }

    void open() {
        if (isOpen())
            return;
        // The marks are taken while there is room. The first fill and copy may load code onto the card, which must
        // not count as part of a cache.
        Buffer marks = m_memory.allocate(Bytes(1 + maxBlocksPerCall));
        zero(marks.address(), marks.size());
        copy(marks.address(), marks.address() + KiB, KiB);
        m_marks = std::move(marks);
    }

    static void finish(cudaError_t queued, std::string_view action) {
        requireSuccess(queued, action);
        requireSuccess(cudaDeviceSynchronize(), action);
    }

    int m_index;
    CudaMemory m_memory;
    PinnedMemory m_pinned{m_memory};
    Buffer m_marks;
};

} // namespace

std::unique_ptr<Device> openCudaDevice(int index) {
    if (const int count = countCards(); index < 0 || index >= count) {
        throw DeviceError(fmt::format("there is no cuda:{}; this machine shows {}, numbered from 0", index,
                                      counted(static_cast<Count>(count), "card")));
    }
    if (const DeviceInfo card = surveyCard(index); !card.unavailable.empty())
        throw DeviceError(fmt::format("cannot use {}: {}", card.id, card.unavailable));
    return std::make_unique<CudaDevice>(index);
}

std::vector<DeviceInfo> listCudaDevices() {
    int count = 0;
    try {
        count = countCards();
    } catch (const DeviceError& error) {
        return {{.id = "cuda", .name = "CUDA", .unavailable = error.what()}};
    }
    std::vector<DeviceInfo> cards;
    for (int index = 0; index < count; ++index) {
        DeviceInfo& card = cards.emplace_back(DeviceInfo{.id = fmt::format("cuda:{}", index), .name = "CUDA"});
        try {
            card = surveyCard(index);
        } catch (const DeviceError& error) {
            card.unavailable = error.what();
        }
    }
    return cards;
}

} // namespace kvatlas
