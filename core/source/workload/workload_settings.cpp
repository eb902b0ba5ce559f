#include "source/workload/workload_settings.h"

#include "base/text.h"
#include "replay/workload.h"
#include "source/options/options.h"
#include "source/workload/length_mix.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

template <typename Value>
struct WorkloadOption {
    Option option;
    std::optional<Value> WorkloadSettings::* member;
    Count least;
    Count most;
};

constexpr std::array<WorkloadOption<Count>, 5> workloadCounts = {{
    {Option::TraceBlock, &WorkloadSettings::traceBlock, 1, maxRequestTokens},
    {Option::Conversations, &WorkloadSettings::conversations, 1, maxWorkloadRequests},
    {Option::Prefixes, &WorkloadSettings::prefixes, 1, maxWorkloadRequests},
    {Option::WorkloadSeed, &WorkloadSettings::seed, 0, UINT32_MAX},
    {Option::Concurrency, &WorkloadSettings::concurrency, 1, 1'000'000},
}};

constexpr std::array<WorkloadOption<std::string>, 4> workloadMixes = {{
    {Option::Turns, &WorkloadSettings::turns, 1, 10'000},
    {Option::SharedPrefix, &WorkloadSettings::sharedPrefix, 0, maxRequestTokens},
    {Option::TurnLen, &WorkloadSettings::turnLength, 1, maxRequestTokens},
    {Option::OutputLen, &WorkloadSettings::outputLength, 1, maxRequestTokens},
}};

/// These are made up, and follow no measured traffic.
WorkloadSettings presetValues(WorkloadPreset preset) {
    const auto values = [&](Count conversations, const char* turns, Count prefixes, const char* sharedPrefix,
                            const char* turnLength, const char* outputLength, Count concurrency) {
        return WorkloadSettings{{},         {},           preset, conversations, turns, prefixes, sharedPrefix,
                                turnLength, outputLength, 0,      concurrency};
    };
    switch (preset) {
    case WorkloadPreset::Agents:
        return values(24, "8-20", 1, "12000", "100-1000:4,1000-3000:1", "50-300", 6);
    case WorkloadPreset::Retrieval:
        return values(400, "1", 50, "2000-8000:3,12000-24000:1", "50-300", "100-400", 16);
    case WorkloadPreset::Chat:
        break;
    }
    return values(100, "2-10", 4, "500-1500", "50-400", "100-500", 16);
}

Count checkedSetting(const WorkloadOption<Count>& row, const std::string& text) {
    const std::optional<Count> number = parseLength(text);
    if (!number || number < row.least || number > row.most)
        throw badOptionValue(row.option, text,
                             fmt::format("a whole number from {} to {}", row.least, grouped(row.most)));
    return *number;
}

LengthMix checkedSetting(const WorkloadOption<std::string>& row, const std::string& text) {
    std::optional<LengthMix> mix = LengthMix::parse(text, row.least, row.most);
    if (!mix) {
        throw badOptionValue(row.option, text,
                             fmt::format("a number from {} to {}, a range such as 100-400, or a mix with weights such "
                                         "as 100-400:9,8000:1",
                                         row.least, grouped(row.most)));
    }
    return std::move(*mix);
}

/// The most tokens that a request can have, with its output.
Count longestDrawn(const WorkloadSettings& full) {
    std::array<Count, workloadMixes.size()> most{};
    std::ranges::transform(workloadMixes, most.begin(),
                           [&](const auto& row) { return checkedSetting(row, *(full.*row.member)).most(); });
    const auto [turns, sharedPrefix, turnLength, outputLength] = most;
    return sharedPrefix + turns * (turnLength + outputLength);
}

} // namespace

std::optional<WorkloadSettings> takeWorkload(std::vector<std::string>& words, std::optional<WorkloadSettings> base) {
    WorkloadSettings given{.trace = takeOption(words, Option::Trace),
                           .preset = takeNamed<WorkloadPreset>(words, Option::Workload)};
    for (const auto& row : workloadCounts) {
        if (const std::optional<std::string> text = takeOption(words, row.option))
            given.*row.member = checkedSetting(row, *text);
    }
    for (const auto& row : workloadMixes) {
        if (const std::optional<std::string> text = takeOption(words, row.option))
            given.*row.member = checkedSetting(row, *text).text();
    }
    return overlaid(std::move(base), given == WorkloadSettings() ? std::nullopt : std::optional(given));
}

std::optional<WorkloadSettings> overlaid(std::optional<WorkloadSettings> base,
                                         const std::optional<WorkloadSettings>& given) {
    if (!given)
        return base;
    if (!base || given->trace || given->preset)
        return given;
    const auto lay = [&](const auto& rows) {
        for (const auto& row : rows) {
            if ((*given).*row.member)
                (*base).*row.member = (*given).*row.member;
        }
    };
    lay(workloadCounts);
    lay(workloadMixes);
    return base;
}

std::vector<std::string> workloadWords(const WorkloadSettings& settings) {
    std::vector<std::string> words;
    const auto add = [&](Option option, std::string_view value) {
        words.emplace_back(rowOf(option).name);
        words.emplace_back(value);
    };
    if (settings.trace)
        add(Option::Trace, *settings.trace);
    if (settings.preset)
        add(Option::Workload, nameOf(*settings.preset));
    for (const auto& row : workloadMixes) {
        if (settings.*row.member)
            add(row.option, *(settings.*row.member));
    }
    for (const auto& row : workloadCounts) {
        if (settings.*row.member)
            add(row.option, std::to_string(*(settings.*row.member)));
    }
    return words;
}

void checkWorkload(const WorkloadSettings& settings) {
    std::vector<std::string> words = workloadWords(settings);
    std::ignore = takeWorkload(words);
    if (settings.traceBlock && !settings.trace)
        throw InputError("--trace-block needs a --trace");
    WorkloadSettings drawn = settings;
    drawn.trace.reset();
    drawn.traceBlock = drawn.concurrency = std::nullopt;
    if (settings.trace && drawn != WorkloadSettings())
        throw InputError(fmt::format("{} describes a workload in place of a trace, so it cannot go with --trace",
                                     workloadWords(drawn).front()));
}

WorkloadSettings withPresetValues(WorkloadSettings settings, Count maxModelLen) {
    checkWorkload(settings);
    if (settings.trace)
        return settings;
    WorkloadSettings preset = presetValues(settings.preset.value_or(WorkloadPreset::Chat));
    settings.preset.reset();
    // With several conversations for each request in flight, a turn has ended long before its next is due.
    constexpr Count spacing = 4;
    if (settings.concurrency)
        preset.conversations = std::max(*preset.conversations, *settings.concurrency * spacing);
    else if (settings.conversations)
        preset.concurrency = std::clamp<Count>(*settings.conversations / spacing, 1, *preset.concurrency);

    const auto cutTo = [&](Count thousandths) {
        WorkloadSettings cut = preset;
        for (const auto& row : workloadMixes)
            cut.*row.member = checkedSetting(row, *(preset.*row.member)).scaled(thousandths).text();
        return *overlaid(cut, settings);
    };
    const Count share = largestThatFits(1000, [&](Count each) { return longestDrawn(cutTo(each)) <= maxModelLen; });
    // Where what was set is too long by itself, a smaller preset would not help.
    return cutTo(share == 0 ? 1000 : share);
}

} // namespace kvatlas
