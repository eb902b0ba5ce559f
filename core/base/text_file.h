#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// From a file's bytes to its text. Everything here throws InputError, naming the file.
namespace kvatlas {

/// Whether it begins with that byte-order mark, as what PowerShell saves does. Anything else is taken as UTF-8.
[[nodiscard]] bool declaresUtf16(std::string_view bytes);

/// In UTF-8 and without a byte-order mark.
[[nodiscard]] std::string decodedText(std::string bytes, const std::string& origin);

/// The decoded text of a file of up to maxInputSize.
[[nodiscard]] std::string readTextFile(const std::filesystem::path& path);

/// Refuses what a download leaves in a file's place: a web page or a Git LFS pointer.
void refuseStandIns(std::string_view text, const std::string& origin);

} // namespace kvatlas
