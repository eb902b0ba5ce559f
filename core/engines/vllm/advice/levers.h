#pragma once

#include "engines/vllm/args/engine_args.h"
#include "engines/vllm/version.h"
#include "plan/levers.h"

namespace kvatlas::vllm {

// These serve both levers.cpp and hit_levers.cpp.
[[nodiscard]] bool hasKind(const Planned& planned, GroupKind kind);
[[nodiscard]] Lever smallerStates(const EngineArgs& args);
[[nodiscard]] Lever otherBlockSizes(Count present);
[[nodiscard]] Lever hybridManager(const EngineArgs& args, const ModelSpec& model, const Planned& from);

class VllmLevers final : public Levers {
public:
    /// Throws InputError.
    VllmLevers(Scenario scenario, Version version);

    [[nodiscard]] const ModelSpec& model() const override { return *m_model; }
    [[nodiscard]] bool isRisky(const Planned& planned) const override;

    [[nodiscard]] Move unfixBudget() const override;
    [[nodiscard]] std::optional<Move> fixBudget(Bytes budget) const override;
    [[nodiscard]] Move limitContext(Count length, Count present) const override;
    [[nodiscard]] Move limitSequences(Count requests) const override;
    [[nodiscard]] std::optional<Move> quantizeCache() const override;
    [[nodiscard]] std::optional<ParallelSplit> spread(ParallelSplit split, Count parts) const override;
    [[nodiscard]] std::vector<Setting> settingsFor(ParallelSplit split) const override;
    [[nodiscard]] Move admit(Count requests, Count length, ParallelSplit split, const Planned& present) const override;

    [[nodiscard]] std::vector<Lever> forMemory(const Planned& from) const override;
    [[nodiscard]] std::vector<Lever> forHits(const Planned& from, const SchedulerFacts& facts,
                                             MissCause cause) const override;
    [[nodiscard]] std::vector<Lever> lastResorts(const Planned& from, std::optional<Bytes> sureBudget) const override;
    [[nodiscard]] std::vector<Lever> forHeadroom(const PlanReport& present) const override;
    [[nodiscard]] std::vector<Lever> forRepair() const override;
    [[nodiscard]] std::vector<Move> omissions() const override;

private:
    [[nodiscard]] bool isFixed() const { return m_args.cache.kvCacheMemoryBytes || m_args.cache.numGpuBlocksOverride; }
    [[nodiscard]] Lever moreOfTheCard(const PlanReport& from) const;
    [[nodiscard]] Lever fewerSequences(const PlanReport& from) const;

    Scenario m_scenario;
    Version m_version;
    EngineArgs m_args;
    const ModelSpec* m_model = nullptr; ///< In the scenario's memo.
};

} // namespace kvatlas::vllm
