#include "base/text_file.h"

#include "base/files.h"
#include "base/scan.h"

#include <cerrno>
#include <cstdint>
#include <fmt/core.h>
#include <iconv.h>

namespace kvatlas {

bool declaresUtf16(std::string_view bytes) {
    return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
}

std::string TextDecoder::decode(std::string piece) {
    const auto unreadable = [&] {
        return InputError(fmt::format("{} is binary, or UTF-16 that cannot be read; save it as UTF-8", m_origin));
    };
    const bool isFirst = !std::exchange(m_hasBegun, true);
    if (isFirst && declaresUtf16(piece)) {
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        if (reinterpret_cast<std::intptr_t>(converter) == -1)
            throw unreadable();
        m_converter.reset(converter, iconv_close);
    }
    if (!m_converter)
        return std::move(piece.erase(0, isFirst && piece.starts_with("\xEF\xBB\xBF") ? 3 : 0));
    piece.insert(0, m_unread);
    std::string text(piece.size() / 2 * 3, '\0');
    char* from = piece.data();
    char* to = text.data();
    std::size_t unread = piece.size();
    std::size_t room = text.size();
    if (iconv(m_converter.get(), &from, &unread, &to, &room) == static_cast<std::size_t>(-1) && errno == EILSEQ)
        throw unreadable();
    m_unread.assign(from, unread);
    text.resize(text.size() - room);
    return text;
}

std::string decodedText(std::string bytes, const std::string& origin) {
    return TextDecoder(origin).decode(std::move(bytes));
}

std::string readTextFile(const std::filesystem::path& path) {
    return decodedText(readFile(path), path.string());
}

void refuseStandIns(std::string_view text, const std::string& origin) {
    const std::string start = scan::lowered(scan::trimmed(text).substr(0, 32));
    if (start.starts_with("version https://git-lfs"))
        throw InputError(fmt::format("{} is a Git LFS pointer, not the file itself; run `git lfs pull`", origin));
    if (start.starts_with("<svg") || start.starts_with("<?xml"))
        throw InputError(fmt::format("{} is SVG or XML; of a report only the saved .json reopens", origin));
    if (start.starts_with("<!") || start.starts_with("<html") || start.starts_with("<head"))
        throw InputError(fmt::format("{} is a web page, not the file that it shows; download the raw file", origin));
}

} // namespace kvatlas
