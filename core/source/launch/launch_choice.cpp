#include "source/launch/launch_choice.h"

#include "base/errors.h"
#include "base/scan.h"
#include "base/text.h"
#include "engines/engines.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

/// By its flags, or else by the innermost name that tells.
ServerRole roleOf(const Launch& launch) {
    ServerRole role = launch.family->launcher().factsOf(launch.words, launch.environment).role;
    for (auto name = launch.site.names.rbegin(); role == ServerRole::Any && name != launch.site.names.rend(); ++name) {
        const std::string lower = scan::lowered(*name);
        if (scan::holds(lower, "prefill") != scan::holds(lower, "decode"))
            role = scan::holds(lower, "prefill") ? ServerRole::Prefill : ServerRole::Decode;
    }
    return role;
}

/// What --launch takes for it: a name that no other has, or else its number.
std::string labelOf(const std::vector<Launch>& launches, std::size_t place) {
    for (const std::string& name : launches[place].site.names) {
        const auto hasName = [&](const Launch& each) { return std::ranges::count(each.site.names, name) > 0; };
        if (std::ranges::count_if(launches, hasName) == 1 && !scan::holds(name, "$") && !scan::holds(name, "<"))
            return name;
    }
    return std::to_string(place + 1);
}

std::string labelsOf(const std::vector<Launch>& launches) {
    std::vector<std::string> labels;
    for (std::size_t place = 0; place < launches.size(); ++place)
        labels.push_back(labelOf(launches, place));
    return fmt::format("{:.300}", joined(labels, ", "));
}

std::optional<std::size_t> placeOf(const LaunchChoice& choice, const std::vector<Launch>& launches) {
    const ServerRole role = choice.name == "prefill"  ? ServerRole::Prefill
                            : choice.name == "decode" ? ServerRole::Decode
                                                      : choice.role;
    for (std::size_t place = 0; place < launches.size(); ++place) {
        if (std::ranges::count(launches[place].site.names, choice.name) > 0 || choice.name == std::to_string(place + 1))
            return place;
    }
    const auto found = std::ranges::find(launches, role, roleOf);
    if (role == ServerRole::Any || found == launches.end())
        return std::nullopt;
    return found - launches.begin();
}

bool areAlike(const Launch& one, const Launch& other) {
    return one.words == other.words && one.site.image == other.site.image &&
           one.site.cards.labels == other.site.cards.labels && one.obstacle == other.obstacle &&
           std::ranges::all_of(std::array{std::pair(&one, &other), std::pair(&other, &one)}, [](auto pair) {
               return std::ranges::all_of(pair.first->environment, [&](const auto& variable) {
                   const auto same = pair.second->environment.find(variable.first);
                   return !affectsAnyPlan(variable.first) ||
                          (same != pair.second->environment.end() && *same == variable);
               });
           });
}

} // namespace

std::vector<Launch> chooseLaunches(FoundLaunches found, const std::string& origin, const SourceHints& hints) {
    std::vector<Launch>& launches = found.launches;
    const auto isStarted = [](const Launch& each) { return each.writtenTo.empty(); };
    // A launch that is only written down does not stand in for one that cannot be read.
    if (std::ranges::none_of(launches, isStarted) && !found.unread.empty())
        throw InputError(found.unread.front());
    const auto prefer = [&](const auto& isPreferred) {
        if (std::ranges::any_of(launches, isPreferred))
            std::erase_if(launches, std::not_fn(isPreferred));
    };
    // Prose names the bare command. Of a text that starts several engines, --engine picks one.
    prefer([](const Launch& each) { return !each.words.empty() || !each.obstacle.empty(); });
    const auto written = std::ranges::find_if_not(launches, isStarted);
    const std::string unrun = written == launches.end() ? "" : written->writtenTo;
    prefer(isStarted);
    prefer([&](const Launch& each) { return !hints.engine.empty() && each.family == &familyOf(hints.engine); });
    if (launches.empty())
        return {};

    std::vector<std::size_t> places;
    for (const LaunchChoice& choice : hints.launches) {
        if (const std::optional<std::size_t> place = placeOf(choice, launches))
            places.push_back(*place);
        else if (!choice.name.empty())
            throw InputError(
                fmt::format("--launch: {} has no launch {:.60}, but {}", origin, choice.name, labelsOf(launches)));
    }
    const bool isChosen = !places.empty() && places.size() == hints.launches.size();
    if (!isChosen)
        places = {0};
    const bool isMeant = isChosen && (launches.size() == places.size() || !hints.launches.front().name.empty());
    const bool isOneEngine =
        std::ranges::count(launches, launches.front().family, &Launch::family) == std::ssize(launches);
    std::vector<Launch> chosen;
    for (const std::size_t place : places) {
        Launch& launch = chosen.emplace_back(launches[place]);
        std::vector<Note> notes;
        if (std::ranges::any_of(launches, [&](const Launch& other) { return !areAlike(launch, other); })) {
            notes.push_back({isMeant ? NoteKind::Remark : NoteKind::Unmodelled,
                             fmt::format("The text starts {} {} times; this is {}. --launch picks among {}.",
                                         isOneEngine ? launch.family->title() : "a server", launches.size(),
                                         isChosen ? labelOf(launches, place) : "the first", labelsOf(launches))});
        }
        if (!isStarted(launch))
            notes.push_back({NoteKind::Remark,
                             fmt::format("The text writes this launch to {}, and starts none.", launch.writtenTo)});
        else if (!unrun.empty())
            notes.push_back(
                {NoteKind::Remark, fmt::format("A launch that is written to {} is not counted as a start.", unrun)});
        if (!found.unread.empty())
            notes.push_back(
                {NoteKind::Remark, fmt::format("Another part is not read: {:.300}.",
                                               scan::trimmed(scan::from(found.unread.front(), origin.size() + 1)))});
        launch.site.notes.insert(launch.site.notes.begin(), notes.begin(), notes.end());
    }
    return chosen;
}

} // namespace kvatlas
