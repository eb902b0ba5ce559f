#include "source/server/server_watch.h"

#include "engines/engines.h"
#include "source/hub/http.h"
#include "source/server/metrics_text.h"
#include "source/server/server_pages.h"
#include "source/server/server_totals.h"

#include <fmt/core.h>

namespace kvatlas {

ServerState pollServer(const ServerAddress& address) try {
    const std::string origin = address.base + "/metrics";
    const ServerPage page = getServerPage(address, "/metrics", nullptr);
    if (!page.text)
        throw InputError(fmt::format("{} {}", origin, page.fault));
    const EngineFamily* family = familyWithSeries(*page.text, false);
    if (family == nullptr)
        throw InputError(fmt::format("{} has no series of {}", origin, engineTitles()));
    const ServerAnswers answers = readMetrics(*page.text, family->server(), origin);
    try {
        ServerState state = family->server().read(answers, "").state;
        completeServerUse(state);
        return state;
    } catch (const InputError& error) {
        throw InputError(fmt::format("{} {}", address.base, error.what()));
    }
} catch (const NetworkError& error) {
    throw InputError(fmt::format("{} gives no answer: {}", address.base, error.what()));
}

void ServerWatch::add(double seconds, const ServerState& state) {
    constexpr std::array counters = {&SchedulerUse::queriedTokens, &SchedulerUse::hitTokens,
                                     &SchedulerUse::preemptions};
    const SchedulerUse& now = state.total;
    const SchedulerUse before = m_latest ? m_latest->total : SchedulerUse();
    Reading reading{.seconds = seconds, .use = now, .isAnswered = true};
    reading.isRestart = (before.capacity && now.capacity && before.capacity != now.capacity) ||
                        std::ranges::any_of(counters, [&](auto counter) {
                            return (now.*counter).value_or(0) < (before.*counter).value_or(0);
                        });
    // Across a silence or a restart, nothing tells when a counter gained, or from what.
    const bool goesOn = m_latest && m_fault.empty() && !reading.isRestart;
    for (const auto counter : counters) {
        reading.use.*counter =
            goesOn && now.*counter ? std::optional(*(now.*counter) - (before.*counter).value_or(0)) : std::nullopt;
    }
    reading.use.hitRate.reset();
    m_latest = state;
    m_fault.clear();
    keep(std::move(reading));
}

void ServerWatch::addFault(double seconds, std::string why) {
    m_fault = std::move(why);
    keep({.seconds = seconds});
}

void ServerWatch::keep(Reading reading) {
    if (m_readings.size() == mostReadings)
        m_readings.pop_front();
    m_readings.push_back(std::move(reading));
}

} // namespace kvatlas
