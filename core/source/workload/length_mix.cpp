#include "source/workload/length_mix.h"

#include "base/scan.h"
#include "base/text.h"

#include <fmt/core.h>
#include <utility>

namespace kvatlas {

Count SeededDraws::next() {
    Count mixed = m_state += 0x9E3779B97F4A7C15;
    mixed = (mixed ^ (mixed >> 30U)) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94D049BB133111EB;
    return mixed ^ (mixed >> 31U);
}

std::optional<Count> parseLength(std::string_view text) {
    text = scan::trimmed(text);
    const Count unit = text.ends_with('k') ? 1000 : text.ends_with('K') ? 1024 : 1;
    const std::optional<Count> number = parseCount(text.substr(0, text.size() - (unit > 1 ? 1 : 0)));
    return number && *number <= UINT64_MAX / unit ? std::optional(*number * unit) : std::nullopt;
}

std::optional<LengthMix> LengthMix::parse(std::string_view text, Count least, Count most) {
    constexpr Count heaviest = 1'000'000;
    LengthMix mix;
    for (const std::string_view part : scan::split(text, ',')) {
        const std::string_view range = part.substr(0, part.find(':'));
        const std::optional<Count> low = parseLength(range.substr(0, range.find('-')));
        const std::optional<Count> high = scan::holds(range, "-") ? parseLength(scan::after(range, "-")) : low;
        const std::optional<Count> weight = scan::holds(part, ":") ? parseLength(scan::after(part, ":")) : 1;
        if (!low || !high || low < least || low > high || high > most || weight < 1U || weight > heaviest)
            return std::nullopt;
        mix.m_ranges.push_back({*low, *high, *weight});
    }
    // Several parts must have their weights, or "1,500" would be a mix of 1 and 500.
    const bool lacksWeights =
        mix.m_ranges.size() > 1 && std::cmp_less(std::ranges::count(text, ':'), mix.m_ranges.size());
    return mix.m_ranges.empty() || lacksWeights ? std::nullopt : std::optional(std::move(mix));
}

Count LengthMix::totalWeight() const {
    Count total = 0;
    for (const Range& range : m_ranges)
        total += range.weight;
    return total;
}

Count LengthMix::draw(SeededDraws& draws, Count step) const {
    auto range = m_ranges.begin();
    for (Count ticket = draws.below(totalWeight()); ticket >= range->weight; ++range)
        ticket -= range->weight;
    step = range->most - range->least >= 4 * step ? step : 1;
    const Count first = ceilDiv(range->least, step);
    return (first + draws.below(range->most / step - first + 1)) * step;
}

Count LengthMix::most() const {
    return std::ranges::max(m_ranges, {}, &Range::most).most;
}

LengthMix LengthMix::scaled(Count thousandths) const {
    const auto cut = [&](Count number) {
        number = std::max<Count>(scale(number, thousandths, 1000), 1);
        return number - number % (number >= 500 ? 50 : number >= 50 ? 10 : 1);
    };
    LengthMix mix = *this;
    for (Range& range : mix.m_ranges)
        range = {cut(range.least), cut(range.most), range.weight};
    return mix;
}

std::string LengthMix::text() const {
    std::vector<std::string> parts;
    for (const Range& range : m_ranges) {
        parts.push_back(fmt::format("{}{}{}", range.least,
                                    range.most > range.least ? fmt::format("-{}", range.most) : "",
                                    m_ranges.size() > 1 ? fmt::format(":{}", range.weight) : ""));
    }
    return joined(parts, ",");
}

std::string LengthMix::inWords() const {
    std::vector<std::string> parts;
    for (const Range& range : m_ranges) {
        const double percent = 100.0 * static_cast<double>(range.weight) / static_cast<double>(totalWeight());
        parts.push_back(grouped(range.least) + (range.most > range.least ? " to " + grouped(range.most) : "") +
                        (m_ranges.size() > 1 ? fmt::format(" ({:.3g}%)", percent) : ""));
    }
    return joined(parts, " or ");
}

} // namespace kvatlas
