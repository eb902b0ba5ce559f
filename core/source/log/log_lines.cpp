#include "source/log/log_lines.h"

#include "base/scan.h"

#include <array>
#include <bitset>
#include <cstdint>
#include <cstring>
#include <map>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

constexpr std::size_t maxLogLine = std::size_t{256} << 10U;
constexpr std::size_t maxKeptBytes = std::size_t{8} << 20U;
constexpr std::size_t maxServers = 16;
constexpr int maxOpenings = 8; ///< In one line.

struct LineForm {
    LogTopic topic;
    std::string_view form;

    [[nodiscard]] std::string_view opening() const { return form.substr(0, form.find('{')); }
};

/// From the source of vLLM 0.10.2 to 0.35.0, vllm-ascend and tpu-inference. The first that matches counts.
constexpr auto lineForms = std::to_array<LineForm>({
    {LogTopic::Version, "vLLM API server version {}"},
    {LogTopic::Version, "vLLM server version {}, serving"},
    {LogTopic::Version, "█  version {}"},
    {LogTopic::Arguments, "non-default args: {}"},
    {LogTopic::Config, "LLM engine (v{}) with config: {}"},
    {LogTopic::Platform, "Automatically detected platform {}."},
    {LogTopic::Platform, "Platform plugin {} is activated"},
    {LogTopic::Length, "Using max model len {}"},
    {LogTopic::Batch, "Chunked prefill is enabled with max_num_batched_tokens={}."},
    {LogTopic::Layout, "Using {} KV cache layout"},
    {LogTopic::Layout, "environment variable detected. Setting KV cache layout to {}."},
    {LogTopic::Backend, "Using {} backend{}"},
    {LogTopic::Rank, "rank {} in world size"},
    {LogTopic::BlockSize, "Setting attention block size to {} tokens"},
    {LogTopic::BlockSize, "kv cache block size to {} for"},
    {LogTopic::StatePadding, "Padding mamba page size by {}%"},
    {LogTopic::PaddingLayers, "Add {} padding layers"},
    {LogTopic::Weights, "Model loading took {} G"},
    {LogTopic::Weights, "Loading model weights took {} GB"},
    {LogTopic::Profile, "torch peak memory increase: {}GiB; non-torch forward increase memory: {}GiB"},
    {LogTopic::Budget, "Available KV cache memory: {} GiB"},
    {LogTopic::Budget, "the rest of the memory reserved for KV Cache is {}GiB"},
    {LogTopic::BudgetBytes, "Available memory: {}, total memory: {}"},
    {LogTopic::MeshBudget, "total_hbm_limit_gb={}GiB{}"},
    {LogTopic::Summary, "Free memory on device ({} GiB) on startup. {}"},
    {LogTopic::DeviceInUse, "Free memory on device{}/{} GiB) on startup is less than {}"},
    {LogTopic::Graphs, "Graph capturing finished in{} GiB"},
    {LogTopic::Tokens, "KV cache size: {} tokens{}"},
    {LogTopic::Concurrency, "Maximum concurrency for {} tokens per request: {}x"},
    {LogTopic::Blocks, "after num_gpu_blocks is: {}"},
    {LogTopic::Blocks, "with num_gpu_blocks_override={}"},
    {LogTopic::KeptBlocks, "Extended KV cache to {} blocks"},
    {LogTopic::Regions, "Registering descs: {}"},
    {LogTopic::Ready, "Application startup complete"},
    {LogTopic::Ready, "Starting vLLM {}"},
    {LogTopic::Ready, "Supported tasks: {}"},
    {LogTopic::Ready, "Supported_tasks: {}"},
    {LogTopic::TooLong, "max seq len ({}), ({} GiB KV cache is needed, which is larger than the available KV cache "
                        "memory ({} GiB){}"},
    {LogTopic::NoMemory, "No available memory for the cache blocks"},
    {LogTopic::OutOfMemory, " out of memory{}"},
    {LogTopic::OutOfMemory, "RESOURCE_EXHAUSTED{}"},
    {LogTopic::Crash, "Traceback (most recent call last)"},
    {LogTopic::Crash, "failed to start"},
    {LogTopic::Exception, "Value error, {}"},
    {LogTopic::Exception, "Error: {}"},
});

