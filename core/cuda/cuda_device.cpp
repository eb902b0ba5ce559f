#include "cuda/cuda_device.h"

#include "base/text.h"
#include "cuda/cuda_errors.h"
#include "cuda/cuda_memory.h"
#include "cuda/cuda_queue.h"
#include "cuda/sweep_kernels.h"

namespace kvatlas {
namespace {

std::string versionText(int version) {
    return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

/// Throws DeviceError rather than return 0.
int countCards() {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess && count > 0)
        return count;
    // The runtime blames an old driver even when there is none.
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (driver == 0 || status == cudaErrorStubLibrary)
        throw DeviceError("no NVIDIA driver was found on this machine");
    if (status == cudaErrorInsufficientDriver) {
        throw DeviceError(fmt::format("the NVIDIA driver supports CUDA {}, and this kvatlas was built with CUDA {}; "
                                      "update the driver or build with an older toolkit",
                                      versionText(driver), versionText(CUDART_VERSION)));
    }
    if (status != cudaErrorNoDevice)
        requireSuccess(status, "list the cards");
    throw DeviceError("the NVIDIA driver shows no card; check nvidia-smi and CUDA_VISIBLE_DEVICES");
}

DeviceInfo identify(int index) {
    cudaDeviceProp properties{};
    requireSuccess(cudaGetDeviceProperties(&properties, index), "identify the card");
    return {.id = fmt::format("cuda:{}", index),
            .name = properties.name,
            .total = Bytes(properties.totalGlobalMem),
            .capability = properties.major * 10 + properties.minor};
}

class CudaDevice : public Device {
public:
    explicit CudaDevice(int index) : m_identity(identify(index)), m_memory(index) {
        // The marks are taken while there is room. The first fill and copy may load code onto the card, which must
        // not count as part of a cache.
        m_marks = m_memory.allocate(Bytes(1 + maxBlocksPerCall));
        CudaDevice::zero(m_marks.address(), m_marks.size());
        CudaDevice::copy(m_marks.address(), m_marks.address() + KiB, KiB);
    }

    [[nodiscard]] DeviceInfo describe() const override {
        DeviceInfo info = m_identity;
        info.free = m_memory.freeBytes();
        return info;
    }

    [[nodiscard]] DeviceMemory& memory() override { return m_memory; }
    [[nodiscard]] MemoryResource& pinnedMemory() override { return m_pinned; }
    [[nodiscard]] Bytes measureUse() override { return m_memory.totalBytes() - m_memory.freeBytes(); }
    [[nodiscard]] Bytes batchSize() const override { return GiB * 8; }

    [[nodiscard]] std::unique_ptr<Queue> openQueue(Timeout timeout) override {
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
    static void finish(cudaError_t queued, std::string_view action) {
        requireSuccess(queued, action);
        requireSuccess(cudaDeviceSynchronize(), action);
    }

    DeviceInfo m_identity;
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
            card = identify(index);
            card.free = CudaMemory(index).freeBytes();
        } catch (const DeviceError& error) {
            card.unavailable = error.what();
        }
    }
    return cards;
}

} // namespace kvatlas
