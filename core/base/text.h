#pragma once

#include "base/bytes.h"

#include <optional>
#include <span>
#include <string>
#include <string_view>

// Numbers as people read and type them. Nothing here depends on the locale.
namespace kvatlas {

/// "512 B", "272 KiB", "1.67 GiB": IEC units, with two decimals unless the size is a whole number of them.
[[nodiscard]] std::string toText(Bytes size);
/// "1,073,741,824 B"
[[nodiscard]] std::string toExactText(Bytes size);
/// "0x7f3a40200000"
[[nodiscard]] std::string toText(Address address);
/// "436,832"
[[nodiscard]] std::string grouped(Count number);
/// "1 block", "6,425 blocks"
[[nodiscard]] std::string counted(Count number, std::string_view noun);
/// "25.1%". A share that is not zero never reads as zero.
[[nodiscard]] std::string percentText(Bytes part, Bytes whole);
/// "0-2, 4, 7-9"; or "3, 7, ... 47" for many that are evenly spaced.
[[nodiscard]] std::string rangesText(std::span<const int> numbers);
[[nodiscard]] std::string joined(std::span<const std::string> parts, std::string_view separator);

/// The whole text as a number, or nothing.
[[nodiscard]] std::optional<Count> parseCount(std::string_view text);
[[nodiscard]] std::optional<double> parseFinite(std::string_view text);

/// Nothing unless it is a whole number, 0 or more, that no other rounds to.
[[nodiscard]] std::optional<Count> exactCount(double number);

} // namespace kvatlas
