#include "analysis/unknowns.h"

namespace kvatlas {

std::optional<std::string> unknownFact(const MemoryMap& map, std::string_view rule) {
    const Knowledge& known = map.pool().known;
    const EngineLimits& limits = map.pool().limits;
    const auto unless = [](bool holds, const char* reason) {
        return holds ? std::nullopt : std::optional<std::string>(reason);
    };
    if (rule == "does-not-start")
        return unless(known.start, "the source does not tell whether the engine starts");
    if (!known.tensors)
        return "the source does not tell which tensors were allocated";
    if (!known.strides)
        return "the source has no shapes or strides";
    if (rule == "duplicate-allocation")
        return unless(known.sharing, "no plan says what was meant to be shared");
    if (rule == "page-padding" || rule == "padding-layers")
        return unless(known.plan, "no plan gives the pages and groups");
    if (rule == "head-padding" && map.provenance() == Provenance::Captured)
        return unless(known.model, "only the model tells which elements are padding");
    if (rule == "replicated-across-ranks")
        return unless(known.model, "only the model tells what other ranks hold");
    if (rule == "transfer-misaligned" || rule == "too-many-regions" || rule == "scratch-over-limit") {
        const bool isStated = (rule == "transfer-misaligned" && limits.transferAlignment) ||
                              (rule == "too-many-regions" && limits.maxRegions);
        return unless(known.model || isStated, "the engine's limits are unknown");
    }
    return std::nullopt;
}

} // namespace kvatlas
