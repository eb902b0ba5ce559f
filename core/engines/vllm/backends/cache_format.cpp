#include "engines/vllm/backends/cache_format.h"

#include "base/text.h"
#include "engines/vllm/version.h"

#include <algorithm>
#include <fmt/core.h>
#include <vector>

namespace kvatlas::vllm {
namespace {

using Family = CacheFormat::Family;
using Fp8Type = CacheFormat::Fp8Type;

constexpr auto cacheFormats = std::to_array<CacheFormat>({
    {"auto"},
    {"bfloat16", Change::Bfloat16Cache, Family::Plain, DType::BFloat16},
    {"float16", Change::Float16Cache, Family::Plain, DType::Float16},
    {"fp8", {}, Family::Fp8, DType::UInt8, 8, 8, Fp8Type::E4M3},
    {"fp8_e4m3", {}, Family::Fp8, DType::UInt8, 8, 8, Fp8Type::E4M3},
    {"fp8_e5m2", {}, Family::Fp8, DType::UInt8, 8, 8, Fp8Type::E5M2},
    {"fp8_inc", {}, Family::Fp8, DType::Float8E4M3, 8, 8, Fp8Type::E4M3},
    {"fp8_ds_mla", Change::Fp8DsMlaCache, Family::PackedLatent, DType::UInt8, 8, 8, Fp8Type::E4M3},
    {"nvfp4_ds_mla", Change::Nvfp4DsMlaCache, Family::PackedLatent, DType::UInt8, 4},
    {"int8_per_token_head", Change::PerTokenHeadCache, Family::TokenScaled, DType::Int8},
    {"fp8_per_token_head", Change::PerTokenHeadCache, Family::TokenScaled, DType::UInt8, 8, 8, Fp8Type::E4M3},
    {"int4_per_token_head", Change::Int4Cache, Family::TokenScaled, DType::UInt8, 4, 4},
    {"nvfp4", Change::Nvfp4Cache, Family::Nvfp4, DType::UInt8, 4, 4},
    {"nvfp4_4over6", Change::Nvfp4FourOverSixCache, Family::Nvfp4, DType::UInt8, 4, 4},
    {"turboquant_k8v4", Change::TurboQuant, Family::TurboQuant, DType::UInt8, 8, 4},
    {"turboquant_4bit_nc", Change::TurboQuant, Family::TurboQuant, DType::UInt8, 4, 4},
    {"turboquant_k3v4_nc", Change::TurboQuant, Family::TurboQuant, DType::UInt8, 3, 4},
    {"turboquant_3bit_nc", Change::TurboQuant, Family::TurboQuant, DType::UInt8, 3, 3},
    {"ultraquant_4bit", Change::UltraQuant, Family::UltraQuant, DType::UInt8, 4, 4},
    {"octave_k3v4", Change::Octave, Family::Octave, DType::UInt8, 3, 4},
    {"octave_k3v3", Change::Octave, Family::Octave, DType::UInt8, 3, 3},
    {"octave_k3v3_compact", Change::Octave, Family::Octave, DType::UInt8, 3, 3, {}, true},
    {"mxfp4_mla", Change::Mxfp4MlaCache, Family::Mxfp4Latent, DType::UInt8, 4, 4},
});

constexpr auto cacheRecipes = std::to_array<CacheRecipe>({
    {"nvfp4_swa_fp8", "nvfp4", "fp8"},
    {"nvfp4_4over6_swa_fp8", "nvfp4_4over6", "fp8"},
});

} // namespace

std::optional<Bytes> CacheFormat::entrySize(Count keySize, Count valueSize) const {
    const Count data = ceilDiv(keySize * keyBits, 8) + ceilDiv(valueSize * valueBits, 8);
    switch (family) {
    case Family::TokenScaled:
        return Bytes(data) + sizeOf(DType::Float32) * 2;
    case Family::Nvfp4:
        return Bytes(data + keySize / 16 + valueSize / 16);
    case Family::TurboQuant:
        return Bytes(roundUp(data + (keyBits == 8 ? 0 : 2) + 4, 2));
    case Family::UltraQuant:
    case Family::Mxfp4Latent:
        return Bytes(data + keySize / 32 + valueSize / 32);
    case Family::Octave: // One scale for V. Unless it is compact, K has one for every 64 values, and 64 wider values.
        return Bytes(isCompact ? roundUp(data + 4, 4) : roundUp(data + 8 + 2 * (keySize / 64 + 1), 8));
    default:
        return std::nullopt;
    }
}

std::vector<std::string> cacheDtypeNames() {
    std::vector<std::string> names;
    for (const CacheFormat& format : cacheFormats)
        names.emplace_back(format.name);
    for (const CacheRecipe& recipe : cacheRecipes)
        names.emplace_back(recipe.name);
    return names;
}

std::optional<Release> firstReleaseWithFormat(std::string_view name) {
    if (std::ranges::count(cacheRecipes, name, &CacheRecipe::name) > 0)
        return firstReleaseWith(Change::CacheRecipes);
    const auto* found = std::ranges::find(cacheFormats, name, &CacheFormat::name);
    if (found == cacheFormats.end() || !found->since)
        return std::nullopt;
    return firstReleaseWith(*found->since);
}

const CacheFormat& findCacheFormat(std::string_view name, const Version& version) {
    const auto isKnown = [&](const CacheFormat& format) { return !format.since || version.has(*format.since); };
    const auto* found = std::ranges::find(cacheFormats, name, &CacheFormat::name);
    if (found != cacheFormats.end() && isKnown(*found))
        return *found;
    if (found != cacheFormats.end()) {
        throw InputError(fmt::format("--kv-cache-dtype: {} came with vLLM {}, and this is {}", name,
                                     toText(firstReleaseWith(found->since.value())), toText(version.release)));
    }
    std::vector<std::string> names;
    for (const CacheFormat& format : cacheFormats) {
        if (isKnown(format))
            names.emplace_back(format.name);
    }
    throw InputError(fmt::format("--kv-cache-dtype: expected one of {}, not \"{:.80}\"", joined(names, ", "), name));
}

CacheRecipe findCacheRecipe(std::string_view name, const Version& version) {
    const auto* recipe = std::ranges::find(cacheRecipes, name, &CacheRecipe::name);
    if (recipe != cacheRecipes.end() && version.has(Change::CacheRecipes))
        return *recipe;
    const std::string_view format = findCacheFormat(name, version).name;
    return {.name = format, .format = format};
}

} // namespace kvatlas::vllm
