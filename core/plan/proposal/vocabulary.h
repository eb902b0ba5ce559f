#pragma once

#include "model/families/formula.h"
#include "plan/plan.h"
#include "plan/proposal/engine_layout.h"

#include <map>
#include <span>

namespace kvatlas::proposal {

enum class Loop { Tensor, Layer, Group, Slot };

constexpr Names<4> namesOf(Loop /*tag*/) {
    return {"tensor", "layer", "group", "slot"};
}

/// What a step is about: all the layers' parts, narrowed by each loop around it.
struct Scope {
    std::vector<const Part*> parts;
    std::optional<PlannedTensorId> planned; ///< In a loop over tensors.
    const Part* viewed = nullptr;           ///< In a view.
    std::size_t segment = 0;                ///< In a reservation.
};

struct Term {
    std::string_view name;
    std::string_view meaning;
    std::string_view example; ///< For a step or a key.
};

/// The names that formulas can use, for the manual and the editor.
[[nodiscard]] std::span<const Term> formulaTerms();

/// Gives formulas the sizes of the model and the plan. All that it is given must outlive it.
class Vocabulary {
public:
    /// `defined` is an object of further names, each a formula or a plain value.
    Vocabulary(const EngineLayout& layout, const PlanReport& plan, const nlohmann::json* config,
               const nlohmann::json* defined = nullptr);

    [[nodiscard]] const EngineLayout& layout() const { return m_layout; }
    [[nodiscard]] Scope whole() const;
    /// The turns of a loop, in the engine's order.
    [[nodiscard]] std::vector<Scope> turns(const Scope& scope, Loop loop) const;
    [[nodiscard]] std::size_t segmentCount(const Scope& scope) const;

    /// Throws InputError for an unknown name, and for one that has several values in the scope.
    [[nodiscard]] Value valueOf(std::string_view formula, const Scope& scope, int depth = 0) const;
    /// The same, and unless it is a whole number of at least zero.
    [[nodiscard]] Count countOf(std::string_view formula, const Scope& scope) const;

private:
    using Number = std::optional<Count>;

    [[nodiscard]] Value lookUp(std::string_view name, const Scope& scope, int depth) const;
    [[nodiscard]] Number ofPlan(std::string_view name) const;
    [[nodiscard]] Number ofTensor(std::string_view name, const Scope& scope) const;
    [[nodiscard]] Number ofSegment(std::string_view name, const Scope& scope) const;
    [[nodiscard]] Number ofLayer(std::string_view name, const Part& part) const;
    [[nodiscard]] Number ofEngine(std::string_view name, const Scope& scope) const;
    [[nodiscard]] std::vector<const Part*> partsWithRole(const Scope& scope, Role role) const;
    [[nodiscard]] const ReserveStep* reservation() const;

    const EngineLayout& m_layout;
    const PlanReport& m_plan;
    const nlohmann::json* m_config;
    const nlohmann::json* m_defined;
    std::map<GroupId, Count> m_slots;
    mutable std::size_t m_work = 0;
};

} // namespace kvatlas::proposal
