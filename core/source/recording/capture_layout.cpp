#include "source/recording/capture_layout.h"

#include "base/text.h"
#include "map/presets.h"
#include "map/strides.h"
#include "source/recording/capture_gaps.h"
#include "source/recording/capture_shapes.h"

#include <algorithm>
#include <fmt/core.h>
#include <map>
#include <set>

namespace kvatlas {
namespace {

/// As vLLM numbers a layer: by the first part of its name that is a number. Failing that, by any digits in it.
std::optional<int> numberInLayerName(std::string_view name) {
    constexpr std::string_view digits = "0123456789";
    std::optional<int> loose;
    for (std::size_t begin = name.find_first_of(digits); begin < name.size();) {
        const std::size_t end = std::min(name.find_first_not_of(digits, begin), name.size());
        if (const Count number = parseCount(name.substr(begin, end - begin)).value_or(UINT64_MAX); number < 1'000'000) {
            if ((begin == 0 || name[begin - 1] == '.') && (end == name.size() || name[end] == '.'))
                return static_cast<int>(number);
            loose = loose.value_or(static_cast<int>(number));
        }
        begin = name.find_first_of(digits, end);
    }
    return loose;
}

class LayoutMaker {
public:
    explicit LayoutMaker(const Capture& capture)
        : m_capture(capture), m_tensors(capture.tensors.value_or(std::vector<Capture::Tensor>())) {
        for (Capture::Tensor& tensor : m_tensors) {
            const auto [place, isNew] = m_tensorsByLayer.try_emplace(tensor.layer);
            if (isNew)
                m_layers.push_back(tensor.layer);
            place->second.push_back(&tensor);
        }
    }

    RecordedLayout make(std::optional<Count> requestLength) && {
        Pool& pool = m_layout.pool;
        pool.known = {.plan = m_capture.groups || !m_capture.stage,
                      .sharing = m_capture.planned.has_value(),
                      .tensors = m_capture.tensors.has_value(),
                      .strides = m_capture.tensors.has_value(),
                      .model = false,
                      .start = m_capture.stage == CaptureStage::Running || !m_capture.error.empty()};
        pool.budget = m_capture.memory.budget;
        pool.limits = m_capture.limits;
        m_groups = m_capture.groups.value_or(std::vector<Capture::Group>());
        indexGroups();
        guessShapes();
        if (!m_capture.groups)
            guessGroups();
        makeGroups();
        makeViews();
        makeBuffers();
        if (pool.known.plan) {
            Count block = 1;
            for (const Group& group : pool.groups)
                block = std::max(block, group.demand.tokensPerBlock);
            const Count asked = requestLength.value_or(m_capture.maxModelLen.value_or(block));
            pool.requestLength = std::min(asked, m_capture.maxModelLen.value_or(asked));
        }
        return std::move(m_layout);
    }

private:
    struct Seat {
        std::size_t group = 0;
        std::optional<Bytes> page;
    };

    int numberOf(const std::string& layer) {
        const int next = static_cast<int>(m_numbers.size());
        return m_numbers.try_emplace(layer, numberInLayerName(layer).value_or(next)).first->second;
    }

    void indexGroups() {
        for (std::size_t index = 0; index < m_groups.size(); ++index) {
            const Capture::Group& group = m_groups[index];
            for (std::size_t place = 0; place < group.layers.size(); ++place) {
                const Seat seat{index, group.pages.empty() ? std::nullopt : std::optional(group.pages[place])};
                if (!m_seats.try_emplace(group.layers[place], seat).second)
                    throw InputError(fmt::format("groups: layer \"{:.80}\" is listed twice", group.layers[place]));
            }
        }
    }

    [[nodiscard]] const std::string& ownerOf(const std::string& layer) const {
        const std::string& lender = m_tensorsByLayer.at(layer).front()->borrowedFrom;
        return lender.empty() ? layer : lender;
    }

    [[nodiscard]] const Seat& seatOf(const std::string& layer) const {
        const auto seat = m_seats.find(ownerOf(layer));
        if (seat == m_seats.end())
            throw InputError(fmt::format("views: layer \"{:.80}\" is in no group", ownerOf(layer)));
        return seat->second;
    }

    [[nodiscard]] bool holdsState(const std::string& layer) const {
        if (m_capture.groups)
            return m_groups[seatOf(layer).group].kind == GroupKind::Mamba;
        const std::vector<Capture::Tensor*>& own = m_tensorsByLayer.at(layer);
        if (own.front()->statesRole)
            return isState(own.front()->view.role);
        return own.size() > 1 && own.front()->view.axes.size() == 3 && own.back()->view.axes.size() == 4;
    }

