#pragma once

#include "plan/family/engine_family.h"
#include "plan/scenario.h"
#include "source/shell_lexer.h"

#include <filesystem>
#include <memory>
#include <set>

namespace kvatlas {

/// Variables, functions and included files let a small text stand for a vast one.
class ReadingBudget {
public:
    /// Throws InputError once it is spent.
    void spend(std::size_t bytes);

private:
    std::size_t m_spent = 0;
};

/// What a deployment says of its cards.
struct CardClues {
    std::vector<std::string> labels; ///< The values of a node selector; any one of them will do.
    std::set<std::string> signs;     ///< Resources, devices and variables, which may tell the maker.
    std::optional<Count> count;      ///< On this node.
    bool hasOtherNodes = false;
};

/// Flags that are written after the server's command, but do not reach it.
struct DroppedFlags {
    std::string cause;
    std::vector<std::string> names;
    bool mayBePasting = false; ///< The fault may have come with copying the text.
};

/// A file or a resource that a text names, and that is not at hand.
struct MissingPart {
    std::string name;         ///< As --assume takes it.
    std::string what;         ///< "the ConfigMap settings"
    bool addsFlags = false;   ///< If not, it can only set variables.
    bool staysOnHost = false; ///< The server's container gets none of those.
};

/// Of a file of variables, whose path may be left open too. `kind` is "the env_file".
[[nodiscard]] MissingPart missingFile(std::string_view kind, std::string_view path);

/// Where a command runs, and what has been learnt on the way to it.
struct Site {
    std::shared_ptr<ReadingBudget> budget = std::make_shared<ReadingBudget>();
    std::filesystem::path folder;   ///< The text's own.
    std::vector<std::string> names; ///< Of its workload, role and container, from the outside in.
    std::string image;              ///< Or the pinned package, as "name:version".
    std::string model;              ///< The one that the platform provides, whatever path the command has for it.
    bool isContained = false;       ///< It does not inherit the variables of the shell that kvatlas runs in.
    CardClues cards;
    std::vector<std::pair<std::string, std::string>> mounts; ///< A path on the host, and its name in the container.
    std::map<std::string, std::shared_ptr<const std::string>> files; ///< Those that the text itself holds, by name.
    std::set<std::string> defaulted;                                 ///< The variables that took their defaults.
    std::vector<Note> notes;
    std::optional<DroppedFlags> dropped;
    std::vector<MissingPart> missing;
    const Environment* assumed = nullptr; ///< --assume, which outlives the reading.

    void addName(std::string_view name);
    void addMount(std::string_view volume); ///< As in "./models:/models:ro".
    void addNote(NoteKind kind, std::string text);
    /// Returns whether it leaves anything open, which it does not if the user has assumed it to be empty.
    bool miss(MissingPart part);
    [[nodiscard]] bool assumesEmpty(const std::string& name) const {
        return assumed != nullptr && assumed->contains(name);
    }
    /// A copy, at its price.
    [[nodiscard]] Site inner() const;

    /// Where a path of the command may lie on this machine: through a mount, beside the text, or as it is.
    [[nodiscard]] std::vector<std::string> placesOf(const std::string& path) const;
    /// A script or a list of variables that the text holds or mounts, or that lies beside it. One that lies elsewhere
    /// on this machine need not be that of the machine meant. Throws InputError.
    [[nodiscard]] std::optional<std::string> companion(const std::string& path) const;
};

/// One start of an engine that a text describes.
struct Launch {
    const EngineFamily* family = nullptr;
    std::vector<std::string> words; ///< Those after the server's command.
    Environment environment;        ///< All that it is known to get.
    Site site;
    bool isPython = false;
    std::string obstacle;  ///< Why it cannot be answered for; empty if it can.
    std::string writtenTo; ///< The file that it is only written to; empty if the text goes on to start it.
};

} // namespace kvatlas