/// Tells by four bytes where no form can begin, so that the text is passed over once, not once for each form.
class OpeningFilter {
public:
    OpeningFilter() {
        for (const LineForm& form : lineForms)
            m_bits.set(slotOf(form.form, 0));
    }

    [[nodiscard]] std::size_t find(std::string_view text, std::size_t at) const {
        for (; at + sizeof(std::uint32_t) <= text.size(); ++at) {
            if (m_bits[slotOf(text, at)] && opensForm(text.substr(at)))
                return at;
        }
        return scan::nowhere;
    }

private:
    static std::size_t slotOf(std::string_view text, std::size_t at) {
        std::uint32_t word = 0;
        std::memcpy(&word, &text[at], sizeof word);
        return (std::uint64_t{word} * 0x9E3779B1U >> 16U) & 0xFFFFU;
    }

    static bool opensForm(std::string_view rest) {
        return std::ranges::any_of(lineForms, [&](const LineForm& form) {
            return rest[0] == form.form[0] && rest.starts_with(form.opening());
        });
    }

    std::bitset<0x10000> m_bits;
};

/// A collector's JSON record gives way to its message, and colours go, also as syslog and `cat -v` spell them.
std::string plainLine(std::string_view raw) {
    std::string line(raw);
    if (raw.starts_with("{\"") &&
        std::ranges::count_if(raw, [](char each) { return each == '{' || each == '['; }) < 2000) {
        const nlohmann::json record = nlohmann::json::parse(raw, nullptr, false);
        for (const char* key : {"log", "message", "msg", "MESSAGE", "textPayload", "line"}) {
            if (record.contains(key) && record[key].is_string())
                line = record[key];
        }
    }
    for (const std::string_view escape : {"#033[", "^[[", "\\x1b[", "\\u001b[", "\u241B["}) {
        if (scan::holds(line, escape))
            line = scan::replaced(line, escape, "\x1B[");
    }
    std::string plain;
    std::string_view rest = line;
    for (std::size_t at = rest.find("\x1B["); at != scan::nowhere; at = rest.find("\x1B[")) {
        plain += rest.substr(0, at);
        rest = scan::from(rest, std::min(rest.find_first_not_of("0123456789;?", at + 2), rest.size()) + 1);
    }
    return plain.append(rest);
}

std::optional<LogLine> readLogLine(std::string_view raw, const OpeningFilter& filter) {
    // A request's prompt may quote a log.
    if (scan::holds(raw, "Received request") || scan::holds(raw, "prompt: ") || scan::holds(raw, "Generated response"))
        return std::nullopt;
    std::string line = plainLine(raw);
    line.resize(std::min(line.find(" [repeated "), line.size()));
    // A script may wait for a line, or keep one in a comment.
    if (scan::trimmed(line).starts_with("# ") || scan::holds(line, "grep "))
        return std::nullopt;
    std::optional<LogLine> found;
    const auto* best = lineForms.end();
    int hits = 0;
    for (std::size_t at = filter.find(line, 0); at != scan::nowhere && ++hits <= maxOpenings;
         at = filter.find(line, at + 1)) {
        const std::string_view rest = std::string_view(line).substr(at);
        for (const auto* form = lineForms.begin(); form < best; ++form) {
            if (auto values = rest[0] == form->form[0] ? matchForm(rest, form->form) : std::nullopt) {
                found = LogLine{.topic = form->topic, .prefix = line.substr(0, at), .values = std::move(*values)};
                best = form;
            }
        }
    }
    return found;
}

/// The container that `docker compose logs` or `kubectl logs --prefix` names; empty if the line has none.
std::string serverOf(std::string_view prefix) {
    const std::string_view first = prefix.substr(0, prefix.find(' '));
    const bool isNamed = first.starts_with("[pod/") || scan::trimmed(prefix.substr(first.size())).starts_with('|');
    return isNamed ? std::string(first) : "";
}

struct OpenStart {
    std::vector<LogLine> lines;
    std::size_t keptBytes = 0;
    std::optional<LogTopic> opening; ///< The latest of the three lines that a start begins with.
    bool tellsMemory = false;
    bool isReady = false;

    [[nodiscard]] bool endsAt(const LogLine& line) const {
        // Each data-parallel engine, and each API server, announces itself.
        const bool isEcho = (scan::holds(line.prefix, "_DP") && !scan::holds(line.prefix, "_DP0")) ||
                            scan::holds(line.prefix, "ApiServer_");
        return line.topic <= LogTopic::Config && !isEcho &&
               (tellsMemory || opening > line.topic || (opening == line.topic && line.topic == LogTopic::Arguments));
    }