    void guessShapes() {
        Count fewest = UINT64_MAX;
        for (const std::string& layer : m_layers) {
            guessRoles(m_tensorsByLayer.at(layer), holdsState(layer));
            for (Capture::Tensor* tensor : m_tensorsByLayer.at(layer)) {
                guessBlockAxis(*tensor, m_capture.numBlocks);
                fewest = std::min(fewest, tensor->view.blockCount());
            }
        }
        Pool& pool = m_layout.pool;
        pool.numBlocks = m_capture.numBlocks.value_or(m_layers.empty() ? 0 : fewest);
        if (!m_capture.numBlocks && !m_layers.empty()) {
            m_layout.assumptions.push_back(fmt::format("The capture has no block count, so {} and the block axis are "
                                                       "read off the shapes. Give capture_tensors the true count.",
                                                       counted(pool.numBlocks, "block")));
        }
        for (const std::string& layer : m_layers) {
            const Seat* seat = m_capture.groups ? &seatOf(layer) : nullptr;
            guessOtherAxes(m_tensorsByLayer.at(layer), pool.numBlocks,
                           seat ? m_groups[seat->group].demand.tokensPerBlock : m_capture.blockSize,
                           seat ? seat->page : std::nullopt);
        }
    }

    [[nodiscard]] bool startsInside(const std::string& layer, const std::string& other) const {
        for (const Capture::Tensor* one : m_tensorsByLayer.at(layer)) {
            for (const Capture::Tensor* two : m_tensorsByLayer.at(other)) {
                if (one->view.buffer == two->view.buffer && two->view.span().contains(one->view.offset) &&
                    elementAt(two->view, one->view.offset))
                    return true;
            }
        }
        return false;
    }

    /// A proposed layout has one group of each kind. In a capture, layers on the same bytes are taken to take turns.
    void guessGroups() {
        bool takesTurns = false;
        for (const std::string& layer : m_layers) {
            if (ownerOf(layer) != layer)
                continue;
            const GroupKind kind = holdsState(layer) ? GroupKind::Mamba : GroupKind::Full;
            const auto meets = [&](const std::string& other) {
                const bool overlaps = m_capture.stage && (startsInside(layer, other) || startsInside(other, layer));
                takesTurns = takesTurns || overlaps;
                return overlaps;
            };
            auto group = std::ranges::find_if(m_groups, [&](const Capture::Group& each) {
                return std::ranges::none_of(each.layers, meets) && each.kind == kind;
            });
            if (group == m_groups.end()) {
                if (constexpr std::size_t most = 256; m_groups.size() == most)
                    throw InputError(
                        fmt::format("views: more layers lie on the same bytes than the limit of {}", most));
                const Count tokens = m_capture.blockSize.value_or(1);
                const BlockDemand demand =
                    kind == GroupKind::Mamba ? BlockDemand{.tokensPerBlock = tokens, .fixedTokens = 0, .extraBlocks = 1}
                                             : BlockDemand{.tokensPerBlock = tokens};
                group = m_groups.insert(group, {.kind = kind, .demand = demand});
            }
            group->layers.push_back(layer);
        }
        indexGroups();
        if (takesTurns) {
            m_layout.assumptions.emplace_back("The capture has no groups, so layers that give one id the same bytes "
                                              "are taken to be in different groups. If they are in one, they collide.");
        }
    }

    [[nodiscard]] Bytes payloadOf(const std::string& layer) const {
        Bytes payload;
        if (const auto own = m_tensorsByLayer.find(layer); own != m_tensorsByLayer.end()) {
            for (const Capture::Tensor* tensor : own->second)
                payload += tensor->view.bytesPerBlock();
        }
        return payload;
    }

    [[nodiscard]] Bytes pageOf(const std::string& layer) const {
        const auto own = m_tensorsByLayer.find(layer);
        const std::optional<Bytes> stated = m_seats.at(layer).page;
        if (own == m_tensorsByLayer.end() && (!stated || !m_capture.stage))
            throw InputError(fmt::format("groups: layer \"{:.80}\" has no view", layer));
        return stated ? *stated : payloadOf(layer);
    }

