#include "engines/vllm/args/argparse/flag_table.h"

#include "base/embedded.h"

#include <nlohmann/json.hpp>

namespace kvatlas::vllm {
namespace {

FlagTable::ByName<FlagTable::Option> readOptions(const nlohmann::json& byArity) {
    FlagTable::ByName<FlagTable::Option> options;
    for (const auto& entry : byArity.items()) {
        const std::optional<Arity> arity = fromName<Arity>(entry.key());
        if (!arity)
            continue;
        for (const std::string name : entry.value()) {
            options[name] = {name, *arity, false};
            if (arity == Arity::Switch)
                options["--no-" + name.substr(2)] = {name, *arity, true};
            if (arity == Arity::Switch && name.starts_with("--enable-"))
                options.try_emplace("--dis" + name.substr(4), FlagTable::Option{name, *arity, true, true});
            if (arity == Arity::Switch && name.starts_with("--disable-"))
                options.try_emplace("--en" + name.substr(5), FlagTable::Option{name, *arity, true, true});
        }
    }
    return options;
}

FlagTable::ByName<FlagLifetime> readLifetimes(const nlohmann::json& data) {
    const auto releaseOf = [](const nlohmann::json& entry) { return Release{entry[0][0], entry[0][1], entry[0][2]}; };
    FlagTable::ByName<FlagLifetime> lifetimes;
    for (const nlohmann::json& entry : data["added"]) {
        for (const std::string name : entry[1])
            lifetimes[name].since = releaseOf(entry);
    }
    for (const nlohmann::json& entry : data["removed"]) {
        for (const std::string name : entry[1])
            lifetimes[name].until = releaseOf(entry);
    }
    return lifetimes;
}

} // namespace

const FlagTable& flagTable() {
    static const FlagTable table = [] {
        const nlohmann::json data = nlohmann::json::parse(embeddedFile("resources/serve_flags.json"));
        return FlagTable{.options = readOptions(data["arity"]),
                         .laterOptions = readOptions(data["later_releases"]),
                         .shortNames = data["spellings"]["short"],
                         .lenientNames = data["spellings"]["lenient"],
                         .lifetimes = readLifetimes(data),
                         .remedies = data["remedies"],
                         .secrets = data["values"]["secret"]};
    }();
    return table;
}

} // namespace kvatlas::vllm
