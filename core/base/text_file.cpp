#include "base/text_file.h"

#include "base/files.h"
#include "base/scan.h"

#include <cstdint>
#include <fmt/core.h>
#include <iconv.h>

namespace kvatlas {

bool declaresUtf16(std::string_view bytes) {
    return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
}

std::string decodedText(std::string bytes, const std::string& origin) {
    if (!declaresUtf16(bytes))
        return std::move(bytes.erase(0, bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0));
    std::string text(bytes.size() / 2 * 3, '\0');
    char* from = bytes.data();
    char* to = text.data();
    std::size_t unread = bytes.size() / 2 * 2;
    std::size_t room = text.size();
    if (iconv_t converter = iconv_open("UTF-8", "UTF-16"); reinterpret_cast<std::intptr_t>(converter) != -1) {
        iconv(converter, &from, &unread, &to, &room);
        iconv_close(converter);
    }
    if (unread > 0)
        throw InputError(fmt::format("{} is binary, or UTF-16 that cannot be read; save it as UTF-8", origin));
    text.resize(text.size() - room);
    return text;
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
