#include "cuda/cuda_queue.h"

#include "cuda/cuda_errors.h"
#include "cuda/cuda_polling.h"
#include "cuda/move_kernels.h"
#include "memory/device.h"

#include <array>
#include <utility>
#include <vector>

namespace kvatlas {
namespace {

class CudaEvent : public Event {
public:
    CudaEvent(const CudaMemory& card, cudaStream_t stream) : m_card(card) {
        cudaEvent_t event = nullptr;
        requireSuccess(cudaEventCreate(&event), "create an event");
        m_event.reset(event);
        requireSuccess(cudaEventRecord(event, stream), "record an event");
    }

    [[nodiscard]] bool waitFor(Timeout timeout) const override {
        m_card.select();
        const cudaError_t status = pollUntilReady(timeout, [this] { return cudaEventQuery(m_event.get()); });
        if (status == cudaErrorNotReady)
            return false;
        requireSuccess(status, "finish its work");
        return true;
    }

    [[nodiscard]] double secondsAfter(const Event& earlier) const override {
        float milliseconds = 0;
        requireSuccess(
            cudaEventElapsedTime(&milliseconds, dynamic_cast<const CudaEvent&>(earlier).m_event.get(), m_event.get()),
            "read the time of an event");
        return milliseconds / 1e3;
    }

private:
    const CudaMemory& m_card;
    std::unique_ptr<CUevent_st, cudaError_t (*)(cudaEvent_t)> m_event{nullptr, cudaEventDestroy};
};

class CudaQueue : public Queue {
public:
    CudaQueue(CudaMemory& memory, PinnedMemory& pinned, Timeout limit)
        : Queue(limit),
          m_card(memory),
          m_hostLists(pinned.allocate(listBytes * lists)),
          m_cardList(memory.allocate(listBytes)) {
        cudaStream_t created = nullptr;
        requireSuccess(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking), "create a stream");
        m_stream.reset(created);
        m_card.watch(created, limit);
    }

    ~CudaQueue() override { m_card.unwatch(stream()); }

    [[nodiscard]] bool offers(CopyMethod method) const override {
        constexpr int firstWithBatches = 12080;
        int driver = 0;
        cudaDriverGetVersion(&driver);
        return method != CopyMethod::Batched || std::min(driver, CUDART_VERSION) >= firstWithBatches;
    }

    void copy(std::span<const Copy> copies, CopyMethod method) override {
        m_card.select();
        if (method == CopyMethod::Gather) {
            gather(copies);
        } else if (method == CopyMethod::Batched) {
            copyAsBatch(copies);
        } else {
            for (const Copy& run : copies)
                copyOne(run);
        }
    }

    void scatter(const Scatter& work, std::span<const Slice> /*slices*/, Count /*slicesPerTask*/) override {
        m_card.select();
        grid::forEachLaunch(work, [this](const Scatter& part) { launchScatter(part, stream()); });
        requireSuccess(cudaGetLastError(), "write new tokens");
    }

    [[nodiscard]] std::shared_ptr<const Event> record() override {
        m_card.select();
        return std::make_shared<CudaEvent>(m_card, stream());
    }

private:
    /// The host fills one list while the card works through those before it.
    static constexpr std::size_t lists = 4;
    static constexpr std::uint32_t piecesPerList = 32768;
    static constexpr Bytes listBytes{piecesPerList * sizeof(Copy)};

    [[nodiscard]] cudaStream_t stream() const { return m_stream.get(); }

    void copyOne(const Copy& run) {
        requireSuccess(cudaMemcpyAsync(pointerTo(Address(run.to)), pointerTo(Address(run.from)), run.size,
                                       cudaMemcpyDefault, stream()),
                       "copy a run");
    }

    void copyAsBatch([[maybe_unused]] std::span<const Copy> copies) {
        if (!offers(CopyMethod::Batched))
            throw DeviceError("batched copies need a toolkit and a driver for CUDA 12.8 or later");
#if CUDART_VERSION >= 12080
        std::vector<void*> to;
        std::vector<void*> from;
        std::vector<std::size_t> sizes;
        for (const Copy& run : copies) {
            if (run.size == 0)
                continue;
            to.push_back(pointerTo(Address(run.to)));
            from.push_back(pointerTo(Address(run.from)));
            sizes.push_back(run.size);
        }
        if (sizes.empty())
            return;
        cudaMemcpyAttributes attributes{};
        attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
        std::size_t firstCopy = 0;
#if CUDART_VERSION >= 13000
        const cudaError_t status = cudaMemcpyBatchAsync(to.data(), from.data(), sizes.data(), sizes.size(), &attributes,
                                                        &firstCopy, 1, stream());
#else
        std::size_t failed = 0;
        const cudaError_t status = cudaMemcpyBatchAsync(to.data(), from.data(), sizes.data(), sizes.size(), &attributes,
                                                        &firstCopy, 1, &failed, stream());
#endif
        requireSuccess(status, "copy a batch of runs");
#endif
    }

    void gather(std::span<const Copy> copies) {
        Copy* list = nullptr;
        std::uint32_t count = 0;
        for (const Copy& run : copies) {
            run.forEachPiece(grid::longestPiece, [&](const Copy& piece) {
                if (count == 0)
                    list = nextList();
                list[count++] = piece;
                if (count == piecesPerList)
                    launch(list, std::exchange(count, 0));
            });
        }
        if (count > 0)
            launch(list, count);
    }

    [[nodiscard]] Copy* nextList() {
        m_list = (m_list + 1) % lists;
        if (m_listRead[m_list])
            await(*m_listRead[m_list], "the device to take a list of runs");
        return reinterpret_cast<Copy*>(pointerTo(m_hostLists.address() + listBytes * m_list));
    }

    /// The card needs only one list, since the stream keeps each upload behind the kernel before it.
    void launch(const Copy* list, std::uint32_t count) {
        copyOne({m_cardList.address().value(), addressOf(list).value(), count * sizeof(Copy)});
        launchGather(reinterpret_cast<const Copy*>(pointerTo(m_cardList.address())), count, stream());
        requireSuccess(cudaGetLastError(), "gather runs");
        m_listRead[m_list] = record();
    }

    CudaMemory& m_card;
    Buffer m_hostLists;
    Buffer m_cardList;
    std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)> m_stream{nullptr, cudaStreamDestroy};
    std::array<std::shared_ptr<const Event>, lists> m_listRead;
    std::size_t m_list = 0;
};

} // namespace

std::unique_ptr<Queue> openCudaQueue(CudaMemory& memory, PinnedMemory& pinned, Timeout timeout) {
    return std::make_unique<CudaQueue>(memory, pinned, timeout);
}

} // namespace kvatlas
