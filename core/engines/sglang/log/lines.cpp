#include "engines/sglang/log/lines.h"

#include "base/scan.h"
#include "base/text.h"
#include "plan/family/flag_limits.h"
#include "plan/family/log_values.h"

#include <array>
#include <set>

namespace kvatlas::sglang {
namespace {

struct TopicForm {
    LogTopic topic;
    std::string_view text;
};

/// From the source of the known releases, and from published logs of earlier ones. The first that matches counts, and
/// a line's text is its last `{}`.
constexpr auto topicForms = std::to_array<TopicForm>({
    {LogTopic::Arguments, "server_args={'{}"},
    {LogTopic::Arguments, "server_args=ServerArgs({}"},
    {LogTopic::Backend, "Attention backend not {}. Use {} backend"},
    {LogTopic::KvDtype, "Using KV cache dtype: torch.{}"},
    {LogTopic::Rocm, "Automatically detected platform rocm"},
    {LogTopic::Rocm, "[aiter] "},
    {LogTopic::Rocm, "Failed to import amdsmi with"},
    {LogTopic::Rocm, "HIP out of memory"},
    {LogTopic::Rocm, "HIP error: "},
    {LogTopic::Rocm, "[AR] Using AiterCustomAllreduce"},
    {LogTopic::Rocm, "device_name=AMD_"}, // In the path of a MoE kernel's config.
    {LogTopic::Rocm, "RCCL version"},
    {LogTopic::Rocm, "/opt/amdgpu/"},
    {LogTopic::Npu, "Capture npu graph"},
    {LogTopic::Npu, "NPU graph begin"},
    {LogTopic::Npu, "NPU out of memory"},
    {LogTopic::WeightsBegin, "Load weight begin. {}"},
    {LogTopic::WeightsEnd, "Load weight end. {}"},
    {LogTopic::WindowPool, "liding window memory pool. {}"},
    {LogTopic::WindowPool, "Post-capture KV sizing: full_{}"},
    {LogTopic::WindowPool, "SWAKVPool mem usage: {}"},
    {LogTopic::WindowPool, "DSV4 pool sizes: {}"},
    {LogTopic::StatePool, "Mamba Cache is allocated. {}"},
    {LogTopic::KvPool, "KV Cache is allocated. {}"},
    {LogTopic::PoolsEnd, "Memory pool end. avail mem"},
    {LogTopic::Graphs, " graph end. {}"},
    {LogTopic::Summary, "max_total_num_tokens={}, chunked_prefill_size={}"},
    {LogTopic::Summary, "max_total_num_tokens={}, max_prefill_tokens={}"},
    {LogTopic::Summary, "max_total_num_tokens={}, max_running_requests={}"},
    {LogTopic::Ready, "The server is fired up and ready to roll"},
    {LogTopic::Ready, "Decode batch{}#running-req"},
    {LogTopic::NoMemory, "Not enough memory. Please try to increase"},
    {LogTopic::NoMemory, "Loaded weights leave no GPU memory for the KV cache"},
    {LogTopic::NoMemory, "leaves no room for the full K"},
    {LogTopic::NoMemory, "is larger than the profiled value -"},
    {LogTopic::NoStateSlots, "Not enough GPU memory for hybrid (mamba"},
    {LogTopic::NoStateSlots, "state cache is too small to serve any requests"},
    {LogTopic::NoWindowTokens, "SWA pool ({} tokens) cannot hold even one request"},
    {LogTopic::OutOfMemory, " out of memory{}"},
    {LogTopic::RequestTable, "self.req_to_token = "},
    {LogTopic::EventLoop, " in event_loop_"},
    {LogTopic::EventLoop, " in forward_thread_func"},
    {LogTopic::Constructor, "scheduler = Scheduler("},
    {LogTopic::WarmUpFailed, "Initialization failed. warmup error"},
    {LogTopic::Crash, "Traceback (most recent call last)"},
    {LogTopic::Exception, "Error: {}"},
    {LogTopic::Exception, "Exception: {}"},
});

LineRole roleOf(LogTopic topic) {
    using enum LogTopic;
    switch (topic) {
    case Arguments:
        return LineRole::Arguments;
    case Backend:
    case KvDtype:
    case Rocm:
    case Npu:
    case Graphs:
    case EventLoop:
        return LineRole::Setting;
    case WeightsBegin:
    case WeightsEnd:
    case WindowPool:
    case StatePool:
    case KvPool:
    case PoolsEnd:
    case Summary:
        return LineRole::Memory;
    case Ready:
        return LineRole::Ready;
    case NoMemory:
    case NoStateSlots:
    case NoWindowTokens:
    case RequestTable:
        return LineRole::LackOfMemory;
    case Crash:
        return LineRole::Crash;
    case OutOfMemory:
    case Constructor:
    case WarmUpFailed:
    case Exception:
        break;
    }
    return LineRole::Error;
}

/// "[2026-01-31 13:50:39 DP1 PP0 TP2 EP2] "
SchedulerRanks ranksIn(std::string_view prefix) {
    SchedulerRanks ranks;
    for (std::string_view word : scan::split(prefix, ' ')) {
        word = word.substr(word.rfind('[') + 1);
        const Count rank = parseCount(scan::leading(scan::from(word, 2), scan::isDigit)).value_or(maxRanks);
        for (const auto& [name, field] : {std::pair("DP", &ranks.dp), {"PP", &ranks.pp}, {"TP", &ranks.tp}}) {
            if (word.starts_with(name) && rank < maxRanks)
                *field = rank;
        }
    }
    return ranks;
}

/// Puts back what the form took away from the values that it opens with.
std::string textOf(const TopicForm& form, const std::vector<std::string>& values) {
    if (form.topic == LogTopic::Arguments)
        return (form.text.ends_with("({}") ? "(" : "{'") + values.front();
    if (form.topic == LogTopic::Summary) {
        const std::string text =
            scan::replaced(form.text.substr(0, form.text.size() - 2), "{}", values.front()) + values.back();
        // A terminal may have wrapped it within a number. Its last value is the free memory, which is not needed.
        return scan::isDigit(text.back()) ? text.substr(0, text.rfind(", ")) : text;
    }
    return values.empty() ? "" : values.back();
}

/// Without their arguments, two starts are told apart by a step that a scheduler takes again.
class ExcerptCutter {
public:
    /// Drops what is of an earlier start than `line`, which is to follow.
    void cutBefore(const LogLine& line, LogLines& lines) {
        using enum LogTopic;
        const auto took = [&](LogTopic step) { return m_steps.contains({line.ranks, step}); };
        // A draft has weights and a KV pool of its own, but it sizes nothing.
        const bool sizesAgain =
            line.topic == StatePool ? took(StatePool) : line.text.starts_with("full_layer_tokens") && took(KvPool);
        if (roleOf(line.topic) == LineRole::Memory && (took(Summary) || sizesAgain)) {
            const auto last = std::find_if(lines.rbegin(), lines.rend(), [](const LogLine& each) {
                return each.topic != WeightsBegin && each.topic != WeightsEnd && each.topic != Backend &&
                       each.topic != KvDtype;
            });
            lines.erase(lines.begin(), last.base());
            m_steps.clear();
        }
        m_steps.insert({line.ranks, line.topic});
    }

private:
    std::set<std::pair<SchedulerRanks, LogTopic>> m_steps;
};

} // namespace

std::optional<double> LogLine::numberAfter(std::initializer_list<std::string_view> marks) const {
    const auto* mark = std::ranges::find_if(marks, [&](std::string_view each) { return scan::holds(text, each); });
    return mark == marks.end() ? std::nullopt : loggedNumber(scan::after(text, *mark));
}

std::optional<Count> LogLine::countAfter(std::initializer_list<std::string_view> marks) const {
    const double count = numberAfter(marks).value_or(0);
    return count >= 1 && count <= static_cast<double>(maxTokens) ? std::optional(static_cast<Count>(count))
                                                                 : std::nullopt;
}

std::vector<LineForm> lineForms() {
    std::vector<LineForm> forms;
    forms.reserve(topicForms.size());
    for (const TopicForm& form : topicForms)
        forms.push_back({roleOf(form.topic), form.text});
    return forms;
}

LogLines readLines(std::span<const MatchedLine> matched) {
    LogLines lines;
    ExcerptCutter cutter;
    bool hasArguments = false;
    for (const MatchedLine& each : matched) {
        const TopicForm& form = topicForms.at(each.form);
        LogLine line{form.topic, each.number, ranksIn(each.prefix), each.prefix, textOf(form, each.values)};
        hasArguments |= line.topic == LogTopic::Arguments;
        if (!hasArguments)
            cutter.cutBefore(line, lines);
        lines.push_back(std::move(line));
    }
    return lines;
}

} // namespace kvatlas::sglang
