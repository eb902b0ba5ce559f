#include "engine/feature_flags.h"

#include "engine/flag_values.h"
#include "model/model_spec.h"

namespace kvatlas {

FeatureFlags readFeatureFlags(FlagValues& flags) {
    const auto isOn = [&](std::string_view name) { return flags.isOn(name).value_or(false); };
    const bool isSplit = flags.number("--ubatch-size", 0, 1e6).value_or(0) > 1;
    return {.balancesExperts = isOn("--enable-eplb"),
            .hasElasticExperts = isOn("--enable-elastic-ep"),
            .hasMicrobatches = isOn("--enable-dbo") || isSplit,
            .overlapsAllReduce = flags.text("--dbo-schedule") == "all-reduce-overlap",
            .nodes = flags.count("--nnodes", maxTokens).value_or(1),
            .localEngines = static_cast<Count>(flags.number("--data-parallel-size-local", 0, 1e6).value_or(0)),
            .allToAllBackend = flags.text("--all2all-backend").value_or(""),
            .returnsRoutedExperts = isOn("--enable-return-routed-experts"),
            .hasFastSharedPrefill = isOn("--kv-sharing-fast-prefill"),
            .roundsStateAtRandom = isOn("--enable-mamba-cache-stochastic-rounding"),
            .convertsNothing = flags.text("--convert") == "none"};
}

} // namespace kvatlas
