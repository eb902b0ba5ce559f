#include "engines/sglang/arg_groups/resolution.h"

namespace kvatlas::sglang {
namespace {

/// The first reason stands.
void switchOn(bool& flag, std::string& why, std::string reason) {
    if (!flag)
        why = std::move(reason);
    flag = true;
}

} // namespace

void Resolution::refuseBackend(std::string message) const {
    sheet.refuse("backend_unsupported", std::move(message), "Use another --attention-backend.");
}

void Resolution::refuseConflict(std::string message, std::string advice) const {
    sheet.refuse("flags_conflict", std::move(message), std::move(advice));
}

void Resolution::setBackend(std::string_view name, std::string reason) {
    if (cfg.attention.prefill.empty() || cfg.attention.decode.empty())
        why.backend = std::move(reason);
    cfg.attention.both = name;
}

void Resolution::setPageSize(Count size, std::string reason) {
    if (cfg.pageSize != size)
        why.pageSize = std::move(reason);
    cfg.pageSize = size;
}

void Resolution::setKvCacheDtype(std::string_view name, std::string reason) {
    cfg.kvCacheDtype = name;
    why.kvCacheDtype = std::move(reason);
}

void Resolution::disableRadixCache(std::string reason) {
    switchOn(cfg.disableRadixCache, why.noRadixCache, std::move(reason));
}

void Resolution::disableOverlap(std::string reason) {
    switchOn(cfg.disableOverlapSchedule, why.noOverlap, std::move(reason));
}

void Resolution::disableWindowPool(std::string reason) {
    switchOn(cfg.disableHybridSwaMemory, why.noWindowPool, std::move(reason));
}

} // namespace kvatlas::sglang
