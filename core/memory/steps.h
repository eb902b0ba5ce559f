#pragma once

#include "map/pool.h"
#include "map/view.h"

#include <string>
#include <variant>

// What an engine does to get its cache, in PyTorch's terms. A tensor is a run of bytes in a buffer, and a buffer lives
// while a tensor or a view refers to it. When the steps end, only views and tables are left.
namespace kvatlas {

/// A name that the steps' author chooses. Giving it to a new tensor releases the old one afterwards, as in Python.
using TensorId = Id<struct TensorTag>;

/// torch.zeros
struct AllocateStep {
    TensorId result;
    Bytes size;
    PlannedTensorId planned;
    std::string purpose; ///< "K of layer 3", for progress and errors.
};

/// Reserves addresses, and maps zeroed memory into those that hold the `segments`, outside PyTorch's allocator.
struct ReserveStep {
    TensorId result;
    Bytes size;                      ///< In whole device pages.
    std::vector<ByteRange> segments; ///< In order and apart; at least one, and none empty.
    PlannedTensorId planned;
    std::string purpose;
};

/// Skips `offset` bytes of the source, then on to the next address that is a multiple of `alignment`; keeps `size`.
struct SliceStep {
    TensorId result;
    TensorId source;
    Bytes offset;
    Bytes size;
    Bytes alignment{1};
};

/// torch.cat: a new buffer that holds a copy of the parts.
struct ConcatenateStep {
    TensorId result;
    std::vector<TensorId> parts;
    PlannedTensorId planned;
    std::string purpose;
};

/// Binds a view to a layer. The interpreter fills in its buffer and alignment, and adds the source's start to its
/// offset. Bytes of a buffer that lie in no view's source are slack.
struct ViewStep {
    TensorId source;
    View view;
    bool fromBufferStart = false; ///< as_strided with an explicit offset ignores where the source begins.
};

/// Keeps a whole buffer alive that no layer views: one of the engine's tables.
struct KeepStep {
    TensorId tensor;
};

struct ReleaseStep {
    TensorId tensor;
};

using Step = std::variant<AllocateStep, ReserveStep, SliceStep, ConcatenateStep, ViewStep, KeepStep, ReleaseStep>;

enum class TorchAllocator { Cuda, Npu };

/// All that it takes to allocate one rank's cache.
struct Recipe {
    Pool pool;
    std::vector<Step> steps;
    /// PYTORCH_CUDA_ALLOC_CONF, empty for its defaults. Nothing when the engine does not allocate through PyTorch.
    std::optional<std::string> torchAllocatorConfig;
    TorchAllocator torchAllocator = TorchAllocator::Cuda; ///< Whose rules the model follows.
};

} // namespace kvatlas
