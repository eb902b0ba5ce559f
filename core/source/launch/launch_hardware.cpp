#include "source/launch/launch_hardware.h"

#include "base/errors.h"
#include "base/scan.h"
#include "base/text.h"
#include "engines/engines.h"
#include "plan/accelerator.h"
#include "source/device_names.h"
#include "source/hardware_words.h"
#include "source/launch/deployments/docker_run.h"
#include "source/options/options.h"
#include "source/placeholders.h"

#include <array>
#include <fmt/core.h>

namespace kvatlas {
namespace {

struct NamedBy {
    std::string_view words;
    std::string_view name;
};

/// Clouds' names for machines and cards that lack the card's own. The first that fits counts; an empty name is of a
/// card that is not listed.
constexpr auto cloudNames = std::to_array<NamedBy>({
    {"p4d", "a100-40gb"},
    {"p4de", "a100"},
    {"p5", "h100"},
    {"p5e", "h200"},
    {"p5en", "h200"},
    {"g4dn", "t4"},
    {"g5", "a10g"},
    {"g6", "l4"},
    {"g6e", "l40s"},
    {"g7e", "rtx-pro-6000"},
    {"a2 highgpu", "a100-40gb"},
    {"a2 ultragpu", "a100"},
    {"a3 highgpu", "h100"},
    {"a3 megagpu", "h100"},
    {"a3 ultragpu", "h200"},
    {"a4 highgpu", "b200"},
    {"g2 standard", "l4"},
    {"g4 standard", "rtx-pro-6000"},
    {"nvidia tesla a100", "a100-40gb"},
    {"nvidia tesla v100", ""},
    {"tpu v5 lite", "tpu-v5e"},
    {"tpu7x", "tpu-v7"},
    {"a100 40", "a100-40gb"},
});

/// Words of images, resources, devices and variables. These are not modelled.
constexpr auto otherPlatforms = std::to_array<NamedBy>({
    {"cpu", "the CPU"},         {"xeon", "the CPU"},       {"openvino", "the CPU"},
    {"gaudi", "Gaudi"},         {"habana", "Gaudi"},       {"hpu", "Gaudi"},
    {"xpu", "an Intel GPU"},    {"i915", "an Intel GPU"},  {"gpu intel com", "an Intel GPU"},
    {"neuron", "AWS Neuron"},   {"neuronx", "AWS Neuron"}, {"inf2", "AWS Neuron"},
    {"trn1", "AWS Neuron"},     {"trn2", "AWS Neuron"},    {"spyre", "Spyre"},
    {"metal", "Apple silicon"}, {"kunlun", "Kunlun"},      {"metax", "MetaX"},
    {"dtk", "Hygon DCU"},       {"mlu", "Cambricon MLU"},
});

/// The usual card of each other platform that is.
constexpr auto platformSigns = std::to_array<NamedBy>({
    {"rocm", "mi300x"},
    {"amd com", "mi300x"},
    {"dev kfd", "mi300x"},
    {"type amd", "mi300x"},
    {"hip visible", "mi300x"},
    {"rocr visible", "mi300x"},
    {"google com tpu", "tpu-v6e"},
    {"tpu", "tpu-v6e"},
    {"ascend", "ascend-910b"},
    {"cann", "ascend-910b"},
    {"davinci manager", "ascend-910b"},
});

const NamedBy* firstNamed(std::span<const NamedBy> table, const std::string& spaced) {
    const auto found = std::ranges::find_if(table, [&](const NamedBy& row) { return hasWords(spaced, row.words); });
    return found == table.end() ? nullptr : &*found;
}

/// The card that has the most words of its name in the label, and no others. Empty if there is none, or if the label
/// gives another size.
std::string cardOfLabel(const std::string& spaced) {
    const Accelerator* best = nullptr;
    for (const Accelerator& card : accelerators()) {
        const bool fits = (!card.part.empty() && hasWords(spaced, card.part)) ||
                          std::ranges::all_of(scan::split(card.name, '-'), [&](std::string_view word) {
                              return word == "radeon" || word == "rtx" || hasWords(spaced, word);
                          });
        if (fits && (best == nullptr || card.name.size() > best->name.size()))
            best = &card;
    }
    if (best == nullptr || hasWords(spaced, "mig"))
        return "";
    for (const std::string_view word : scan::split(spaced, ' ')) {
        const std::optional<Count> size =
            word.ends_with("gb") ? parseCount(word.substr(0, word.size() - 2)) : std::nullopt;
        if (size && *size < 1024 && best->memory.distanceTo(GiB * *size) > best->memory / 6)
            return "";
    }
    return best->name;
}

bool isNamedBeside(const SourceHints& hints, Option option) {
    std::vector<std::string> words = hints.words;
    return !takeOptions(words, option).empty();
}

/// Empty if no label names a listed card.
std::string selectedCard(const CardClues& clues, Scenario& scenario) {
    std::vector<std::string> cards;
    std::string unknown;
    for (const std::string& label : clues.labels) {
        const std::string key = scan::lowered(label.substr(0, label.find('=')));
        const std::string value = spacedWords(scan::after(label, "="));
        const bool isMachine = scan::holds(key, "instance") || scan::holds(key, "machine");
        const bool isCard = key.ends_with("accelerator") || key.ends_with("product") || key.ends_with("gpu-name") ||
                            key.ends_with("product-name") || key.ends_with("instance-type") || key.ends_with("family");
        const NamedBy* cloud = isMachine || isCard ? firstNamed(cloudNames, value) : nullptr;
        const std::string card = cloud != nullptr ? std::string(cloud->name) : cardOfLabel(value);
        if (!card.empty() && std::ranges::count(cards, card) == 0)
            cards.push_back(card);
        else if (card.empty() && isCard)
            unknown = scan::after(label, "=");
    }
    if (cards.size() > 1) {
        scenario.addCaveat(
            fmt::format("The node selector allows {}; this is for the first, and --accelerator picks another.",
                        joined(cards, ", ")));
    } else if (cards.empty() && !unknown.empty()) {
        scenario.addCaveat(fmt::format("The node selector asks for {}, which is not a card that kvatlas lists, so the "
                                       "usual one is assumed. Give --accelerator and --device-gib.",
                                       unknown));
    } else if (!cards.empty()) {
        scenario.addRemark(fmt::format("The node selector names the {}.", findAccelerator(cards.front()).title));
    }
    return cards.empty() ? "" : cards.front();
}

void takeRelease(const Launch& launch, Scenario& scenario) {
    const ImageContents image = launch.family->launcher()
                                    .contentsOf(launch.site.image)
                                    .value_or(ImageContents{std::string(launch.family->bareNames().front())});
    scenario.engine = image.engine;
    for (const Note& note : image.notes)
        scenario.addNote(note);
    if (const std::string_view open = findPlaceholder(launch.site.image); !open.empty() && image.notes.empty()) {
        scenario.addCaveat(
            fmt::format("The image has {:.60} in its name, so the newest release is assumed; --engine names another.",
                        OpenValue(open).name));
    }
}

InputError otherPlatformError(const Launch& launch, std::string_view platform) {
    return InputError(
        fmt::format("kvatlas does not model {} on {}; to plan the same flags for another card, give --accelerator",
                    launch.family->title(), platform));
}

std::optional<Count> cardsGiven(const Launch& launch, const LaunchFacts& facts) {
    const CardClues& clues = launch.site.cards;
    if (clues.hasOtherNodes || facts.spansNodes)
        return std::nullopt;
    // The container toolkit's variable may give it others than it asked for.
    std::optional<Count> count = launch.environment.contains("NVIDIA_VISIBLE_DEVICES") ? std::nullopt : clues.count;
    if (const auto visible = launch.environment.find("CUDA_VISIBLE_DEVICES"); visible != launch.environment.end()) {
        if (const std::optional<Count> listed = devicesIn(visible->second))
            count = std::min(count.value_or(*listed), *listed);
    }
    return count > 0U ? count : std::nullopt;
}

} // namespace

Scenario scenarioOnHardware(const Launch& launch, const SourceHints& hints) {
    Scenario scenario{.engine = hints.engine, .hasOwnVariables = launch.site.isContained};
    const bool namesEngine = !hints.engine.empty() && &familyOf(hints.engine) == launch.family;
    if (!namesEngine)
        takeRelease(launch, scenario);
    const LaunchFacts facts = launch.family->launcher().factsOf(launch.words, launch.environment);
    scenario.cardLimit = cardsGiven(launch, facts);
    if (isNamedBeside(hints, Option::Accelerator))
        return scenario;

    const CardClues& clues = launch.site.cards;
    const std::string image =
        spacedWords(findPlaceholder(launch.site.image) == launch.site.image ? "" : launch.site.image);
    std::string signs = image + spacedWords(joined(std::vector(clues.signs.begin(), clues.signs.end()), " "));
    const bool isCuda = hasWords(signs, "nvidia com");
    for (const std::string& label : clues.labels)
        signs +=
            scan::holds(label, "instance") ? spacedWords(scan::replaced(scan::after(label, "="), "metal", "")) : "";
    if (const NamedBy* other = firstNamed(otherPlatforms, signs))
        throw otherPlatformError(launch, other->name);
    if (facts.runsOnCpu && !isCuda)
        throw otherPlatformError(launch, "the CPU");

    std::string card = selectedCard(clues, scenario);
    if (card.empty())
        card = cardOfLabel(spacedWords(scan::replaced(scan::after(launch.site.image, ":"), "mi35x", "mi355x")));
    for (const auto& [name, value] : launch.environment)
        signs += isCuda || value == "0" || value.empty() ? "" : spacedWords(name);
    const NamedBy* sign = card.empty() ? firstNamed(platformSigns, signs) : nullptr;
    if (card.empty() && sign == nullptr)
        return scenario;
    const Accelerator& chosen = findAccelerator(sign != nullptr ? sign->name : card);
    const std::string engine = engineOn(chosen.platform, scenario.engine);
    if (engine.empty())
        throw otherPlatformError(launch, chosen.platform == Platform::Rocm ? "ROCm" : chosen.title);
    if (namesEngine && engine != scenario.engine)
        return scenario;
    scenario.engine = engine;
    // A plugin knows its own usual card.
    if (sign == nullptr || isGpu(chosen.platform))
        scenario.accelerator = chosen.name;
    if (sign != nullptr && isGpu(chosen.platform))
        scenario.addRemark(fmt::format("The text is for ROCm and names no card, so the {} is assumed.", chosen.title));
    return scenario;
}

} // namespace kvatlas
