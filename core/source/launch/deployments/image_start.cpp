#include "source/launch/deployments/image_start.h"

#include "base/scan.h"
#include "base/secrets.h"
#include "base/text.h"
#include "source/across/foreign_flags.h"
#include "source/launch/shell/programs.h"
#include "source/placeholders.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

bool isOtherProgram(std::string_view word) {
    const std::string_view program = scan::baseName(word);
    const EngineFamily* family = familyNamedIn(program);
    return program.starts_with("python") || program.ends_with(".sh") || program.ends_with(".py") || isShell(program) ||
           scan::isAmong(program, {"sleep", "tail", "ray", "nvidia-smi", "bench", "chat", "run-batch", "pip", "hf"}) ||
           (family != nullptr && program == family->launcher().program());
}

/// In an image of any name. Other servers have a --model too.
bool looksLikeEngineFlags(std::span<const std::string> words, const std::string& image) {
    return !scan::holdsAny(scan::lowered(image),
                           {"llama.cpp", "llama-cpp", "llamacpp", "ollama", "infinity", "whisper", "-sim",
                            "text-generation", "text-embeddings", "tabby", "bench", "router", "aphrodite"}) &&
           std::ranges::any_of(words,
                               [](const auto& word) { return word == "--model" || word.starts_with("--model="); });
}

const EngineFamily* familyOfContainer(const Container& container) {
    return container.engine != nullptr ? container.engine : familyOfImage(container.site.image);
}

} // namespace

const EngineFamily* familyOfImage(const std::string& image) {
    const std::string name = scan::lowered(image.substr(0, image.find('@')));
    const std::string_view base = scan::baseName(name);
    if (scan::holdsAny(base.substr(0, base.find(':')),
                       {"router", "proxy", "gateway", "exporter", "bench", "dashboard", "-sim"}))
        return nullptr;
    return familyNamedIn(base);
}

const EngineFamily* familyStartedBy(Container& container, std::span<const std::string> words) {
    if (words.empty() || isOtherProgram(words.front()))
        return nullptr;
    if (const EngineFamily* family = familyOfContainer(container))
        return family;
    if (container.isFragment ? flagNamesIn(joined(words, " ")).empty()
                             : !looksLikeEngineFlags(words, container.site.image))
        return nullptr;
    const EngineFamily& likeliest = likeliestFamily(words);
    if (!container.isFragment) {
        container.site.addNote(NoteKind::Unmodelled,
                               fmt::format("The image is taken to start {} with just these flags.", likeliest.title()));
    }
    return &likeliest;
}

std::string whyNoServer(const Container& container, std::span<const std::string> words) {
    const std::string label = container.site.names.empty() ? "the container" : joined(container.site.names, "/");
    if (!container.obstacle.empty())
        return fmt::format("{}: {}", label, container.obstacle);
    if (familyOfContainer(container) == nullptr)
        return "";
    if (words.empty()) {
        return fmt::format(
            "{} gives the server no arguments, so they come from its image or from whoever runs it; give "
            "the model and its flags instead",
            label);
    }
    return fmt::format("{} runs {:.60}, in which kvatlas finds no server command; give that command instead", label,
                       withoutSecrets(scan::firstLine(words.front())));
}

void noteUnusedFlags(Launch& launch, const Environment& environment) {
    const std::string line = joined(launch.words, " ");
    for (const auto& [name, value] : environment) {
        const std::vector<std::string> flags = flagNamesIn(value.starts_with("--") ? value : "");
        if (!flags.empty() && !scan::holds(line, flags.front()) &&
            launch.family->launcher().isFlagFileKey(flags.front().substr(2)))
            launch.words.push_back(unsureFlags(name, value));
    }
}

} // namespace kvatlas
