#include "plan/proposal/vocabulary.h"

#include "base/scan.h"
#include "base/text.h"
#include "memory/resource.h"

#include <cmath>
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <set>

namespace kvatlas::proposal {
namespace {

constexpr int deepestDefinition = 8;
constexpr std::size_t lookupWork = 64;                 // In parts that are looked at.
constexpr std::size_t mostWork = lookupWork * 400'000; // Names that are defined by many others take exponential time.
constexpr double largestExact = 0x1p53;

constexpr std::array terms = {
    Term{"blocks", "The block ids of the pool."},
    Term{"planned_blocks", "The blocks that this rank's tensors are sized for: more, if another stage limits the ids."},
    Term{"block_size", "The tokens of one block."},
    Term{"block_bytes", "The bytes of one id in all planned tensors together."},
    Term{"budget", "The bytes that the cache may take."},
    Term{"tp", "The tensor-parallel size."},
    Term{"tensors", "How many tensors the plan has."},
    Term{"tensor", "The number of the planned tensor."},
    Term{"tensor_size", "Its bytes; outside a loop over tensors, those of all."},
    Term{"layers", "How many layers the step is about."},
    Term{"layer", "The layer's number."},
    Term{"group", "The number of its group."},
    Term{"kind", "Its group's kind: 'full', 'sliding_window', 'chunked_local', 'cross' or 'mamba'."},
    Term{"slot", "Its place in its group, from 0."},
    Term{"slots", "How many layers its group has."},
    Term{"page", "The bytes that the plan gives one block of the layer, padding included."},
    Term{"has.ROLE", "Whether a layer here has that tensor: has.k, has.conv. has.state is any state."},
    Term{"bytes", "What one id takes of the viewed tensor. Elsewhere name the role: k.bytes, ssm.bytes."},
    Term{"itemsize", "The bytes of one element."},
    Term{"rows", "The kernel blocks in one id."},
    Term{"kv", "The length of the axis that tells K from V."},
    Term{"tokens", "The tokens of one kernel block."},
    Term{"heads", "The heads on this rank."},
    Term{"width", "The elements of one head. Further axes are width2, width3."},
    Term{"axes", "The axes of the engine's tensor: 'blocks tokens heads width'."},
    Term{"layer_offset", "The bytes that the layer's earlier tensors take of one kernel block: K's for V."},
    Term{"group_offset", "The bytes that the group's earlier tensors take of one id."},
    Term{"segment_size", "The addresses that an extensible cache reserves for a segment."},
    Term{"segment_bytes", "The bytes of one id in that segment."},
    Term{"engine.offset", "As the engine has it. So are engine.blocks, engine.stride.AXIS, and engine.NAME.size or "
                          "engine.NAME.offset for a tensor that it makes."},
    Term{"engine.makes.NAME", "Whether the engine makes that tensor here. engine.views.NAME is whether it views it."},
    Term{"config.KEY", "A value of config.json: config.hidden_size."},
    Term{"MiB", "1,048,576. There are KiB and GiB too."},
    Term{"round_up(a, b)", "The least multiple of b that is at least a. There are min(a, b) and max(a, b) too."},
};

std::optional<Count> ofPart(std::string_view name, const Part& part) {
    const View& view = part.view;
    if (name == "bytes")
        return view.bytesPerBlock().count();
    if (name == "itemsize")
        return sizeOf(view.dtype).count();
    if (name == "rows")
        return view.rowsPerBlock;
    if (name == "layer_offset")
        return part.layerOffset.count();
    if (name == "group_offset")
        return part.groupOffset.count();
    if (const auto axis = std::ranges::find(part.axisNames, name); axis != part.axisNames.end() && name != "blocks")
        return view.axes[static_cast<std::size_t>(axis - part.axisNames.begin())].count;
    return std::nullopt;
}

/// Nothing if a part has no such number.
std::optional<Count> commonTo(const std::vector<const Part*>& parts, std::string_view name, const auto& numberOf) {
    std::optional<Count> common;
    for (const Part* part : parts) {
        const std::optional<Count> number = numberOf(*part);
        if (!number)
            return std::nullopt;
        if (common && common != number) {
            throw InputError(fmt::format("`{}` is {} for layer {} and {} for layer {}; use it in a view, or under "
                                         "\"for\": \"layer\"",
                                         name, *common, parts.front()->view.layer, *number, part->view.layer));
        }
        common = number;
    }
    return common;
}

InputError unknownName(std::string_view name, const Scope& scope) {
    if (scope.viewed != nullptr && scan::isAmong(name, {"kv", "tokens", "heads", "width", "width2", "width3"})) {
        return InputError(fmt::format("the {} tensor of layer {} has no axis `{}`; its axes are {}",
                                      nameOf(scope.viewed->view.role), scope.viewed->view.layer, name,
                                      joined(scope.viewed->axisNames, ", ")));
    }
    if (scope.viewed == nullptr && !scope.parts.empty() && ofPart(name, *scope.parts.front())) {
        return InputError(fmt::format("outside a view, `{0}` needs a role, as in `{1}.{0}`", name,
                                      nameOf(scope.parts.front()->view.role)));
    }
    if (const std::string_view role = name.substr(0, name.find('.')); role != name && fromName<Role>(role))
        return InputError(fmt::format("`{0}` has no value here; a step can ask \"where\": \"has.{1}\"", name, role));
    return InputError(fmt::format("`{}` is not a name that formulas know", name));
}

} // namespace

std::span<const Term> formulaTerms() {
    return terms;
}

Vocabulary::Vocabulary(const EngineLayout& layout, const PlanReport& plan, const nlohmann::json* config,
                       const nlohmann::json* defined)
    : m_layout(layout), m_plan(plan), m_config(config), m_defined(defined) {
    for (const CachedLayer& layer : layout.layers)
        ++m_slots[layer.group];
}

Scope Vocabulary::whole() const {
    Scope scope;
    for (const Part& part : m_layout.parts)
        scope.parts.push_back(&part);
    return scope;
}

std::vector<Scope> Vocabulary::turns(const Scope& scope, Loop loop) const {
    std::map<std::size_t, Scope> byKey;
    const std::vector<PlannedTensor>& tensors = m_layout.pool.tensors;
    // The engine also allocates a tensor that no layer of this rank has a part in.
    if (loop == Loop::Tensor && scope.parts.size() == m_layout.parts.size()) {
        for (const MadeTensor& made : m_layout.tensors) {
            if (!tensors[made.planned.index].table)
                byKey[made.planned.index].planned = made.planned;
        }
    }
    std::map<std::size_t, std::size_t> firstSeen;
    for (const Part* part : scope.parts) {
        const CachedLayer& layer = m_layout.layers[part->layer];
        const std::array<std::size_t, 4> keys = {part->planned.index,
                                                 firstSeen.try_emplace(part->layer, firstSeen.size()).first->second,
                                                 layer.group.index, layer.slot};
        Scope& turn = byKey[keys.at(static_cast<std::size_t>(loop))];
        turn.planned = loop == Loop::Tensor ? part->planned : scope.planned;
        turn.parts.push_back(part);
    }
    std::vector<Scope> all;
    all.reserve(byKey.size());
    for (auto& [key, turn] : byKey)
        all.push_back(std::move(turn));
    return all;
}

const ReserveStep* Vocabulary::reservation() const {
    for (const MadeTensor& made : m_layout.tensors) {
        if (const auto* step = std::get_if<ReserveStep>(&made.step))
            return step;
    }
    return nullptr;
}

std::size_t Vocabulary::segmentCount(const Scope& scope) const {
    if (const ReserveStep* step = reservation())
        return step->segments.size();
    Count slots = 1;
    for (const Part* part : scope.parts)
        slots = std::max(slots, m_layout.layers[part->layer].slot + 1);
    return m_layout.pool.tensors.size() == 1 ? slots : 1;
}

Value Vocabulary::valueOf(std::string_view formula, const Scope& scope, int depth) const {
    return evaluate(formula, [&](std::string_view name) { return lookUp(name, scope, depth); });
}

Count Vocabulary::countOf(std::string_view formula, const Scope& scope) const {
    const Value value = valueOf(formula, scope);
    const double number = value.number();
    if (number != std::floor(number) || number < 0 || number >= largestExact)
        throw InputError(fmt::format("`{}` gives {}, where a whole number from 0 is needed", formula, value.text()));
    return static_cast<Count>(number);
}

std::vector<const Part*> Vocabulary::partsWithRole(const Scope& scope, Role role) const {
    std::vector<const Part*> found;
    if (scope.viewed != nullptr) {
        for (const std::size_t part : m_layout.layers[scope.viewed->layer].parts)
            found.push_back(&m_layout.parts[part]);
    } else {
        found = scope.parts;
    }
    std::erase_if(found, [&](const Part* part) { return part->view.role != role; });
    return found;
}

Value Vocabulary::lookUp(std::string_view name, const Scope& scope, int depth) const {
    m_work += lookupWork + scope.parts.size();
    if (m_work > mostWork)
        throw InputError("the formulas look up more names than the limit allows; define fewer through others");
    if (const Value own = m_defined != nullptr ? Value::of(*m_defined).member(name) : Value(); !own.isNull()) {
        if (depth == deepestDefinition)
            throw InputError(fmt::format("`{}` is defined by itself, or through more than {} names", name, depth));
        const auto entry = m_defined->find(name);
        const bool isFormula = entry != m_defined->end() && entry->is_string();
        return isFormula ? valueOf(entry->get_ref<const std::string&>(), scope, depth + 1) : own;
    }
    const std::string_view stem = name.substr(0, name.find('.'));
    const std::string_view rest = scan::after(name, ".");
    if (stem == "config" && m_config != nullptr)
        return Value::of(*m_config).member(rest);
    if (stem == "has" && rest == "state")
        return Value(std::ranges::any_of(scope.parts, [](const Part* part) { return isState(part->view.role); }));
    if (const std::optional<Role> role = fromName<Role>(rest); role && stem == "has")
        return Value(!partsWithRole(scope, *role).empty());

    if (name == "axes" && scope.viewed != nullptr)
        return Value(std::string_view(scope.viewed->axesText));
    if (name.starts_with("engine.views.") && scope.viewed != nullptr)
        return Value(m_layout.tensors[scope.viewed->source].name == scan::after(rest, "."));
    if (name.starts_with("engine.makes."))
        return Value(ofEngine(fmt::format("{}.size", scan::after(rest, ".")), scope).has_value());

    Number number;
    if (stem == "engine") {
        number = ofEngine(rest, scope);
    } else if (const std::optional<Role> role = fromName<Role>(stem); role && !rest.empty()) {
        number = commonTo(partsWithRole(scope, *role), name, [&](const Part& part) {
            const Number own = ofPart(rest, part);
            return own ? own : ofLayer(rest, part);
        });
    } else {
        number = scope.viewed != nullptr ? ofPart(name, *scope.viewed) : std::nullopt;
        number = number ? number : commonTo(scope.parts, name, [&](const Part& part) { return ofLayer(name, part); });
        number = number ? number : ofTensor(name, scope);
        number = number ? number : ofPlan(name);
    }
    if (!number)
        throw unknownName(name, scope);
    return name == "kind" ? Value(nameOf(static_cast<GroupKind>(*number))) : Value(static_cast<double>(*number));
}

Vocabulary::Number Vocabulary::ofPlan(std::string_view name) const {
    const Pool& pool = m_layout.pool;
    if (name == "blocks")
        return pool.numBlocks;
    if (name == "planned_blocks")
        return pool.plannedBlocks;
    if (name == "block_size")
        return m_plan.blockSize;
    if (name == "block_bytes")
        return ((pool.plannedBytes() - pool.tableBytes()) / std::max<Count>(pool.plannedBlocks, 1)).count();
    if (name == "budget" && pool.budget)
        return pool.budget->count();
    if (name == "tp")
        return m_plan.tensorParallel;
    if (name == "tensors")
        return static_cast<Count>(std::ranges::count_if(pool.tensors, std::logical_not(), &PlannedTensor::table));
    if (scan::isAmong(name, {"KiB", "MiB", "GiB"}))
        return (name == "KiB" ? KiB : name == "MiB" ? MiB : GiB).count();
    return std::nullopt;
}

Vocabulary::Number Vocabulary::ofTensor(std::string_view name, const Scope& scope) const {
    const Pool& pool = m_layout.pool;
    if (name == "tensor_size")
        return (scope.planned ? pool.tensors[scope.planned->index].size : pool.plannedBytes() - pool.tableBytes())
            .count();
    if (name == "tensor") {
        if (scope.planned)
            return scope.planned->index;
        return commonTo(scope.parts, name, [](const Part& part) { return Number(part.planned.index); });
    }
    if (name == "layers") {
        std::set<std::size_t> layers;
        for (const Part* part : scope.parts)
            layers.insert(part->layer);
        return layers.size();
    }
    return name == "segment_size" || name == "segment_bytes" ? ofSegment(name, scope) : std::nullopt;
}

/// Where the flags turn the extensible cache off, each slot is a segment that is committed whole.
Vocabulary::Number Vocabulary::ofSegment(std::string_view name, const Scope& scope) const {
    const Count blocks = std::max<Count>(m_layout.pool.plannedBlocks, 1);
    const ReserveStep* step = reservation();
    if (step == nullptr) {
        const Scope all = m_layout.pool.tensors.size() == 1 ? whole() : scope;
        const Bytes size = Bytes(ofTensor("tensor_size", all).value_or(0)) / segmentCount(all);
        return (name == "segment_size" ? size.roundedUpTo(devicePage) : size / blocks).count();
    }
    const ByteRange segment = step->segments.at(scope.segment);
    const Bytes end = scope.segment + 1 < step->segments.size() ? step->segments[scope.segment + 1].begin : step->size;
    return (name == "segment_size" ? end - segment.begin : segment.size() / blocks).count();
}

Vocabulary::Number Vocabulary::ofLayer(std::string_view name, const Part& part) const {
    const CachedLayer& layer = m_layout.layers[part.layer];
    if (name == "blocks")
        return m_layout.pool.blocksOf(layer.group);
    if (name == "layer")
        return static_cast<Count>(layer.number);
    if (name == "group")
        return layer.group.index;
    if (name == "kind")
        return static_cast<Count>(m_layout.pool.groups[layer.group.index].kind);
    if (name == "slot")
        return layer.slot;
    if (name == "slots")
        return m_slots.at(layer.group);
    return name == "page" ? Number(layer.page.count()) : std::nullopt;
}

Vocabulary::Number Vocabulary::ofEngine(std::string_view name, const Scope& scope) const {
    const std::string_view stem = name.substr(0, name.find('.'));
    const std::string_view rest = scan::after(name, ".");
    if (const Part* part = scope.viewed) {
        const View& view = part->view;
        if (name == "offset")
            return view.offset.count();
        if (name == "blocks")
            return view.axes[view.blockAxis()].count;
        if (const auto axis = std::ranges::find(part->axisNames, rest);
            stem == "stride" && axis != part->axisNames.end())
            return view.axes[static_cast<std::size_t>(axis - part->axisNames.begin())].stride / sizeOf(view.dtype);
    }
    for (const MadeTensor& made : m_layout.tensors) {
        if (made.name != stem || made.planned != scope.planned ||
            (made.layer && (scope.parts.empty() || made.layer != scope.parts.front()->layer)))
            continue;
        if (rest == "size")
            return made.size().count();
        if (const auto* slice = std::get_if<SliceStep>(&made.step); slice != nullptr && rest == "offset")
            return slice->offset.count();
    }
    return std::nullopt;
}

} // namespace kvatlas::proposal
