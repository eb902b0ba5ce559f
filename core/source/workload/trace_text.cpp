#include "source/workload/trace_text.h"

#include "base/scan.h"
#include "base/text.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

void refusePackedTrace(std::string_view head, const std::string& name) {
    for (const auto& [magic, what] : {std::pair("\x1F\x8B", "compressed; pipe it through zcat to --trace -"),
                                      std::pair("\x28\xB5\x2F\xFD", "compressed; pipe it through zstdcat to --trace -"),
                                      std::pair("\xFD\x37zXZ", "compressed; pipe it through xzcat to --trace -"),
                                      std::pair("PK\x03\x04", "an archive or a workbook; unpack it, or save it as CSV"),
                                      std::pair("PAR1", "a Parquet file; write it out as JSON lines")}) {
        if (head.starts_with(magic))
            throw InputError(fmt::format("{} is {}", name, what));
    }
}

} // namespace

TraceText::TraceText(const std::filesystem::path& path)
    : m_reader(path), m_name(path == "-" ? "standard input" : path.string()), m_decoder(m_name) {
    readPiece();
    refusePackedTrace(m_piece, m_name);
    if (m_piece.find('\0') != std::string::npos)
        throw InputError(fmt::format("{} is binary, or UTF-16 without its mark; save it as UTF-8", m_name));
    refuseStandIns(m_piece, m_name);
    if (!scan::holds(m_piece, "\n") && scan::holds(m_piece, "\r"))
        m_lineEnd = '\r';
}

void TraceText::readPiece() {
    m_piece.clear();
    m_reader.appendPiece(m_piece);
    m_piece = m_decoder.decode(std::move(m_piece));
    m_counted = 0;
    setg(m_piece.data(), m_piece.data(), m_piece.data() + m_piece.size());
}

TraceText::int_type TraceText::underflow() {
    if (m_reader.isAtEnd())
        return traits_type::eof();
    const Count reached = line();
    if (m_recordSize > m_recordLimit)
        throw faultAt(reached, fmt::format("a record is larger than the limit of {}", toText(m_recordLimit)));
    readPiece();
    m_recordSize += Bytes(m_piece.size());
    return m_piece.empty() ? traits_type::eof() : traits_type::to_int_type(m_piece.front());
}

Count TraceText::line() {
    m_line += static_cast<Count>(std::count(eback() + m_counted, gptr(), m_lineEnd));
    m_counted = static_cast<std::size_t>(gptr() - eback());
    return m_line;
}

bool TraceText::startRecord(Bytes limit) {
    m_recordSize = Bytes();
    m_recordLimit = limit;
    int_type next = sgetc();
    while (next == ' ' || next == '\t' || next == '\r' || next == '\n')
        next = snextc();
    return next != traits_type::eof();
}

void TraceText::readLine(std::string& text) {
    text.clear();
    for (int_type next = sgetc(); next != traits_type::eof() && next != '\n' && next != '\r'; next = snextc())
        text += traits_type::to_char_type(next);
}

InputError TraceText::faultAt(Count line, std::string_view what) const {
    return InputError(fmt::format("{}, line {}: {}", m_name, line, what));
}

} // namespace kvatlas
