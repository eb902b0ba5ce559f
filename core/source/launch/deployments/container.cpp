#include "source/launch/deployments/container.h"

#include "base/json_word.h"
#include "base/scan.h"
#include "base/secrets.h"
#include "engines/engines.h"
#include "source/shell_words.h"

#include <cstdlib>

namespace kvatlas {

void Container::setVariable(const std::string& name, std::string value) {
    site.budget->spend(name.size() + value.size());
    environment[name] = namesSecret(name) && !value.empty() ? std::string(hiddenSecret) : std::move(value);
}

void Container::passVariable(const std::string& name) {
    if (const char* value = std::getenv(name.c_str()))
        setVariable(name, value);
}

void Container::missVariables(MissingPart part) {
    std::string what = part.what;
    if (site.miss(std::move(part)))
        unseenVariables = std::move(what);
}

std::vector<std::string> commandWords(const YamlNode& command) {
    if (command.kind != YamlNode::Kind::List)
        return splitWords(command.text);
    std::vector<std::string> words;
    for (const YamlNode& item : command.children) {
        // People write a flag and its value as one item, and some charts split it for them.
        const std::string word(item.children.empty() ? item.text : wordOf(toJson(item)));
        const std::string_view bare = scan::trimmed(word);
        if (bare.starts_with("--") && bare.find_first_of(" \n") < bare.find('='))
            std::ranges::move(splitWords(bare), std::back_inserter(words));
        else
            words.emplace_back(bare);
    }
    return words;
}

const EngineFamily* familyNamedIn(std::string_view text) {
    const auto families = engineFamilies();
    const auto found = std::ranges::find_if(
        families, [&](const EngineFamily* family) { return scan::holds(text, family->launcher().program()); });
    return found == families.end() ? nullptr : *found;
}

} // namespace kvatlas
