#include "document/listings.h"

#include "base/files.h"
#include "base/text.h"
#include "commands.h"
#include "devices.h"
#include "sites.h"
#include "source/options/options.h"

#include <fmt/core.h>

namespace kvatlas::cli {
namespace {

/// Prints the items as JSON, or as rows of a name and a description, under their headings if they have any.
template <typename Item, typename Describe>
ExitStatus printListing(Words& words, const std::vector<Item>& items, const Describe& describe,
                        std::string Item::* heading = nullptr) {
    const std::string format = takeOption(words, Option::ListingFormat).value_or("text");
    if (!words.empty())
        throw InputError(fmt::format("this command does not take '{}'", words.front()));
    if (format == "json") {
        writeStandardOutput(listingJson(items));
        return ExitStatus::Done;
    }
    std::size_t width = 0;
    for (const Item& item : items)
        width = std::max(width, describe(item).name.size());
    std::string text;
    std::string_view last;
    for (const Item& item : items) {
        if (heading != nullptr && item.*heading != last) {
            text += fmt::format("{}{}\n", text.empty() ? "" : "\n", item.*heading);
            last = item.*heading;
        }
        const Choice& row = describe(item);
        text += fmt::format("{}{:{}}  {}\n", last.empty() ? "" : "  ", row.name, width, row.description);
    }
    writeStandardOutput(text);
    return ExitStatus::Done;
}

} // namespace

Words enginesWithChanges() {
    Words names;
    for (const EngineFamily* family : engineFamilies()) {
        names.emplace_back(family->bareNames().front());
        for (const NamedChange& change : family->changes()) {
            if (change.engine != names.back())
                names.push_back(change.engine);
        }
    }
    return names;
}

ExitStatus runEngines(Words words) {
    return printListing(words, engineChoices(), [](const Choice& engine) {
        const std::string cases = engine.cases > 0
                                      ? fmt::format("{} of {} cases", engine.verifiedCases.value_or(0), engine.cases)
                                      : "no goldens";
        return Choice{engine.name, fmt::format("{:>16}  {}", cases, engine.description)};
    });
}

ExitStatus runChanges(Words words) {
    const std::optional<std::string> engine = takeOption(words, Option::ChangedEngine);
    std::vector<NamedChange> changes;
    for (const EngineFamily* family : engineFamilies()) {
        std::ranges::copy_if(family->changes(), std::back_inserter(changes), [&](const NamedChange& change) {
            return !engine || engine == family->bareNames().front() || engine == change.engine;
        });
    }
    // An empty list would say that a release changed nothing, even one that was never read.
    if (changes.empty())
        throw badOptionValue(Option::ChangedEngine, *engine, "one of " + joined(enginesWithChanges(), ", "));
    const auto describe = [](const NamedChange& change) {
        return Choice{change.name, fmt::format("{} ({})", change.description, change.file)};
    };
    return printListing(words, changes, describe, &NamedChange::engine);
}

ExitStatus runAccelerators(Words words) {
    return printListing(words, acceleratorChoices(), std::identity());
}

ExitStatus runDevices(Words words) {
    const std::string via = takeOption(words, Option::Via).value_or("");
    std::vector<DeviceInfo> devices = via.empty() ? listDevices() : std::vector<DeviceInfo>();
    std::ranges::move(listFrameworks(via, {}), std::back_inserter(devices));
    return printListing(words, devices, [](const DeviceInfo& device) {
        if (!device.unavailable.empty())
            return Choice{device.id, "unavailable: " + device.unavailable};
        const std::string room = device.knowsFree
                                     ? fmt::format(", {} free of {}", toText(device.free), toText(device.total))
                                 : device.total.isZero() ? ""
                                                         : ", " + toText(device.total);
        return Choice{device.id,
                      device.name + room + (device.framework.empty() ? "" : ", through " + device.framework)};
    });
}

ExitStatus runSamples(Words words) {
    const auto describe = [](const Sample& sample) {
        return Choice{std::string(samplePrefix) + sample.name,
                      fmt::format("{} ({})", sample.title, sample.scenario.modelName)};
    };
    return printListing(words, allSamples(), describe, &Sample::question);
}

} // namespace kvatlas::cli
