#include "base/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <fmt/format.h>
#include <vector>

namespace kvatlas {
namespace {

template <typename Number>
std::optional<Number> parseWhole(std::string_view text) {
    Number value{};
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end())
        return std::nullopt;
    return value;
}

bool isLongProgression(std::span<const int> numbers) {
    if (numbers.size() < 5)
        return false;
    const int step = numbers[1] - numbers[0];
    const auto breaksStep = [step](int left, int right) { return right - left != step; };
    return step > 1 && std::ranges::adjacent_find(numbers, breaksStep) == numbers.end();
}

} // namespace

std::string toText(Bytes size) {
    constexpr std::array units = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    std::size_t power = 0;
    Count unit = 1;
    for (; size.count() / unit >= 1024; unit *= 1024)
        ++power;
    if (size.count() % unit == 0)
        return fmt::format("{} {}", size.count() / unit, units.at(power));
    return fmt::format("{:.2f} {}", size.toDouble() / static_cast<double>(unit), units.at(power));
}

std::string toExactText(Bytes size) {
    return grouped(size.count()) + " B";
}

std::string toText(Address address) {
    return fmt::format("{:#x}", address.value());
}

std::string grouped(Count number) {
    return fmt::format("{}", fmt::group_digits(number));
}

std::string counted(Count number, std::string_view noun) {
    return fmt::format("{} {}{}", grouped(number), noun, number == 1 ? "" : "s");
}

std::string percentText(Bytes part, Bytes whole) {
    if (part.isZero() || whole.isZero())
        return "0%";
    const double percent = 100 * part.toDouble() / whole.toDouble();
    return percent < 0.05 ? "<0.1%" : fmt::format("{:.1f}%", percent);
}

std::string rangesText(std::span<const int> numbers) {
    if (isLongProgression(numbers))
        return fmt::format("{}, {}, ... {}", numbers[0], numbers[1], numbers.back());
    std::vector<std::string> runs;
    for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
        while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1)
            ++last;
        runs.push_back(first == last ? std::to_string(numbers[first])
                                     : fmt::format("{}-{}", numbers[first], numbers[last]));
    }
    return joined(runs, ", ");
}

std::string joined(std::span<const std::string> parts, std::string_view separator) {
    return fmt::format("{}", fmt::join(parts, separator));
}

std::optional<Count> parseCount(std::string_view text) {
    return parseWhole<Count>(text);
}

std::optional<double> parseFinite(std::string_view text) {
    const std::optional<double> value = parseWhole<double>(text);
    return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<Count> exactCount(double number) {
    const bool isExact = number >= 0 && number < 0x1p53 && number == std::floor(number);
    return isExact ? std::optional(static_cast<Count>(number)) : std::nullopt;
}

} // namespace kvatlas
