#include "plan/proposal/engine_layout.h"

#include "base/text.h"
#include "map/strides.h"

#include <fmt/core.h>
#include <map>
#include <set>

namespace kvatlas::proposal {
namespace {

std::vector<std::string> axisNamesOf(const View& view) {
    constexpr Names<5> stems = {"blocks", "kv", "tokens", "heads", "width"};
    std::map<AxisKind, int> seen;
    std::vector<std::string> names;
    for (const Axis& axis : view.axes) {
        const int ordinal = ++seen[axis.kind];
        names.push_back(std::string(stems.at(static_cast<std::size_t>(axis.kind))) +
                        (ordinal > 1 ? std::to_string(ordinal) : ""));
    }
    return names;
}

class StepReader {
public:
    explicit StepReader(EngineLayout& layout) : m_layout(layout) {}

    void operator()(const AllocateStep& step) { add(step.result, {.step = step, .planned = step.planned}); }
    void operator()(const ReserveStep& step) { add(step.result, {.step = step, .planned = step.planned}); }
    void operator()(const SliceStep& step) {
        const std::size_t source = m_alive.at(step.source);
        add(step.result, {.step = step, .planned = m_layout.tensors[source].planned, .sources = {source}});
    }
    void operator()(const ConcatenateStep& step) {
        MadeTensor made{.step = step, .planned = step.planned};
        for (const TensorId part : step.parts)
            made.sources.push_back(m_alive.at(part));
        add(step.result, std::move(made));
    }
    void operator()(const KeepStep& /*step*/) {}
    void operator()(const ReleaseStep& /*step*/) {}

    void operator()(const ViewStep& step) {
        const View& view = step.view;
        const std::size_t order = m_views++;
        const std::size_t source = m_alive.at(step.source);
        if (view.borrowedFrom) {
            m_borrowed.emplace_back(order, view);
            return;
        }
        const std::size_t index = m_layout.parts.size();
        const std::size_t layer = layerFor(view);
        m_layout.layers[layer].parts.push_back(index);
        m_layout.parts.push_back({.view = view,
                                  .axisNames = axisNamesOf(view),
                                  .layer = layer,
                                  .source = source,
                                  .planned = m_layout.tensors[source].planned,
                                  .fromBufferStart = step.fromBufferStart,
                                  .order = order});
        for (MadeTensor* made = &m_layout.tensors[source];; made = &m_layout.tensors[made->sources.front()]) {
            made->viewers.push_back(index);
            if (!std::holds_alternative<SliceStep>(made->step))
                break;
        }
    }

    void attachBorrowers() {
        for (const auto& [order, view] : m_borrowed) {
            Part* lender = nullptr;
            for (Part& part : m_layout.parts) {
                const bool lends = view.borrowedFrom == part.view.layer && part.view.role == view.role &&
                                   part.view.group == view.group;
                if (lends && (lender == nullptr || part.order < order))
                    lender = &part;
            }
            if (lender != nullptr)
                lender->borrowers.emplace_back(order, view.layer);
        }
    }

private:
    void add(TensorId id, MadeTensor made) {
        const auto [entry, isNew] = m_alive.try_emplace(id, m_layout.tensors.size());
        if (!isNew && !std::holds_alternative<SliceStep>(made.step))
            made.isTemporary = m_layout.tensors[entry->second].isTemporary = true;
        entry->second = m_layout.tensors.size();
        m_layout.tensors.push_back(std::move(made));
    }

    /// A layer with two caches of one role, as LongCat's have, counts as two.
    std::size_t layerFor(const View& view) {
        std::vector<std::size_t>& known = m_layers[{view.group, view.layer}];
        const auto hasRole = [&](std::size_t part) { return m_layout.parts[part].view.role == view.role; };
        for (const std::size_t layer : known) {
            if (std::ranges::none_of(m_layout.layers[layer].parts, hasRole))
                return layer;
        }
        known.push_back(m_layout.layers.size());
        m_layout.layers.push_back({.number = view.layer, .group = view.group, .slot = m_slots[view.group]++});
        return known.back();
    }