    void makeGroups() {
        for (const Capture::Group& stated : m_groups) {
            Group group{.kind = stated.kind, .demand = stated.demand};
            Bytes all;
            for (const std::string& layer : stated.layers) {
                group.layers.push_back(numberOf(layer));
                all += pageOf(layer);
            }
            group.pageSize = stated.layers.empty() ? Bytes() : pageOf(stated.layers.front());
            if (all != group.blockBytes())
                group.unequalPages = all;
            m_layout.pool.groups.push_back(std::move(group));
        }
    }

    void makeViews() {
        Count fewest = UINT64_MAX;
        for (const Capture::Tensor& tensor : m_tensors) {
            View& view = m_layout.views.emplace_back(tensor.view);
            view.layer = numberOf(tensor.layer);
            view.group = {seatOf(tensor.layer).group};
            if (!tensor.borrowedFrom.empty())
                view.borrowedFrom = numberOf(tensor.borrowedFrom);
            fewest = std::min(fewest, view.blockCount());
        }
        Pool& pool = m_layout.pool;
        pool.plannedBlocks = std::max(pool.numBlocks, m_tensors.empty() ? 0 : fewest);
    }

    [[nodiscard]] const std::string& layerOf(const View* view) const {
        return m_tensors[static_cast<std::size_t>(view - m_layout.views.data())].layer;
    }

    /// What the pages of these views' layers have beyond their values, for all blocks.
    [[nodiscard]] Bytes pagePaddingOf(const std::vector<const View*>& views) const {
        std::set<std::string> owners;
        for (const View* view : views)
            owners.insert(ownerOf(layerOf(view)));
        Bytes padding;
        for (const std::string& owner : owners)
            padding += pageOf(owner).beyond(payloadOf(owner)) * m_layout.pool.plannedBlocks;
        return padding;
    }

    void makeBuffers() {
        std::vector<PlannedTensor>& planned = m_layout.pool.tensors;
        std::map<std::string, PlannedTensorId> homes;
        for (const Capture::Planned& stated : m_capture.planned.value_or(std::vector<Capture::Planned>())) {
            planned.push_back({stated.size});
            for (const std::string& layer : stated.sharedBy) {
                planned.back().sharedBy.push_back(numberOf(layer));
                homes.try_emplace(layer, PlannedTensorId{planned.size() - 1});
            }
        }
        std::vector<std::vector<const View*>> viewsIn(m_capture.buffers.size());
        for (const View& view : m_layout.views)
            viewsIn[view.buffer.index].push_back(&view);
        for (const Capture::Buffer& stated : m_capture.buffers) {
            const std::vector<const View*>& views = viewsIn[m_layout.buffers.size()];
            if (views.empty())
                throw InputError(fmt::format("buffers[{}] has no view", m_layout.buffers.size()));
            MappedBuffer buffer{stated.size, stated.address, {planned.size()}};
            buffer.uncovered = gapsOf(views, stated.size);
            const std::string& layer = layerOf(views.front());
            if (const auto home = homes.find(ownerOf(layer)); home != homes.end()) {
                buffer.tensor = home->second;
            } else if (m_capture.planned) {
                throw InputError(fmt::format("planned: no tensor is shared by layer \"{:.80}\"", ownerOf(layer)));
            } else {
                planned.push_back({buffer.bodyBytes()});
                for (const View* view : views) {
                    if (!view->borrowedFrom && std::ranges::count(planned.back().sharedBy, view->layer) == 0)
                        planned.back().sharedBy.push_back(view->layer);
                }
            }
            // A buffer that could hold its whole tensor has the padding of its pages in what the plan counts.
            const Bytes whole = planned[buffer.tensor.index].size;
            const Bytes counted = stated.size >= whole ? whole.beyond(buffer.bodyBytes()) : Bytes();
            const std::optional<Bytes> alignment =
                stated.alignment ? stated.alignment : m_capture.limits.transferAlignment;
            sortGaps(buffer, {.padding = counted.isZero() ? counted : std::min(counted, pagePaddingOf(views)),
                              .alignment = alignment,
                              .mayBeUnstated = m_capture.stage.has_value(),
                              .elementSize = sizeOf(views.front()->dtype)});
            m_layout.buffers.push_back(std::move(buffer));
        }
    }

