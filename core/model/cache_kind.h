#pragma once

#include "base/arithmetic.h"

#include <string>
#include <string_view>
#include <variant>
#include <vector>

// What one layer keeps between steps. Sizes are the whole model's, before tensor parallelism.
namespace kvatlas {

/// The tokens that an attention layer looks at.
enum class Reach { Full, SlidingWindow, Chunk, Encoder };

struct Attention {
    Count queryHeads = 1;
    Count kvHeads = 1;
    Count headSize = 1;
    Reach reach = Reach::Full;
    Count reachTokens = 0; ///< The window, the chunk, or the encoder's output.
};

/// MLA: one compressed vector for each token, from which every head derives its K and V.
struct LatentAttention {
    Count latentSize = 1;
    Count ropeSize = 0;
};

struct Mamba1 {
    Count width = 1;
    Count stateSize = 1;
    Count convKernel = 2;
};

struct Mamba2 {
    Count width = 1;
    Count groups = 1;
    Count heads = 1;
    Count headSize = 1;
    Count stateSize = 1;
    Count convKernel = 2;
};

struct GatedDeltaNet {
    Count keyHeads = 1;
    Count valueHeads = 1;
    Count keySize = 1;
    Count valueSize = 1;
    Count convKernel = 2;
};

struct ShortConv {
    Count width = 1;
    Count convKernel = 2;
};

struct LinearAttention {
    Count heads = 1;
    Count headSize = 1;
};

using CacheKind = std::variant<Attention, LatentAttention, Mamba1, Mamba2, GatedDeltaNet, ShortConv, LinearAttention>;

/// Makes one visitor of several lambdas.
template <typename... Cases>
struct Overloaded : Cases... {
    using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

/// Whether it keeps a fixed state for each request, rather than something for each token.
[[nodiscard]] bool keepsState(const CacheKind& kind);

/// "sliding-window attention", "gated delta net"
[[nodiscard]] std::string_view titleOf(const CacheKind& kind);

/// A size that the tensor-parallel ranks must be able to split evenly.
struct ShardedSize {
    std::string what; ///< "MLP width"
    Count size = 0;
};

/// One request's state on one rank. A shape is empty if the kind has no such state.
struct StateShapes {
    std::vector<Count> conv;          ///< Past tokens, channels.
    std::vector<Count> recurrent;     ///< Heads or channels first.
    std::vector<ShardedSize> sharded; ///< The shapes hold only if `ranks` divides each of these.
};

[[nodiscard]] StateShapes stateShapes(const CacheKind& kind, Count ranks, Count draftTokens);

} // namespace kvatlas
