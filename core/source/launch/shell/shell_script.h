#pragma once

#include "source/launch/shell/shell_variables.h"

#include <functional>

namespace kvatlas {

/// A command that is not the shell's own, with its words expanded.
struct ShellCommand {
    std::vector<std::string> words;   ///< The assignments before its program too.
    std::optional<std::string> input; ///< A here-document.
    std::string output;               ///< The file that it writes; empty if there is none.
    bool appends = false;
    bool isPiped = false;
    std::optional<DroppedFlags> dropped; ///< By a broken continuation. They are among the words.
};

/// Goes through a script once, as it is pasted from a terminal or a page. Nothing is run and no condition is tested:
/// every branch is visited, and what it sets is unsure afterwards. Everything here throws InputError.
class ShellScript {
public:
    using Visitor = std::function<void(const ShellCommand&)>;

    /// The site has the files that the script may source, and takes the notes on those that it lacks.
    ShellScript(ShellVariables& variables, Site& site, Visitor visit)
        : m_variables(variables), m_site(site), m_visit(std::move(visit)) {}

    void read(std::string_view text);
    /// Visits the functions that nothing has called, with unknown arguments.
    void readUncalledFunctions();

private:
    using Steps = std::shared_ptr<const std::vector<ShellStep>>;
    struct Function {
        Steps steps;
        std::size_t heading = 0;
        bool isCalled = false;
        bool isRunning = false;
    };

    void walk(const Steps& steps, std::size_t first, std::size_t end);
    void readCommand(const ShellStep& step);
    void assign(const ShellWord& word, std::string_view declaration);
    bool readBuiltin(std::span<const std::string> words);
    void readSourced(const std::string& path);
    void missVariables(const MissingPart& part);
    void call(const std::string& name, const Environment& given, std::vector<std::string> arguments);

    ShellVariables& m_variables;
    Site& m_site;
    Visitor m_visit;
    std::map<std::string, Function> m_functions;
    int m_depth = 0;
    bool m_hasMoved = false; ///< To a folder that may not be its own.
    bool m_isFile = false;   ///< It has a #! line or runs in a container, so pasting has not changed it.
};

} // namespace kvatlas
