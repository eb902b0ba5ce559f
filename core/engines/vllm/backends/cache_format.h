#pragma once

#include "base/dtype.h"
#include "engines/vllm/changes.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kvatlas::vllm {

struct Version;

/// A value of --kv-cache-dtype: CacheDType in config/cache.py.
struct CacheFormat {
    enum class Family {
        Plain,
        Fp8,          ///< Its scales are for a whole tensor, and lie outside the cache.
        TokenScaled,  ///< A float32 scale for each token's K and V in each head.
        Nvfp4,        ///< Four bits, and an fp8 scale for every 16 values.
        TurboQuant,   ///< K with a 16-bit norm, V with a 16-bit scale and zero.
        PackedLatent, ///< DeepSeek's rows of quantised latent, scales and RoPE.
        UltraQuant,   ///< Four bits, and a power of two for every 32 values.
        Octave,       ///< K's rotary part in four bits and the rest in three, with 16-bit scales.
        Mxfp4Latent,  ///< As UltraQuant, for a latent without RoPE.
    };
    enum class Fp8Type { E4M3, E5M2 };

    std::string_view name;
    std::optional<Change> since; ///< None if every release has it.
    Family family = Family::Plain;
    std::optional<DType> storage; ///< None for the model's own.
    Count keyBits = 8;
    Count valueBits = 8;
    std::optional<Fp8Type> fp8Type;
    bool isCompact = false; ///< Octave with three bits and one scale for all of K.

    [[nodiscard]] bool isAuto() const { return !storage; }
    [[nodiscard]] bool isQuantized() const { return family != Family::Plain; }
    [[nodiscard]] bool holdsFp8() const { return fp8Type.has_value(); }
    /// fp8 as the GPU backends take it, in a tensor of bytes. Gaudi's fp8_inc is not.
    [[nodiscard]] bool isPerTensorFp8() const { return family == Family::Fp8 && storage == DType::UInt8; }
    [[nodiscard]] bool isE4M3() const { return isPerTensorFp8() && fp8Type == Fp8Type::E4M3; }
    [[nodiscard]] bool isE5M2() const { return fp8Type == Fp8Type::E5M2; }
    [[nodiscard]] bool isFp8DsMla() const { return family == Family::PackedLatent && holdsFp8(); }
    [[nodiscard]] bool isNvfp4DsMla() const { return family == Family::PackedLatent && !holdsFp8(); }
    /// The first and last two layers would lose too much, so they keep the model's dtype.
    [[nodiscard]] bool sparesOuterLayers() const {
        return family == Family::TurboQuant || family == Family::UltraQuant;
    }
    /// What one head keeps for one token, if that is not just its K and V in `storage`.
    [[nodiscard]] std::optional<Bytes> entrySize(Count keySize, Count valueSize) const;
};

/// Throws InputError, listing those that the version has.
[[nodiscard]] const CacheFormat& findCacheFormat(std::string_view name, const Version& version);

/// What a value of --kv-cache-dtype stands for: KV_CACHE_DTYPE_RECIPES in config/cache.py.
struct CacheRecipe {
    std::string_view name;
    std::string_view format;
    std::string_view slidingWindowFormat; ///< Empty if it is the same.
};

/// For the name of a recipe or of a single format. Throws as findCacheFormat does.
[[nodiscard]] CacheRecipe findCacheRecipe(std::string_view name, const Version& version);

/// The formats and recipes of every release.
[[nodiscard]] std::vector<std::string> cacheDtypeNames();

/// Of a format or a recipe. None if every release has it, or none does.
[[nodiscard]] std::optional<Release> firstReleaseWithFormat(std::string_view name);

} // namespace kvatlas::vllm
