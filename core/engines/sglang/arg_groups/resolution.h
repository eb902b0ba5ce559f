#pragma once

#include "engines/sglang/launch.h"
#include "plan/worksheet.h"

namespace kvatlas::sglang {

/// Why each setting is as it is, for the derivations. Each starts as the flag that gives it.
struct Reasons {
    std::string backend = "the flags";
    std::string pageSize = "--page-size";
    std::string kvCacheDtype = "--kv-cache-dtype";
    std::string chunk = "--chunked-prefill-size";
    std::string noRadixCache = "--disable-radix-cache";
    std::string noOverlap = "--disable-overlap-schedule";
    std::string noWindowPool = "--disable-hybrid-swa-memory";
    std::string mambaStrategy = "--mamba-radix-cache-strategy";
};

/// What the hooks work on. Like SGLang's resolving view, `cfg` is the flags with all that has been declared so far, so
/// the order of the hooks matters.
struct Resolution {
    const Launch& launch;
    const ModelShape& model;
    Worksheet& sheet;
    Sm sm;
    ServerArgs cfg;
    Reasons why;

    [[nodiscard]] bool has(Change change) const { return launch.has(change); }
    [[nodiscard]] bool isBlackwell() const { return sm >= Sm::Sm100; }
    /// mamba_extra_buffer_of in arg_groups/model_override_base.py
    [[nodiscard]] bool hasMambaExtraBuffer() const {
        return !cfg.disableRadixCache && cfg.mambaRadixCacheStrategy &&
               cfg.mambaRadixCacheStrategy != MambaRadixStrategy::NoBuffer;
    }

    void refuseBackend(std::string message) const;
    void refuseConflict(std::string message, std::string advice) const;

    /// For each phase that has no backend of its own.
    void setBackend(std::string_view name, std::string reason);
    void setClassBackend(std::string_view name) { setBackend(name, "the model class's default on this card"); }
    void setPageSize(Count size, std::string reason);
    void setKvCacheDtype(std::string_view name, std::string reason);
    void disableRadixCache(std::string reason);
    void disableOverlap(std::string reason);
    void disableWindowPool(std::string reason);
};

} // namespace kvatlas::sglang
