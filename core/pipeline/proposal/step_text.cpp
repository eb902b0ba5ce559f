#include "pipeline/proposal/step_text.h"

#include "base/text.h"
#include "map/strides.h"

#include <fmt/format.h>
#include <numeric>
#include <set>

namespace kvatlas::proposal {
namespace {

using Instance = StepDraft::Instance;

std::string quotedList(const std::vector<std::string>& items) {
    return fmt::format("[\"{}\"]", fmt::join(items, "\", \""));
}

class StepText {
public:
    explicit StepText(const StepDraft& draft) : m_draft(draft) {
        for (const std::vector<Instance>* instances : {&draft.instances, &draft.omissions}) {
            for (const Instance& instance : *instances) {
                for (const Part* part : instance.scope.parts) {
                    m_groups.insert(part->view.group.index);
                    if (!part->isDerived)
                        m_roles.insert(part->view.role);
                }
            }
        }
    }

    std::vector<std::string> members() && {
        add(m_draft.verb, m_draft.name);
        if (m_draft.verb == "concatenate")
            m_members.push_back("\"of\": " + quotedList(m_draft.sources));
        else if (!m_draft.sources.empty())
            add("of", m_draft.sources.front());
        addCondition();
        if (m_draft.verb == "view")
            addView();
        else if (m_draft.verb == "reserve")
            m_members.emplace_back(R"("size": "segment_size", "commit": "blocks * segment_bytes")");
        else
            addTensor();
        return std::move(m_members);
    }

private:
    void add(std::string_view key, std::string_view formula) {
        m_members.push_back(fmt::format(R"("{}": "{}")", key, formula));
    }

    [[nodiscard]] Sightings sightings(const auto& numberOf) const {
        Sightings all;
        for (const Instance& instance : m_draft.instances)
            all.push_back({instance.vocabulary, instance.scope, numberOf(instance)});
        return all;
    }

    [[nodiscard]] std::vector<std::string> withBytesOfRoles(std::vector<std::string> units) const {
        for (const Role role : m_roles)
            units.push_back(fmt::format("{}.bytes", nameOf(role)));
        return units;
    }

    /// What no formula explains stays as the engine has it, which is right for any flags.
    void addBytes(std::string_view key, const std::vector<std::string>& units, const Sightings& all,
                  std::string_view enginesOwn) {
        if (std::ranges::any_of(all, &Sighting::number))
            add(key, findSum(units, all).value_or(std::string(enginesOwn)));
    }

    void addCondition() {
        Sightings all = sightings([](const Instance& /*instance*/) { return Count{1}; });
        for (const Instance& omission : m_draft.omissions)
            all.push_back({omission.vocabulary, omission.scope, 0});
        std::vector<std::string> tests;
        const auto addTest = [&](const std::string& test, const std::string& opposite) {
            tests.insert(tests.end(), {test, opposite});
        };
        if (m_draft.name.starts_with("state"))
            tests.emplace_back("has.state");
        for (const Role role : m_roles)
            tests.push_back(fmt::format("has.{}", nameOf(role)));
        for (const std::string& test : std::vector(tests))
            tests.push_back("!" + test);
        for (const std::string_view kind : namesOf(GroupKind{}))
            addTest(fmt::format("kind == '{}'", kind), fmt::format("kind != '{}'", kind));
        for (const std::size_t group : m_groups)
            addTest(fmt::format("group == {}", group), fmt::format("group != {}", group));
        // Only the engine knows why these differ from the others.
        std::string enginesOwn = "engine.makes." + m_draft.name;
        if (const Part* part = m_draft.instances.front().scope.viewed) {
            tests.push_back(fmt::format("axes == '{}'", part->axesText));
            enginesOwn = fmt::format("engine.views.{} && {}", m_draft.sources.front(), tests.back());
        }
        if (const std::string condition = findCondition(tests, all).value_or(enginesOwn); !condition.empty())
            add("where", condition);
    }