    EngineLayout& m_layout;
    std::map<TensorId, std::size_t> m_alive;
    std::map<std::pair<GroupId, int>, std::vector<std::size_t>> m_layers;
    std::map<GroupId, Count> m_slots;
    std::vector<std::pair<std::size_t, View>> m_borrowed;
    std::size_t m_views = 0;
};

void placeParts(EngineLayout& layout) {
    for (CachedLayer& layer : layout.layers) {
        Bytes offset;
        Bytes stored;
        for (const std::size_t index : layer.parts) {
            Part& part = layout.parts[index];
            part.layerOffset = offset;
            offset += part.view.bytesPerBlock() / part.view.rowsPerBlock;
            stored += part.view.bytesPerBlock();
        }
        const Group& group = layout.pool.groups.at(layer.group.index);
        layer.page = group.unequalPages ? stored : group.pageSize;
    }
    std::map<GroupId, Bytes> taken;
    for (Part& part : layout.parts) {
        part.groupOffset = taken[part.view.group];
        taken[part.view.group] += part.view.bytesPerBlock();
    }
}

std::string nameForRoles(const std::set<Role>& roles) {
    if (roles.empty())
        return "spare";
    if (roles.size() == 1)
        return std::string(nameOf(*roles.begin()));
    return std::ranges::all_of(roles, isState) ? "state" : "cache";
}

/// If all planned tensors are made by the same steps, each step has one name, whatever views it here or there.
void nameTensors(EngineLayout& layout) {
    std::map<PlannedTensorId, std::vector<MadeTensor*>> runs;
    for (MadeTensor& made : layout.tensors) {
        if (!layout.pool.tensors.at(made.planned.index).table)
            runs[made.planned].push_back(&made);
    }
    const auto kindOf = [](const MadeTensor* made) { return made->step.index(); };
    const auto isBuffer = [](const MadeTensor* made) { return !std::holds_alternative<SliceStep>(made->step); };
    const bool areAlike = std::ranges::all_of(runs, [&](const auto& run) {
        return std::ranges::equal(run.second, runs.begin()->second, {}, kindOf, kindOf);
    });
    const bool areWhole =
        std::ranges::all_of(runs, [&](const auto& run) { return std::ranges::count_if(run.second, isBuffer) == 1; });
    std::map<std::pair<std::size_t, std::size_t>, std::set<Role>> roles;
    for (const bool isNaming : {false, true}) {
        for (const auto& [planned, run] : runs) {
            for (std::size_t place = 0; place < run.size(); ++place) {
                std::set<Role>& found = roles[{areAlike ? 0 : planned.index, place}];
                for (const std::size_t part : run[place]->viewers)
                    found.insert(layout.parts[part].view.role);
                if (isNaming)
                    run[place]->name = areWhole && isBuffer(run[place]) ? "cache" : nameForRoles(found);
            }
        }
    }
    for (MadeTensor& made : layout.tensors) {
        if (std::holds_alternative<ConcatenateStep>(made.step))
            made.name = "joined";
        if (!std::holds_alternative<SliceStep>(made.step))
            continue;
        MadeTensor& source = layout.tensors[made.sources.front()];
        if (source.viewers == made.viewers && (std::get<SliceStep>(made.step).alignment > Bytes(1) ||
                                               source.name == made.name || !made.viewers.empty())) {
            made.name = source.name;
            source.name += "_raw";
        }
    }
}

void findTensorsOfLayers(EngineLayout& layout) {
    std::set<std::pair<PlannedTensorId, std::string>> seen;
    std::set<std::string> shared;
    bool repeats = false;
    for (const MadeTensor& made : layout.tensors) {
        repeats = !seen.emplace(made.planned, made.name).second || repeats;
        const auto layerOf = [&](std::size_t part) { return layout.parts[part].layer; };
        if (made.viewers.empty() ||
            std::ranges::adjacent_find(made.viewers, std::not_equal_to(), layerOf) != made.viewers.end())
            shared.insert(made.name);
    }
    for (MadeTensor& made : layout.tensors) {
        if (repeats && !shared.contains(made.name))
            made.layer = layout.parts[made.viewers.front()].layer;
    }
}

/// So that a proposal can part K from V where the engine joins them, and the reverse.
void deriveParts(EngineLayout& layout) {
    const auto has = [&](Role role) {
        return std::ranges::any_of(layout.parts, [&](const Part& part) { return part.view.role == role; });
    };
    const bool joins = has(Role::KeyValue);
    if (joins == has(Role::Key))
        return;
    const auto add = [&](Part part, Role role, std::vector<Axis> axes) {
        part.view.role = role;
        part.view.axes = packAxes(std::move(axes), part.view.dtype);
        part.axisNames = axisNamesOf(part.view);
        part.isDerived = true;
        if (role == Role::Value) {
            part.layerOffset += part.view.bytesPerBlock() / part.view.rowsPerBlock;
            part.groupOffset += part.view.bytesPerBlock();
        }
        layout.layers[part.layer].parts.push_back(layout.parts.size());
        layout.parts.push_back(std::move(part));
    };
    for (const Part& part : std::vector(layout.parts)) {
        std::vector<Axis> axes = part.view.axes;
        if (part.view.role == Role::Key) {
            axes.insert(axes.begin() + 1, {AxisKind::KeyValue, 2});
            add(part, Role::KeyValue, std::move(axes));
        } else if (part.view.role == Role::KeyValue) {
            const auto isPair = [](const Axis& axis) { return axis.kind == AxisKind::KeyValue && axis.count == 2; };
            if (std::erase_if(axes, isPair) == 0)
                axes.back() = {axes.back().kind, ceilDiv(axes.back().count, 2)};
            add(part, Role::Key, axes);
            add(part, Role::Value, axes);
        }
    }
}

} // namespace

Bytes MadeTensor::size() const {
    return std::visit(
        [](const auto& made) {
            if constexpr (requires { made.size; })
                return made.size;
            else
                return Bytes();
        },
        step);
}

EngineLayout::EngineLayout(Recipe recipe) : pool(std::move(recipe.pool)) {
    StepReader reader(*this);
    for (const Step& step : recipe.steps)
        std::visit(reader, step);
    reader.attachBorrowers();
    placeParts(*this);
    nameTensors(*this);
    findTensorsOfLayers(*this);
    deriveParts(*this);
    for (Part& part : parts)
        part.axesText = joined(part.axisNames, " ");
}

} // namespace kvatlas::proposal
