#pragma once

#include "source/launch/site.h"
#include "source/launch/yaml_file.h"

namespace kvatlas {

/// What a runtime is asked to start, whichever tool asks it. The tool's own variables are filled in.
struct Container {
    Site site;
    std::optional<std::vector<std::string>> entrypoint; ///< None for the image's.
    std::vector<std::string> arguments;
    Environment environment;
    std::string unseenVariables;          ///< What may set more of them, if that cannot be read.
    const EngineFamily* engine = nullptr; ///< The one that the platform starts, whatever the image is called.
    bool isFragment = false;              ///< Cut from a manifest that was said to be an engine's.
    std::string obstacle;                 ///< Why it cannot be answered for, if it starts an engine.

    void setVariable(const std::string& name, std::string value);
    /// As `-e NAME` does: with the value that it has where kvatlas runs, if any.
    void passVariable(const std::string& name);
    void missVariables(MissingPart part);
};

/// A list's items, or the words of a string. Throws InputError.
[[nodiscard]] std::vector<std::string> commandWords(const YamlNode& command);

/// The first whose program the text names; null if there is none.
[[nodiscard]] const EngineFamily* familyNamedIn(std::string_view text);

} // namespace kvatlas
