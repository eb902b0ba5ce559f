#pragma once

#include "base/bytes.h"

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace kvatlas {

/// The most that an input file may hold, unless it is a log or a snapshot. Real configs reach 3 MB.
inline constexpr Bytes maxInputSize = MiB * 32;
/// A pipe tells its size only once it has been read, and one that never ends must not fill the memory.
inline constexpr Bytes maxPipedSize = MiB * 256;

/// Tells from a file's first 64 KiB how large it may be. It may throw, and then no more is read.
using LimitOfFile = std::function<Bytes(std::string_view head)>;

/// "-" is standard input. Throws InputError, naming the file.
[[nodiscard]] std::string readFile(const std::filesystem::path& path, const LimitOfFile& limitOf);
/// The same, up to maxInputSize.
[[nodiscard]] std::string readFile(const std::filesystem::path& path);

/// For an input that is read without readFile.
void noteInput(const std::filesystem::path& path);

/// Throws InputError if this process has read that file, by whichever name or link.
void refuseToReplaceInput(const std::filesystem::path& path);

/// Throws OutputError if the file is read-only. Replacing it would need only the right to its folder.
void requireWritable(const std::filesystem::path& path);

/// Replaces the file whole or not at all. Throws OutputError, naming the file.
void writeFile(const std::filesystem::path& path, std::string_view content);

/// Throws OutputError, as for a closed pipe or a full disk.
void writeStandardOutput(std::string_view content);

} // namespace kvatlas
