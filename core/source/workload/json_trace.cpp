#include "base/scan.h"
#include "base/text.h"
#include "source/workload/trace_builder.h"

#include <fmt/core.h>
#include <istream>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

/// The keys that count. Mooncake's lengths come first, and then WEKA's.
enum class TraceKey {
    InputLength,
    OutputLength,
    In,
    Out,
    HashIds,
    Time,
    Requests,
    BlockSize,
    HashIdScope,
    IdsCoverOutput,
    Other
};

constexpr Names<11> namesOf(TraceKey /*tag*/) {
    return {"input_length",  "output_length",    "in", "out", "hash_ids", "t", "requests", "block_size",
            "hash_id_scope", "ids_cover_output", ""};
}

/// Takes the parser's events, so that no document is built. The names with underscores are those that it calls.
class TraceEvents {
public:
    TraceEvents(TraceText& text, TraceBuilder& builder) : m_text(text), m_builder(builder) {}

    void startValue() { m_valueLine = m_text.line(); }

    bool number_unsigned(std::uint64_t number) { return scalar(number, number, static_cast<double>(number)); }
    bool number_integer(std::int64_t number) {
        return scalar(std::nullopt, static_cast<std::uint64_t>(number), static_cast<double>(number));
    }
    bool number_float(double number, const std::string& text) {
        const std::optional<Count> count = exactCount(number);
        // A hash of more than 64 bits is still an id.
        const bool isWhole = text.find_first_not_of("-0123456789") == std::string::npos;
        return scalar(count, isWhole ? std::optional(idOfText(text)) : count, number);
    }
    bool string(const std::string& text) {
        if (isValueOf(TraceKey::HashIdScope))
            record().hasGlobalIds = text == "global";
        const std::optional<Count> count = parseCount(text);
        return scalar(count, count ? *count : idOfText(text), parseFinite(text));
    }
    bool boolean(bool value) {
        if (isValueOf(TraceKey::IdsCoverOutput))
            record().request.idsCoverOutput = value;
        return scalar({}, {}, {});
    }
    bool binary(const nlohmann::json::binary_t& /*value*/) { return scalar({}, {}, {}); }
    bool null() { return (!m_levels.empty() && m_levels.back() == Level::Record) || scalar({}, {}, {}); }

    bool key(const std::string& name) {
        if (m_skipped == 0)
            m_key = fromName<TraceKey>(name).value_or(TraceKey::Other);
        return true;
    }
    bool start_object(std::size_t /*size*/);
    bool end_object();
    bool start_array(std::size_t /*size*/);
    bool end_array();
    bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const std::exception& error);

private:
    enum class Level { List, Record, Ids };

    /// A request, or a conversation or a sub-agent that has `requests`.
    struct Record {
        TraceRequest request;
        std::array<std::optional<Count>, 4> lengths;
        std::optional<double> time;
        std::optional<std::vector<TraceRequest>> requests;
        std::optional<Count> blockTokens;
        bool hasGlobalIds = false;
    };

    static constexpr std::size_t deepest = 64;

    /// FNV-1a
    static std::uint64_t idOfText(std::string_view text) {
        std::uint64_t hash = 0xCBF29CE484222325;
        for (const char letter : text)
            hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001B3;
        return hash;
    }

    Record& record() { return m_records.back(); }
    bool scalar(std::optional<Count> count, std::optional<std::uint64_t> id, std::optional<double> number);
    [[nodiscard]] bool isValueOf(TraceKey key) const {
        return m_skipped == 0 && !m_levels.empty() && m_levels.back() == Level::Record && m_key == key;
    }
    bool skips();
    [[nodiscard]] InputError misplaced();
    TraceRequest& requestOf(Record& done, TraceKey input, TraceKey output) const;

    TraceText& m_text;
    TraceBuilder& m_builder;
    std::vector<Level> m_levels;
    std::vector<Record> m_records;
    Count m_valueLine = 1; ///< Of the outermost value. The parser reads past the end of a number.
    TraceKey m_key = TraceKey::Other;
    std::size_t m_skipped = 0; ///< How deep it is in a value that does not count.
};

InputError TraceEvents::misplaced() {
    if (m_levels.empty() || m_levels.back() == Level::List)
        return m_text.faultAt(m_levels.empty() ? m_valueLine : m_text.line(), "a request should be an object");
    const bool isInIds = m_levels.back() == Level::Ids;
    const TraceKey key = isInIds ? TraceKey::HashIds : m_key;
    const char* expected = key == TraceKey::HashIds       ? "a list of whole numbers"
                           : key == TraceKey::Requests    ? "a list"
                           : key >= TraceKey::HashIdScope ? "a single value"
                           : key == TraceKey::Time        ? "a number"
                                                          : "a whole number, 0 or more";
    return m_text.faultAt(record().request.line, fmt::format("{} should be {}", nameOf(key), expected));
}