    const Capture& m_capture;
    std::vector<Capture::Tensor> m_tensors;
    std::vector<std::string> m_layers;
    std::map<std::string, std::vector<Capture::Tensor*>> m_tensorsByLayer;
    std::map<std::string, int> m_numbers;
    std::vector<Capture::Group> m_groups;
    std::map<std::string, Seat> m_seats;
    RecordedLayout m_layout;
};

} // namespace

RecordedLayout layoutOf(const Capture& capture, std::optional<Count> requestLength) {
    return LayoutMaker(capture).make(requestLength);
}

MemoryMap mapOf(RecordedLayout layout, Provenance provenance) {
    MemoryMapBuilder builder(std::move(layout.pool), provenance);
    for (MappedBuffer& buffer : layout.buffers)
        builder.addBuffer(std::move(buffer));
    for (View& view : layout.views)
        builder.addView(std::move(view));
    return std::move(builder).build();
}

Recipe recipeOf(const Capture& capture, const RecordedLayout& layout) {
    Recipe recipe{.pool = layout.pool, .torchAllocatorConfig = ""};
    // For each buffer, the stretches between its slack, by where they begin.
    std::vector<std::map<Bytes, TensorId>> bodies;
    TensorId next;
    for (const MappedBuffer& buffer : layout.buffers) {
        const std::optional<Bytes> alignment = capture.buffers.at(bodies.size()).alignment;
        const TensorId whole{next.index++};
        recipe.steps.emplace_back(AllocateStep{whole, buffer.size + alignment.value_or(Bytes()), buffer.tensor,
                                               fmt::format("buffer {}", bodies.size())});
        if (alignment)
            recipe.steps.emplace_back(SliceStep{whole, whole, Bytes(), buffer.size, *alignment});
        std::map<Bytes, TensorId>& body = bodies.emplace_back();
        std::vector<ByteRange> slack = buffer.slack;
        slack.push_back({buffer.size, buffer.size});
        Bytes begin;
        for (const ByteRange& gap : slack) {
            if (begin < gap.begin) {
                body[begin] = TensorId{next.index++};
                recipe.steps.emplace_back(SliceStep{body[begin], whole, begin, gap.begin - begin});
            }
            begin = gap.end;
        }
    }
    for (View view : layout.views) {
        const auto [begin, source] = *std::prev(bodies.at(view.buffer.index).upper_bound(view.offset));
        view.offset -= begin;
        recipe.steps.emplace_back(ViewStep{source, std::move(view)});
    }
    return recipe;
}

MemoryMap mapOfOutcome(const RecordedLayout& layout, const MemoryMap& allocated, Provenance provenance) {
    std::vector<MappedBuffer> buffers = allocated.buffers();
    for (BufferId id; id.index < buffers.size(); ++id.index) {
        // Aligning a proposed buffer moves all that is in it.
        const ViewId first = allocated.viewsOf(id).front();
        const Bytes shift = allocated.view(first).offset - layout.views.at(first.index).offset;
        for (const ByteRange& range : layout.buffers.at(id.index).uncovered)
            buffers[id.index].uncovered.push_back({range.begin + shift, range.end + shift});
    }
    return mapOf({allocated.pool(), std::move(buffers), allocated.views()}, provenance);
}

Count addConsumers(const Capture& capture, MemoryMap& map) {
    // Aligning a proposed buffer moves all that is in it.
    const auto shiftOf = [&](BufferId buffer) {
        const ViewId first = map.viewsOf(buffer).front();
        return map.view(first).offset - capture.tensors->at(first.index).view.offset;
    };
    Consumers consumers;
    Count strays = 0;
    for (const Capture::Range& range : capture.registered) {
        if (range.address) {
            const std::vector<RegisteredRange> parts = rangesAt(map, range.name, *range.address, range.size);
            consumers.registered.insert(consumers.registered.end(), parts.begin(), parts.end());
            strays += parts.empty() ? 1 : 0;
        } else {
            const Bytes begin = range.offset + shiftOf(range.buffer);
            consumers.registered.push_back({range.name, range.buffer, {begin, begin + range.size}});
        }
    }
    for (const Capture::Accessor& stated : capture.accessors) {
        if (!stated.preset) {
            consumers.accessors.push_back({stated.name, stated.view, stated.part,
                                           stated.base + shiftOf(map.view(stated.view).buffer), stated.blockStride,
                                           stated.payload});
            continue;
        }
        for (Accessor& accessor : presetAccessors(map, stated.view, *stated.preset)) {
            accessor.name = stated.name.empty() ? accessor.name : stated.name;
            consumers.accessors.push_back(std::move(accessor));
        }
    }
    map = withConsumers(std::move(map), std::move(consumers));
    return strays;
}

} // namespace kvatlas
