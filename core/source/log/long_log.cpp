#include "source/log/long_log.h"

#include "base/file_reader.h"
#include "base/files.h"
#include "base/scan.h"
#include "base/text.h"
#include "base/text_file.h"
#include "source/log/log.h"
#include "source/log/log_lines.h"
#include "source/open/source_file.h"
#include "source/recording/pickle.h"

#include <fmt/core.h>
#include <utility>

namespace kvatlas {
namespace {

/// Gives a file's text in whole lines, as UTF-8.
class LineFeed {
public:
    LineFeed(FileReader& file, std::string head, const std::string& origin)
        : m_file(file), m_decoder(origin), m_bytes(std::move(head)) {}

    /// Empty at the end. It lasts until the next call.
    std::string_view next() {
        m_text.erase(0, m_given);
        for (m_given = 0; m_given == 0;) {
            const bool isLast = m_file.isAtEnd();
            if (!isLast)
                m_file.appendPiece(m_bytes);
            const std::size_t had = m_text.size();
            m_text += m_decoder.decode(std::exchange(m_bytes, {}));
            if (isLast)
                return {m_text.data(), m_given = m_text.size()};
            const std::size_t end = std::string_view(m_text).substr(had).find_last_of("\r\n");
            m_given = end != scan::nowhere ? had + end + 1 : m_text.size() > 4 * maxLogLine ? m_text.size() : 0;
        }
        const std::string_view lines(m_text.data(), m_given);
        checkSize(lines);
        return lines;
    }

private:
    /// A pipe that never ends is given up early, unless a line has the prefix of an engine's logger or of uvicorn's.
    void checkSize(std::string_view lines) {
        m_hasPrefixes = m_hasPrefixes || scan::holds(lines, "INFO: ") || scan::holds(lines, "] ");
        if (m_file.isPipe() && !m_hasPrefixes)
            m_file.requireAtMost(maxPipedSize, " for a pipe that is not a log");
        m_file.requireAtMost(maxSourceSize);
    }

    FileReader& m_file;
    TextDecoder m_decoder;
    std::string m_bytes;
    std::string m_text;
    std::size_t m_given = 0;
    bool m_hasPrefixes = false;
};

} // namespace

std::variant<std::string, ObservedScenario> readSourceOrLongLog(const std::filesystem::path& path,
                                                                const std::string& origin, const SourceHints& hints) {
    FileReader file(path);
    std::string bytes;
    file.appendPiece(bytes);
    const Bytes limit = limitOfSource(bytes, origin);
    if (limit <= maxInputSize || Pickle::opens(bytes))
        return file.readRest(std::move(bytes), limit);
    file.requireAtMost(limit);
    while (!file.isAtEnd() && Bytes(bytes.size()) <= maxInputSize)
        file.appendPiece(bytes);
    if (file.isAtEnd())
        return bytes;
    LineFeed feed(file, std::move(bytes), origin);
    if (std::optional<ObservedScenario> run = openLog([&] { return feed.next(); }, origin, hints))
        return std::move(*run);
    throw InputError(fmt::format("{} holds no start-up log, and is larger than the limit of {} for any other text",
                                 origin, toText(maxInputSize)));
}

} // namespace kvatlas
