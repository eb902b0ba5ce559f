#include "document/listings.h"

#include "base/text.h"
#include "document/json_writer.h"
#include "source/arguments.h"

namespace kvatlas {

std::string listingJson(const std::vector<DeviceInfo>& devices) {
    return json::toLines(json::Writer::from(devices), 1);
}

std::string listingJson(const std::vector<Sample>& samples) {
    json::Output list = json::Output::array();
    for (const Sample& sample : samples) {
        std::string command = commandLine(sample.scenario, sample.observation, sample.workload ? "replay" : "inspect");
        if (sample.workload)
            command += " " + joined(workloadWords(*sample.workload), " ");
        list.push_back({{"name", sample.name},
                        {"title", sample.title},
                        {"lesson", sample.lesson},
                        {"question", sample.question},
                        {"command", std::move(command)}});
    }
    return json::toLines(list, 1);
}

std::string listingJson(const std::vector<NamedChange>& changes) {
    json::Output list = json::Output::array();
    for (const auto& [engine, name, description, file] : changes)
        list.push_back({{"engine", engine}, {"name", name}, {"description", description}, {"file", file}});
    return json::toLines(list, 1);
}

std::string listingJson(const std::vector<Choice>& choices) {
    json::Output list = json::Output::array();
    for (const Choice& choice : choices) {
        list.push_back({{"name", choice.name}, {"description", choice.description}});
        if (choice.verifiedCases) {
            list.back()["verified_cases"] = *choice.verifiedCases;
            list.back()["cases"] = choice.cases;
        }
    }
    return json::toLines(list, 1);
}

} // namespace kvatlas
