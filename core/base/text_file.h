#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

// From a file's bytes to its text. Everything here throws InputError, naming the file.
namespace kvatlas {

/// Whether it begins with that byte-order mark, as what PowerShell saves does. Anything else is taken as UTF-8.
[[nodiscard]] bool declaresUtf16(std::string_view bytes);

/// Gives a file's bytes as UTF-8 without a byte-order mark, a piece at a time. A piece may end within a letter.
class TextDecoder {
public:
    explicit TextDecoder(std::string origin) : m_origin(std::move(origin)) {}

    [[nodiscard]] std::string decode(std::string piece);

private:
    std::string m_origin;
    bool m_hasBegun = false;
    std::shared_ptr<void> m_converter; ///< iconv's, for UTF-16.
    std::string m_unread;
};

/// The same for a whole file.
[[nodiscard]] std::string decodedText(std::string bytes, const std::string& origin);

/// The decoded text of a file of up to maxInputSize.
[[nodiscard]] std::string readTextFile(const std::filesystem::path& path);

/// Refuses what a download leaves in a file's place: a web page or a Git LFS pointer.
void refuseStandIns(std::string_view text, const std::string& origin);

} // namespace kvatlas
