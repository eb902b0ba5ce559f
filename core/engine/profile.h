#pragma once

#include "engine/stage.h"

namespace kvatlas {

class StepWriter;

/// One engine version, as its policies. A relative copies another's profile and replaces what differs.
struct EngineProfile {
    std::string_view name;
    std::string_view bareName; ///< Set on the newest verified release of its line.
    std::string_view description;
    Release vllm{0, 10, 2}; ///< The release of vLLM that it is, or that it plugs into.
    std::vector<Platform> platforms;
    std::string_view usualAccelerator;
    /// The variables that configure its caching allocator, the strongest first. Empty if that is not PyTorch's.
    std::vector<std::string> allocatorVariables;

    // Settings
    std::optional<DType> onlyDtype;
    DType (*fp8Storage)(std::string_view flagValue) = nullptr;
    std::string (*reasonForV0)(const Deployment&) = nullptr;
    Backend (*backend)(const Deployment&, Worksheet&) = nullptr;

    // Pages
    Count hybridBlockStep = 16;
    void (*blockSize)(Deployment&) = nullptr;
    bool plansWindows = true; ///< If not, sliding and chunked layers keep every token.

    // Groups and blocks
    bool hasHybridManager = true;
    bool connectorEndsHybridManager = true;
    Bytes (*plannerBudget)(const Deployment&, Bytes budget) = nullptr;
    Grouping (*grouping)(const std::vector<LayerCache>&) = nullptr;

    // Memory
    /// Sets the engine's limits, and refuses what fails once the plan is made.
    void (*checkPlan)(const Deployment&, const std::vector<Stage>&, Worksheet&) = nullptr;
    void (*allocate)(const Deployment&, const Stage&, StepWriter&) = nullptr;
};

[[nodiscard]] EngineProfile vllmProfile();
[[nodiscard]] std::vector<EngineProfile> ascendProfiles();
[[nodiscard]] std::vector<EngineProfile> tpuProfiles();

/// By exact or bare name. Throws InputError.
[[nodiscard]] const EngineProfile& findEngine(std::string_view name);

} // namespace kvatlas
