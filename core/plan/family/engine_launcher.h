#pragma once

#include "base/bytes.h"
#include "plan/note.h"

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace kvatlas {

/// What an image or a pinned package says of the engine in it.
struct ImageContents {
    std::string engine;
    std::vector<Note> notes;
};

struct Accelerator;

enum class ServerRole { Any, Prefill, Decode };

/// What a command says of its deployment, before its flags are checked.
struct LaunchFacts {
    ServerRole role = ServerRole::Any;
    bool spansNodes = false; ///< Some of its ranks may run on other machines.
    bool runsOnCpu = false;
};

/// How commands, images and launch files name an engine.
class EngineLauncher {
public:
    virtual ~EngineLauncher() = default;

    /// The program, whose name every command and image of the engine holds: "vllm".
    [[nodiscard]] virtual std::string_view program() const = 0;
    /// "vllm serve"
    [[nodiscard]] virtual std::string_view command() const = 0;
    /// Where the server's own arguments begin, if the words start it at their first. There is at least one word.
    [[nodiscard]] virtual std::optional<std::size_t> argumentsAt(std::span<const std::string> words) const = 0;
    /// Whether pip installs the engine under this name.
    [[nodiscard]] virtual bool isPackage(std::string_view name) const = 0;
    /// Of "registry/name:tag", or of a package as "name:version". Nothing if it is not of this engine.
    [[nodiscard]] virtual std::optional<ImageContents> contentsOf(std::string_view image) const = 0;
    /// The flag that reads more flags from a YAML file, and whether such a file can have this key.
    [[nodiscard]] virtual std::string_view flagFileFlag() const = 0;
    [[nodiscard]] virtual bool isFlagFileKey(const std::string& key) const = 0;

    [[nodiscard]] virtual LaunchFacts factsOf(std::span<const std::string> words,
                                              const std::map<std::string, std::string>& variables) const = 0;
    /// The variable whose flags KServe's templates add to the command. Empty if they start another engine.
    [[nodiscard]] virtual std::string_view kserveFlagsVariable() const { return ""; }
    /// The variables, each with a value to try, that can change how much some model's cache holds or lift a refusal.
    [[nodiscard]] virtual std::vector<std::pair<std::string, std::string>> weightyVariables() const { return {}; }

    /// The classes that start the engine within a Python program, and the keyword that gives them the model.
    [[nodiscard]] virtual std::vector<std::string_view> pythonClasses() const = 0;
    [[nodiscard]] virtual std::string_view modelKeyword() const = 0;
    /// The flag that says the same as such a keyword, with its values. None if the value is the default.
    [[nodiscard]] virtual std::vector<std::string> keywordWords(const std::string& keyword,
                                                                const nlohmann::json& value) const = 0;
    /// The tokens that those classes batch by default, if the server's default may be less.
    [[nodiscard]] virtual std::optional<Count> pythonBatch(const Accelerator& /*card*/) const { return std::nullopt; }
};

/// A program's name, without its folder, systemd's "ExecStart=" or a notebook's "!".
[[nodiscard]] inline std::string_view programIn(std::string_view word) {
    return word.substr(word.find_last_of("/=!`") + 1);
}

} // namespace kvatlas
