#pragma once

#include "memory/steps.h"

namespace kvatlas::proposal {

/// One tensor that a layer needs, and how the engine views it.
struct Part {
    View view; ///< Its offset counts from the tensor that it views.
    std::vector<std::string> axisNames;
    std::string axesText;   ///< Those, with spaces between them.
    std::size_t layer = 0;  ///< In EngineLayout::layers.
    std::size_t source = 0; ///< In EngineLayout::tensors.
    PlannedTensorId planned;
    bool fromBufferStart = false;
    std::size_t order = 0;                              ///< Among the engine's views.
    std::vector<std::pair<std::size_t, int>> borrowers; ///< The order and the layer of each view that aliases it.
    Bytes layerOffset;                                  ///< What the layer's earlier parts take of one kernel block.
    Bytes groupOffset;                                  ///< What the group's earlier parts take of one id.
    /// The engine has no such tensor: it is K or V of the engine's one for both, or the reverse.
    bool isDerived = false;
};

/// A layer's cache in one group.
struct CachedLayer {
    int number = 0;
    GroupId group;
    Count slot = 0; ///< Its place in the group.
    Bytes page;
    std::vector<std::size_t> parts;
};

/// What one of the engine's steps allocates, slices or concatenates.
struct MadeTensor {
    Step step;
    std::string name; ///< By what views it: "k", "state", "cache".
    PlannedTensorId planned;
    std::vector<std::size_t> sources;
    std::vector<std::size_t> viewers; ///< The parts that lie in it, through slices too.
    std::optional<std::size_t> layer; ///< Set if the engine makes one for each layer.
    bool isTemporary = false;         ///< The next one of its name releases it.

    [[nodiscard]] Bytes size() const;
};

/// An engine's steps taken apart: what its layers need, which a proposal must give them, and what it made for them.
struct EngineLayout {
    explicit EngineLayout(Recipe recipe);

    Pool pool;
    std::vector<Part> parts; ///< In the order of the engine's views; the derived ones follow.
    std::vector<CachedLayer> layers;
    std::vector<MadeTensor> tensors; ///< The engine's tables too.
};

} // namespace kvatlas::proposal