bool TraceEvents::scalar(std::optional<Count> count, std::optional<std::uint64_t> id, std::optional<double> number) {
    if (m_skipped > 0)
        return true;
    const Level level = m_levels.empty() ? Level::List : m_levels.back();
    if (level == Level::Ids && id)
        record().request.ids.push_back(*id);
    else if (level == Level::Record && m_key <= TraceKey::Out && count)
        record().lengths.at(static_cast<std::size_t>(m_key)) = count;
    else if (level == Level::Record && m_key == TraceKey::BlockSize && count)
        record().blockTokens = count;
    else if (level == Level::Record && m_key == TraceKey::Time && number)
        record().time = number;
    else if (level != Level::Record || m_key < TraceKey::HashIdScope)
        throw misplaced();
    return true;
}

/// At the start of an object or a list: whether it is of no account.
bool TraceEvents::skips() {
    if (m_levels.size() + m_skipped > deepest)
        throw m_text.faultAt(m_text.line(), fmt::format("it is nested more than {} deep", deepest));
    const bool isSkipped = m_skipped > 0 || isValueOf(TraceKey::Other);
    m_skipped += isSkipped ? 1 : 0;
    return isSkipped;
}

bool TraceEvents::start_object(std::size_t /*size*/) {
    if (skips())
        return true;
    if (!m_levels.empty() && m_levels.back() != Level::List)
        throw misplaced();
    m_levels.push_back(Level::Record);
    m_records.push_back({.request = {.line = m_text.line()}});
    return true;
}

bool TraceEvents::start_array(std::size_t /*size*/) {
    if (skips())
        return true;
    const bool isInRecord = !m_levels.empty() && m_levels.back() == Level::Record;
    const bool takesList = isInRecord && (m_key == TraceKey::HashIds || m_key == TraceKey::Requests);
    if (!m_levels.empty() && !takesList)
        throw misplaced();
    if (isInRecord && m_key == TraceKey::Requests)
        record().requests.emplace();
    else if (isInRecord)
        record().request.ids.clear();
    m_levels.push_back(isInRecord && m_key == TraceKey::HashIds ? Level::Ids : Level::List);
    return true;
}

bool TraceEvents::end_array() {
    if (m_skipped > 0)
        --m_skipped;
    else
        m_levels.pop_back();
    return true;
}

TraceRequest& TraceEvents::requestOf(Record& done, TraceKey input, TraceKey output) const {
    const auto lengthOf = [&](TraceKey key) {
        const std::optional<Count>& length = done.lengths.at(static_cast<std::size_t>(key));
        if (!length)
            throw m_text.faultAt(done.request.line, fmt::format("a request has no \"{}\"", nameOf(key)));
        return *length;
    };
    done.request.promptTokens = lengthOf(input);
    done.request.outputTokens = lengthOf(output);
    return done.request;
}

bool TraceEvents::end_object() {
    if (m_skipped > 0)
        return end_array();
    m_levels.pop_back();
    Record done = std::move(record());
    m_records.pop_back();
    if (m_records.empty() && done.requests) {
        m_builder.add({std::move(*done.requests), done.blockTokens, done.hasGlobalIds});
        return true;
    }
    if (m_records.empty()) {
        m_builder.add(requestOf(done, TraceKey::InputLength, TraceKey::OutputLength), "Mooncake");
        return true;
    }
    std::vector<TraceRequest>& siblings = record().requests.value();
    const double time = done.time.value_or(siblings.empty() ? 0 : siblings.back().time);
    if (!done.requests) {
        siblings.push_back(std::move(requestOf(done, TraceKey::In, TraceKey::Out)));
        siblings.back().time = time;
        return true;
    }
    // A sub-agent's times count from its own start in some of the published sets, and from its parent's in others.
    const bool isOwnClock = !done.requests->empty() && done.requests->front().time < time;
    for (TraceRequest& request : *done.requests) {
        request.time += isOwnClock ? time : 0;
        siblings.push_back(std::move(request));
    }
    return true;
}

bool TraceEvents::parse_error(std::size_t /*position*/, const std::string& /*token*/, const std::exception& error) {
    // A line that was cut short is noticed only on the next.
    const bool isInRequest = !m_records.empty() && !record().requests;
    const std::string_view whole = error.what();
    const std::string_view reason = scan::holds(whole, " - ") ? scan::after(whole, " - ") : scan::after(whole, "] ");
    throw m_text.faultAt(isInRequest ? record().request.line : m_text.line(),
                         fmt::format("it is not JSON: {:.80}", reason.substr(0, reason.find("; last read"))));
}

} // namespace

void readJsonTrace(TraceText& text, TraceBuilder& builder) {
    TraceEvents events(text, builder);
    std::istream stream(&text);
    while (text.startRecord(GiB)) {
        events.startValue();
        nlohmann::json::sax_parse(stream, &events, nlohmann::json::input_format_t::json, false);
    }
}

} // namespace kvatlas