    void addTensor() {
        const MadeTensor& first = *m_draft.instances.front().made;
        std::vector<std::string> units = withBytesOfRoles({"tensor_size", "page", "block_bytes"});
        units.insert(units.end(), {"2 * MiB", "4 * MiB", "8 * MiB", "round_up(tensor_size, 4 * KiB)"});
        if (const auto* slice = std::get_if<SliceStep>(&first.step)) {
            const Count alignment = slice->alignment.count();
            if (m_draft.verb == "align")
                add("to", alignment % MiB.count() == 0 ? fmt::format("{} * MiB", alignment / MiB.count())
                                                       : fmt::to_string(alignment));
            addBytes("offset", units, sightings([](const Instance& each) {
                         return std::get<SliceStep>(each.made->step).offset.count();
                     }),
                     fmt::format("engine.{}.offset", m_draft.name));
        }
        addBytes("size", units, sightings([](const Instance& each) { return each.made->size().count(); }),
                 fmt::format("engine.{}.size", m_draft.name));
        if (first.isTemporary)
            m_members.emplace_back(R"("temporary": true)");
    }

    [[nodiscard]] static const View& viewIn(const Instance& instance) { return instance.scope.viewed->view; }

    /// The first order in which packing gives the engine's strides; those of the blocks too, or all but those.
    [[nodiscard]] std::optional<std::vector<std::size_t>> findOrder(bool withBlocks) const {
        std::vector<std::size_t> order(viewIn(m_draft.instances.front()).axes.size());
        std::iota(order.begin(), order.end(), 0);
        const auto fits = [&](const Instance& instance) {
            const View& view = viewIn(instance);
            std::vector<Axis> packed = packAxes(view.axes, view.dtype, order);
            if (!withBlocks)
                packed[view.blockAxis()] = view.axes[view.blockAxis()];
            return packed == view.axes;
        };
        for (bool isNew = true; isNew; isNew = std::ranges::next_permutation(order).found) {
            if (std::ranges::all_of(m_draft.instances, fits))
                return order;
        }
        return std::nullopt;
    }

    void addView() {
        const Part& first = *m_draft.instances.front().scope.viewed;
        const std::vector<std::string> units = withBytesOfRoles(
            {"layer_offset", "page", "block_bytes", "group_offset", "segment_size", "tensor_size", "bytes"});
        addBytes("offset", units, sightings([](const Instance& each) { return viewIn(each).offset.count(); }),
                 "engine.offset");
        const EngineLayout& layout = m_draft.instances.front().vocabulary->layout();
        if (first.fromBufferStart && std::holds_alternative<SliceStep>(layout.tensors[first.source].step))
            m_members.emplace_back(R"("from_storage": true)");

        const std::size_t blockAxis = first.view.blockAxis();
        std::vector<std::string> shape = first.axisNames;
        std::vector<std::string> counts = {"blocks * rows", "planned_blocks * rows", "(blocks + 1) * rows"};
        if (isState(first.view.role))
            counts.insert(counts.begin(), "blocks");
        shape[blockAxis] =
            firstThatFits(counts, sightings([&](const Instance& each) { return viewIn(each).axes[blockAxis].count; }))
                .value_or("engine.blocks");

        std::optional<std::vector<std::size_t>> order = findOrder(true);
        // Beside a state, or with pages that may be padded, the stride is said even where it is the packed one.
        const Sightings strides = sightings([](const Instance& each) { return viewIn(each).blockStride().count(); });
        std::optional<std::string> stride = firstThatFits({"page"}, strides);
        const bool isPacked = order.has_value();
        order = isPacked ? order : findOrder(false);
        if (!isPacked && order && !stride) {
            stride = findSum(withBytesOfRoles({"page", "block_bytes", "bytes"}), strides)
                         .value_or("engine.stride.blocks * itemsize * rows");
        }
        if (order && stride)
            add("block_stride", *stride);
        m_members.push_back("\"shape\": " + quotedList(shape));
        std::vector<std::string> listed;
        if (!order) {
            for (const std::string& axis : first.axisNames)
                listed.push_back("engine.stride." + axis);
            m_members.push_back("\"strides\": " + quotedList(listed));
        } else if (!std::ranges::is_sorted(*order)) {
            for (const std::size_t axis : *order)
                listed.push_back(first.axisNames[axis]);
            m_members.push_back("\"order\": " + quotedList(listed));
        }
    }

    const StepDraft& m_draft;
    std::set<Role> m_roles;
    std::set<std::size_t> m_groups;
    std::vector<std::string> m_members;
};

} // namespace

std::vector<std::string> membersOf(const StepDraft& draft) {
    return StepText(draft).members();
}

} // namespace kvatlas::proposal
