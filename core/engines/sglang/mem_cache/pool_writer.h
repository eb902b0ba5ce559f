#pragma once

#include "plan/step_writer.h"

#include <map>

namespace kvatlas::sglang {

/// A view with no gaps, whose first axis is the block axis.
[[nodiscard]] View packedView(Role role, DType dtype, std::vector<Axis> axes, Count rowsPerBlock = 1);

/// Fills a pool with groups and tensors, and writes the steps that allocate them. A buffer of no bytes is left out.
class PoolWriter : public StepWriter {
public:
    explicit PoolWriter(Pool& pool) : m_pool(&pool) {}

    [[nodiscard]] Pool& pool() { return *m_pool; }

    /// The first is the main space. `blocks` counts id 0, which is never handed out.
    [[nodiscard]] IdSpace addSpace(Count blocks, SpaceLabel label);
    /// Its layers and their pages follow from the views that are bound to it.
    [[nodiscard]] GroupId addGroup(GroupKind kind, IdSpace space, BlockDemand demand, Count copies);

    [[nodiscard]] TensorId addTensor(Bytes size, std::vector<int> layers, std::string purpose);
    void bind(TensorId source, int layer, GroupId group, View view);

    /// One buffer that holds these views of a layer, one after the other.
    void addBuffer(std::string_view name, int layer, GroupId group, const std::vector<View>& views);
    /// One buffer that holds the view for each of the layers, one after the other.
    void addLayerMajor(std::string_view name, const std::vector<int>& layers, GroupId group, const View& view);
    void addTable(TableKind kind, std::string name, std::vector<Count> shape, Bytes element);

    [[nodiscard]] std::vector<Step> finish() &&;

private:
    Pool* m_pool;
    std::vector<std::map<int, Bytes>> m_pages; ///< For each group, one block of each layer.
};

} // namespace kvatlas::sglang
