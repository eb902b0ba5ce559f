#pragma once

#include "base/errors.h"
#include "base/file_reader.h"
#include "base/text_file.h"

#include <streambuf>

namespace kvatlas {

/// A trace's text, a piece at a time, and the line that has been reached. Everything throws InputError.
class TraceText final : public std::streambuf {
public:
    /// "-" is standard input. Refuses what is plainly no text.
    explicit TraceText(const std::filesystem::path& path);

    [[nodiscard]] const std::string& name() const { return m_name; }
    /// From 1.
    [[nodiscard]] Count line();
    /// The piece at hand, from the present place on.
    [[nodiscard]] std::string_view ahead() const { return {gptr(), egptr()}; }

    /// Goes past blanks to a record, which may take up to `limit`. False at the end.
    bool startRecord(Bytes limit);
    /// To the end of the line, whichever way that is written.
    void readLine(std::string& text);

    /// "chat.jsonl, line 3: ..."
    [[nodiscard]] InputError faultAt(Count line, std::string_view what) const;

protected:
    int_type underflow() override;

private:
    void readPiece();

    FileReader m_reader;
    std::string m_name;
    TextDecoder m_decoder;
    std::string m_piece;
    std::size_t m_counted = 0; ///< How much of the piece `m_line` covers.
    Count m_line = 1;
    char m_lineEnd = '\n';
    Bytes m_recordSize;
    Bytes m_recordLimit = MiB;
};

} // namespace kvatlas
