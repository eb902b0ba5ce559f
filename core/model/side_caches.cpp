#include "model/side_caches.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

class SideCacheReader {
    using enum SideCache::Part;

public:
    SideCacheReader(const CacheKind& attention, ModelFacts& facts, const ReadDimension& dimension)
        : m_attention(attention), m_facts(facts), m_dimension(dimension) {}

    SideCaches read() {
        if (m_facts.holds("$convolution_window"))
            return {.before = {convolutionWindow()}, .replacesAttention = true};
        if (m_facts.holds("$shares_compressed"))
            return {.before = sharedCompressed(), .replacesAttention = true};
        if (m_facts.holds("$compress_ratio"))
            return {.before = compressed(), .replacesAttention = true};
        if (!m_facts.holds("$indexer_size"))
            return {};
        return m_facts.holds("$indexer_follows") ? SideCaches{.after = indexer()} : SideCaches{.before = indexer()};
    }

private:
    std::optional<DType> dtypeOf(std::string_view rule) {
        const std::string name = m_facts.text(rule);
        const std::optional<DType> dtype = fromName<DType>(name);
        if (!name.empty() && !dtype)
            m_facts.reject(rule, fmt::format("{:.40} is not a dtype", name));
        return dtype;
    }

    /// A key can stand for a pool of tokens. Those of a pool that is not yet full wait in a ring.
    std::vector<SideCache> indexer() {
        const Count size = keySize();
        const Count pool =
            m_facts.holds("$indexer_pool") ? m_dimension("Tokens in an indexer key", "$indexer_pool") : 1;
        const SideCache keys{.part = Indexer, .size = size, .tokensPerEntry = pool, .dtype = dtypeOf("$indexer_dtype")};
        if (!m_facts.holds("$ring_size"))
            return {keys};
        const SideCache ring{.part = IndexerCompressor,
                             .size = m_facts.count("$ring_size"),
                             .heads = m_facts.count("$ring_heads ?? 1"),
                             .dtype = dtypeOf("$ring_dtype").value_or(DType::BFloat16),
                             .ringTokens = pool};
        return m_facts.holds("$ring_first") ? std::vector{ring, keys} : std::vector{keys, ring};
    }

    Count keySize() { return m_dimension("Indexer key size", "$indexer_size"); }

    const Attention& heads() {
        if (!std::holds_alternative<Attention>(m_attention))
            m_facts.reject("$latent_size", "this kind of attention cannot be latent");
        return std::get<Attention>(m_attention);
    }

    SideCache latents(SideCache::Part part) {
        const auto* latent = std::get_if<LatentAttention>(&m_attention);
        if (!latent)
            m_facts.reject("$compress_ratio", "compressed attention must be latent");
        return {.part = part, .size = latent->latentSize + latent->ropeSize, .ropeSize = latent->ropeSize};
    }

    SideCache window(Count blockSize) {
        SideCache cache = latents(Window);
        cache.window = m_dimension("Sliding window", "sliding_window");
        cache.blockSize = blockSize;
        return cache;
    }

    SideCache runs(Count ratio) {
        SideCache cache = latents(Compressed);
        cache.tokensPerEntry = ratio;
        return cache;
    }

    /// DeepSeek-V4: every layer has a window, and most also keep one latent for each run of older tokens.
    std::vector<SideCache> compressed() {
        const Count ratio = m_dimension("Compression ratio", "$compress_ratio");
        if (ratio != 1 && ratio != 4 && ratio != 128)
            m_facts.reject("$compress_ratio", "expected a compression ratio of 4 or 128, or none");
        // Runs of 4 overlap their neighbours. A waiting token has its values and a score for each.
        const Count overlap = ratio == 4 ? 2 : 1;
        const auto waiting = [&](SideCache::Part part, Count size) {
            return SideCache{
                .part = part, .size = 2 * overlap * size, .window = overlap * ratio, .blockSize = ratio == 4 ? 4U : 8U};
        };
        std::vector<SideCache> caches;
        if (m_facts.holds("$indexer_size")) {
            caches.push_back({.part = Indexer, .size = keySize(), .tokensPerEntry = ratio});
            caches.push_back(waiting(IndexerCompressor, keySize()));
        }
        caches.push_back(window(64));
        if (ratio > 1) {
            caches.push_back(runs(ratio));
            caches.push_back(waiting(Compressor, runs(ratio).size));
        }
        return caches;
    }

    /// DeepSeek-V4.1: every layer has a window, and a few keep the older tokens for those that follow them.
    std::vector<SideCache> sharedCompressed() {
        if (!m_facts.holds("$compress_ratio"))
            return {window(32)};
        const Count ratio = m_dimension("Compression ratio", "$compress_ratio");
        if (ratio > 2)
            m_facts.reject("$compress_ratio", "expected a compression ratio of 0, 1 or 2");
        std::vector<SideCache> caches = {runs(ratio)};
        if (m_facts.holds("$indexer_size"))
            caches.push_back({.part = Indexer, .size = keySize(), .tokensPerEntry = ratio});
        caches.push_back(window(32));
        if (ratio > 1)
            caches.push_back({.part = Compressor, .size = 2 * runs(ratio).size, .ringTokens = ratio});
        return caches;
    }

    /// Inkling convolves K, V and two streams of the model's width, and keeps their last inputs as tokens.
    SideCache convolutionWindow() {
        const Count kernel = m_dimension("Convolution kernel", "$convolution_window");
        return {.part = Convolution,
                .size = 2 * heads().headSize,
                .window = kernel,
                .blockSize = kernel,
                .heads = heads().kvHeads,
                .dtype = DType::BFloat16,
                .streamWidth = 2 * m_facts.count("$width")};
    }

    const CacheKind& m_attention;
    ModelFacts& m_facts;
    const ReadDimension& m_dimension;
};

} // namespace

SideCaches readSideCaches(const CacheKind& attention, ModelFacts& facts, const ReadDimension& dimension) {
    return SideCacheReader(attention, facts, dimension).read();
}

} // namespace kvatlas
