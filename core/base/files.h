#pragma once

#include "base/bytes.h"

#include <filesystem>
#include <string>
#include <string_view>

namespace kvatlas {

/// The most that any input file may hold. Real configs reach 3 MB.
inline constexpr Bytes maxInputSize = MiB * 32;

/// "-" is standard input. Throws InputError, naming the file.
[[nodiscard]] std::string readFile(const std::filesystem::path& path);

/// Replaces the file whole or not at all. Throws OutputError, naming the file.
void writeFile(const std::filesystem::path& path, std::string_view content);

/// Throws OutputError, as for a closed pipe or a full disk.
void writeStandardOutput(std::string_view content);

} // namespace kvatlas
