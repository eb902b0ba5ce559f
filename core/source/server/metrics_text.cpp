#include "source/server/metrics_text.h"

#include "base/errors.h"
#include "base/scan.h"
#include "base/text.h"
#include "engines/engines.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::size_t maxSeries = 100'000;
constexpr std::size_t maxLabels = 256;

bool isMetricLetter(char letter) {
    return scan::isNameLetter(letter) || letter == ':';
}

void skipSpaces(std::string_view& text) {
    text = scan::from(text, text.find_first_not_of(" \t"));
}

/// Takes the next line off the text, and returns it without its indent or the marks of a quotation.
std::string_view takeMetricLine(std::string_view& text) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text = scan::from(text, line.size() + (scan::from(text, line.size()).starts_with("\r\n") ? 2 : 1));
    return scan::from(line, line.find_first_not_of(" \t>"));
}

/// Without the engine's prefix. Empty if the line begins no series of the engine.
std::string_view seriesNameIn(std::string_view line, const EngineServer& engine) {
    const std::string_view name = scan::leading(line, isMetricLetter);
    std::string_view rest = line.substr(name.size());
    skipSpaces(rest);
    const bool isSeries = rest.starts_with('{') || (rest.size() + name.size() < line.size() && parseFinite(rest));
    return isSeries ? engine.ownMetric(name) : "";
}

std::optional<std::string> takeLabelValue(std::string_view& rest) {
    std::string value;
    for (std::size_t at = 1; rest.starts_with('"') && at < rest.size(); ++at) {
        if (rest[at] == '"') {
            rest.remove_prefix(at + 1);
            return value;
        }
        const bool isEscaped = rest[at] == '\\' && at + 1 < rest.size();
        at += isEscaped ? 1 : 0;
        value += isEscaped && rest[at] == 'n' ? '\n' : rest[at];
    }
    return std::nullopt;
}

bool takeLabels(std::string_view& rest, MetricSample& sample) {
    const auto take = [&](char mark) {
        skipSpaces(rest);
        const bool isThere = rest.starts_with(mark);
        rest.remove_prefix(isThere ? 1 : 0);
        skipSpaces(rest);
        return isThere;
    };
    if (!take('{'))
        return true;
    while (!take('}')) {
        const std::string key(scan::leading(rest, scan::isNameLetter));
        rest.remove_prefix(key.size());
        std::optional<std::string> value = take('=') ? takeLabelValue(rest) : std::nullopt;
        if (key.empty() || !value || sample.labels.size() == maxLabels)
            return false;
        sample.labels[key] = std::move(*value);
        take(',');
    }
    return true;
}

bool isPartOfHistogram(std::string_view name) {
    return name.ends_with("_bucket") || name.ends_with("_sum") || name.ends_with("_count") ||
           name.ends_with("_created");
}

/// Of any name, if that is empty.
bool hasSeries(std::string_view text, const EngineServer& engine, std::string_view name) {
    while (!text.empty()) {
        const std::string_view found = seriesNameIn(takeMetricLine(text), engine);
        if (!found.empty() && (name.empty() || found == name))
            return true;
    }
    return false;
}

} // namespace

const EngineFamily* familyWithSeries(std::string_view text, bool needsSize) {
    for (const EngineFamily* family : engineFamilies()) {
        if (hasSeries(text, family->server(), needsSize ? family->server().sizeMetric() : ""))
            return family;
    }
    return nullptr;
}

ServerAnswers readMetrics(std::string_view text, const EngineServer& engine, const std::string& origin) {
    Metrics metrics;
    std::map<std::pair<std::string, decltype(MetricSample::labels)>, double> series;
    for (Count number = 1; !text.empty(); ++number) {
        const std::string_view line = takeMetricLine(text);
        metrics.isOpenMetrics |= scan::trimmed(line) == "# EOF";
        MetricSample sample{.name = std::string(seriesNameIn(line, engine))};
        if (sample.name.empty() || isPartOfHistogram(sample.name))
            continue;
        std::string_view rest = line.substr(scan::leading(line, isMetricLetter).size());
        const bool hasLabels = takeLabels(rest, sample);
        // A time may follow.
        const std::string_view word = rest.substr(0, rest.find_first_of(" \t"));
        const std::optional<double> value = parseFinite(word);
        if (!hasLabels || (!value && !scan::isAmong(word, {"NaN", "+Inf", "-Inf"}))) {
            throw InputError(fmt::format("{}, line {}: the series {:.80} is cut off, wrapped or retyped; save the "
                                         "metrics again, as with curl -o",
                                         origin, number, sample.name));
        }
        if (value)
            series[{std::move(sample.name), std::move(sample.labels)}] = *value;
        if (series.size() > maxSeries)
            throw InputError(fmt::format("{} has more than the limit of {} series", origin, grouped(maxSeries)));
    }
    for (const auto& [key, value] : series)
        metrics.samples.push_back({key.first, key.second, value});
    return {std::move(metrics), std::nullopt, [](std::string_view /*path*/) { return std::optional<JsonDocument>(); }};
}

} // namespace kvatlas
