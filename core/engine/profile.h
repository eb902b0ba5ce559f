#pragma once

#include "engine/rules.h"
#include "engine/stage.h"

namespace kvatlas {

class StepWriter;

/// One engine version, as its policies. A relative copies another's profile and replaces what differs.
struct EngineProfile {
    std::string name;
    std::string_view bareName; ///< Set on the release of its line that `pip install` takes.
    std::string description;
    std::vector<Platform> platforms;
    std::string_view usualAccelerator;
    /// The variables that configure its caching allocator, the strongest first. Empty if that is not PyTorch's.
    std::vector<std::string> allocatorVariables;
    bool expandsSegments = false; ///< It turns expandable segments on unless the variable decides.

    Release vllm{0, 10, 2};     ///< The vLLM whose flags and model classes it has.
    Release kernels{0, 10, 2};  ///< The vLLM whose attention backends and connectors it has.
    RuleSet rules;              ///< Its changes to the planning of 0.10.2.
    std::string doubt;          ///< Set if no run of this release has been compared.
    bool hasKnownParser = true; ///< If not, it may take flags that `vllm` rejects.

    // Settings
    std::optional<DType> onlyDtype;
    std::optional<Count> usualBatch; ///< In place of the card's.
    /// A plugin's own refusals, and the settings that it overrules.
    void (*checkSettings)(Deployment&, Worksheet&) = nullptr;
    DType (*fp8Storage)(std::string_view flagValue) = nullptr;
    std::string (*reasonForV0)(const Deployment&) = nullptr;
    Backend (*backend)(const Deployment&, Worksheet&) = nullptr;

    /// With Rule::WholeModelGroups, in place of `backend`.
    Backend (*layerBackend)(const Deployment&, const CacheLayer&, const CacheFormat&, Worksheet&) = nullptr;

    // Pages
    CacheSpec (*spec)(const Deployment&, std::size_t layerIndex) = nullptr;
    Count hybridBlockStep = 16;
    /// With Rule::WholeModelGroups it also raises the block for a hybrid's state.
    void (*blockSize)(Deployment&) = nullptr;
    bool plansWindows = true; ///< If not, sliding and chunked layers keep every token.

    // Groups and blocks
    bool hasHybridManager = true;
    bool connectorEndsHybridManager = true;
    Bytes (*plannerBudget)(const Deployment&, Bytes budget) = nullptr;
    Grouping (*grouping)(const std::vector<LayerCache>&) = nullptr;
    /// With Rule::WholeModelGroups.
    void (*planStages)(Deployment&, std::vector<Stage>&, Worksheet&) = planStagesTogether;

    /// Deals a stage's grouped layers to tensors, where the i-th of every group do not simply share one.
    void (*arrange)(const Deployment&, Stage&) = nullptr;

    // Memory
    /// Sets the engine's limits, and refuses what fails once the plan is made.
    void (*checkPlan)(const Deployment&, const std::vector<Stage>&, Worksheet&) = nullptr;
    /// Corrects the pool and its explanation, where the worker departs from the plan.
    void (*amendReport)(const Deployment&, const Stage&, Worksheet&) = nullptr;
    void (*allocate)(const Deployment&, const Stage&, StepWriter&) = nullptr;

    [[nodiscard]] bool isForGpus() const { return platforms.front() <= Platform::Rocm; }
    [[nodiscard]] bool has(Rule rule) const { return rules.test(static_cast<std::size_t>(rule)); }
};

/// vLLM 0.10.2.
[[nodiscard]] EngineProfile vllmProfile();
/// Any release, by the rules in force at it, and `rules` if they are given.
[[nodiscard]] EngineProfile vllmProfile(Release release, std::optional<RuleSet> rules = std::nullopt);
[[nodiscard]] std::vector<EngineProfile> ascendProfiles();
[[nodiscard]] std::vector<EngineProfile> tpuProfiles();

/// By exact or bare name. Throws InputError.
[[nodiscard]] EngineProfile findEngine(std::string_view name);

/// Plans by `engine`, whichever the scenario names.
[[nodiscard]] CachePlan planCache(const Scenario& scenario, const EngineProfile& engine);

} // namespace kvatlas