    void add(LogLine line) {
        using enum LogTopic;
        keptBytes += sizeof line + line.prefix.size();
        for (const std::string& value : line.values)
            keptBytes += value.size();
        if (line.topic <= Config)
            opening = std::max(opening.value_or(Version), line.topic);
        tellsMemory |= (line.topic >= Weights && line.topic < Ready) ||
                       (line.topic > Ready && line.topic <= DeviceInUse) || (opening && line.topic == Crash);
        isReady |= line.topic == Ready && tellsMemory;
        if (keptBytes <= maxKeptBytes)
            lines.push_back(std::move(line));
        else if (!lines.empty())
            lines.back().isLastKept = true;
    }
};

class StartFinder {
public:
    void add(LogLine line) {
        const std::string server = serverOf(line.prefix);
        // A container that announces no server holds more ranks of the last one that did.
        const bool isNew = line.topic <= LogTopic::Config && !m_open.contains(server) && m_open.size() < maxServers;
        if (isNew && m_open.size() == 1 && !m_open[m_latest].opening && !m_open[m_latest].tellsMemory)
            m_open[server] = std::move(m_open.extract(m_latest).mapped());
        if (isNew || m_open.empty()) {
            m_latest = server;
            m_starts += isNew ? 1 : 0;
        }
        const std::string& name = isNew || m_open.contains(server) ? server : m_latest;
        OpenStart& start = m_open[name];
        if (start.endsAt(line)) {
            m_starts += start.opening ? 1 : 2;
            if (start.tellsMemory)
                m_earlier = std::move(start.lines);
            start = {};
            m_latest = name;
        } else if (line.topic <= LogTopic::Config && !start.opening && !isNew) {
            ++m_starts;
        }
        if (!start.isReady || line.topic < LogTopic::Ready)
            start.add(std::move(line));
    }

    [[nodiscard]] std::optional<LogStart> chosen() && {
        OpenStart& last = m_open[m_latest];
        if (!last.tellsMemory && !m_earlier.empty())
            return LogStart{std::move(m_earlier), m_starts, false};
        if (!last.tellsMemory && last.opening <= LogTopic::Version)
            return std::nullopt;
        return LogStart{std::move(last.lines), m_starts, true};
    }

private:
    std::map<std::string, OpenStart> m_open;
    std::string m_latest;
    std::vector<LogLine> m_earlier;
    Count m_starts = 0;
};

} // namespace

std::optional<std::vector<std::string>> matchForm(std::string_view text, std::string_view form) {
    std::vector<std::string> values;
    std::string_view literal = form.substr(0, form.find("{}"));
    if (!text.starts_with(literal))
        return std::nullopt;
    text.remove_prefix(literal.size());
    while (literal.size() < form.size()) {
        form.remove_prefix(literal.size() + 2);
        literal = form.substr(0, form.find("{}"));
        const std::size_t end = literal.empty() ? text.size() : text.find(literal);
        if (end == scan::nowhere)
            return std::nullopt;
        values.emplace_back(scan::trimmed(text.substr(0, end)));
        text.remove_prefix(end + literal.size());
    }
    return values;
}

std::optional<LogStart> findLogStart(std::string_view text) {
    static const OpeningFilter filter;
    StartFinder finder;
    Count number = 1;
    std::size_t done = 0;
    for (std::size_t at = filter.find(text, 0); at != scan::nowhere; at = filter.find(text, done)) {
        const std::string_view passed = text.substr(done, at - done);
        number += static_cast<Count>(std::ranges::count(passed, '\n'));
        const std::size_t begin = std::max(done + (passed.find_last_of("\r\n") + 1), at - std::min(at, maxLogLine / 2));
        done = static_cast<std::size_t>(
            std::ranges::find_if(text.substr(at), [](char each) { return each == '\n' || each == '\r'; }) -
            text.begin());
        if (std::optional<LogLine> line = readLogLine(text.substr(begin, std::min(done - begin, maxLogLine)), filter)) {
            line->number = number;
            finder.add(std::move(*line));
        }
    }
    return std::move(finder).chosen();
}

} // namespace kvatlas
