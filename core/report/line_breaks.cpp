#include "report/line_breaks.h"

#include "base/scan.h"
#include "figure/scene/typeset.h"

#include <algorithm>

namespace kvatlas {

std::vector<std::string> shellLines(std::string_view command, std::size_t columns) {
    std::vector<std::string> lines;
    std::string line;
    std::size_t lastSpace = 0;
    bool quoted = false;
    bool escaped = false;
    const std::string text = printable(command);
    for (const char& character : text) {
        const bool startsCharacter = (static_cast<unsigned char>(character) & 0xC0U) != 0x80;
        if (line.size() + 6 >= columns && startsCharacter && !escaped) {
            if (lastSpace > 2) {
                lines.push_back(line.substr(0, lastSpace) + " \\");
                line = " " + line.substr(lastSpace);
            } else {
                // The shell joins a word across a backslash, provided that no quote is open and no indent follows.
                lines.push_back(line + (quoted ? "'\\" : "\\"));
                line = quoted ? "'" : "";
            }
            lastSpace = 0;
        }
        // A flag stays beside its value, unless nothing else on the line can break.
        if (character == ' ' && !quoted && !escaped && (lastSpace <= 2 || (&character)[1] == '-'))
            lastSpace = line.size();
        quoted = quoted != (character == '\'' && !escaped);
        escaped = character == '\\' && !quoted && !escaped;
        line += character;
    }
    lines.push_back(line);
    return lines;
}

std::vector<std::string> pythonLines(std::string_view code, std::size_t columns) {
    std::vector<std::string> lines;
    while (!code.empty()) {
        const std::size_t end = std::min(code.find('\n'), code.size());
        std::string line = printable(code.substr(0, end));
        code.remove_prefix(std::min(end + 1, code.size()));
        const std::string indent(std::min(line.find_first_not_of(' '), columns / 4) + 4, ' ');
        while (line.size() > columns) {
            const std::size_t space = line.rfind(' ', columns - 2);
            if (space == std::string::npos || space <= indent.size() + 2)
                break;
            const bool inComment = line.find('#') < space;
            lines.push_back(line.substr(0, space) + (inComment ? "" : " \\"));
            line.replace(0, space + 1, inComment ? indent + "# " : indent);
        }
        lines.push_back(line);
    }
    return lines;
}

std::vector<std::string> jsonLines(std::string_view text, std::size_t columns) {
    std::vector<std::string> lines;
    for (const std::string_view given : scan::split(text, '\n')) {
        std::string line = printable(scan::replaced(scan::replaced(given, "\r", ""), "\t", "  "));
        const std::string indent(std::min(line.find_first_not_of(' '), columns / 4) + 4, ' ');
        while (line.size() > columns) {
            std::size_t space = 0;
            std::size_t comment = std::string::npos;
            bool quoted = false;
            for (std::size_t at = 0; at < columns; ++at) {
                if (quoted && line[at] == '\\')
                    ++at;
                else if (line[at] == '"' && at < comment)
                    quoted = !quoted;
                else if (!quoted && line.compare(at, 2, "//") == 0)
                    comment = std::min(comment, at);
                else if (!quoted && line[at] == ' ' && at > 0 && line[at - 1] != ':')
                    space = at;
            }
            if (space <= indent.size() + 3)
                break;
            lines.push_back(line.substr(0, space));
            line.replace(0, space + 1, comment < space ? indent + "// " : indent);
        }
        lines.push_back(line);
    }
    return lines;
}

} // namespace kvatlas
