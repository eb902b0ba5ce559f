#pragma once

#include "source/recording/capture.h"

#include <span>

// A captured tensor has a shape, but no names for its axes. These follow the shapes that vLLM's backends have had.
namespace kvatlas {

/// Gives one layer's tensors the roles that they do not state.
void guessRoles(std::span<Capture::Tensor* const> tensors, bool isState);

/// Marks the block axis, unless the axes are stated.
void guessBlockAxis(Capture::Tensor& tensor, std::optional<Count> numBlocks);

/// Finds the kernel blocks for each id, and names the other axes, of one layer's tensors.
void guessOtherAxes(std::span<Capture::Tensor* const> tensors, Count numBlocks, std::optional<Count> blockSize,
                    std::optional<Bytes> page);

} // namespace kvatlas
