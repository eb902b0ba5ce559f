#pragma once

#include "base/arithmetic.h"

#include <optional>
#include <string>
#include <vector>

namespace kvatlas {

/// SplitMix64. The standard library's distributions differ between platforms, and a seed must mean one workload.
class SeededDraws {
public:
    /// Each `stream` of a seed has draws of its own.
    SeededDraws(Count seed, Count stream) : m_state(seed) { m_state = next() ^ stream; }

    /// From 0 to `count` - 1.
    Count below(Count count) { return next() % count; }

private:
    Count next();

    Count m_state;
};

/// A number, a range, or several with weights: "500", "100-400", "100-400:9,8K:1".
class LengthMix {
public:
    /// Nothing unless the whole text is one, with every number from `least` to `most`.
    [[nodiscard]] static std::optional<LengthMix> parse(std::string_view text, Count least, Count most);

    /// A wide range gives multiples of `step` alone.
    [[nodiscard]] Count draw(SeededDraws& draws, Count step = 1) const;
    [[nodiscard]] Count most() const;
    /// Cut down to so many thousandths, in round numbers, and no lower than 1.
    [[nodiscard]] LengthMix scaled(Count thousandths) const;

    /// As `parse` reads it.
    [[nodiscard]] std::string text() const;
    /// "100 to 400 (90%) or 8,192 (10%)"
    [[nodiscard]] std::string inWords() const;

private:
    struct Range {
        Count least = 0;
        Count most = 0;
        Count weight = 1;
    };

    [[nodiscard]] Count totalWeight() const;

    std::vector<Range> m_ranges;
};

/// As for --max-model-len, k is a thousand and K is 1024.
[[nodiscard]] std::optional<Count> parseLength(std::string_view text);

} // namespace kvatlas
