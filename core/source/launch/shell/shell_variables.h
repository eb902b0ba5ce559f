#pragma once

#include "source/launch/shell/shell_syntax.h"
#include "source/launch/site.h"

namespace kvatlas {

[[nodiscard]] std::optional<std::pair<std::string, std::string>> splitAssignment(std::string_view word);

/// What a text has set so far. A value that only running it would tell is a placeholder that says why, and a variable
/// that it does not set stays as it was written. The arguments of a script or a function are the array "@".
class ShellVariables {
public:
    /// Where a text stands, which decides what escapes a dollar.
    enum class Quoting { Double, HereDocument, Compose };

    explicit ShellVariables(std::shared_ptr<ReadingBudget> budget) : m_budget(std::move(budget)) {}

    void set(const std::string& name, std::string value);
    void setArray(const std::string& name, std::vector<std::string> items);
    void setExported(const Environment& variables);
    void exportName(const std::string& name, bool isExported);
    void unset(const std::string& name);
    /// Something that cannot be read may have set any variable. `reason` completes "is not known, as ...".
    void doubtAll(std::string reason);

    /// Between these, what is set is certain. After a branch it is not, and after a subshell it is undone.
    void openBranch() { m_scopes.push_back({.kind = Scope::Kind::Branch}); }
    void openSubshell() { m_scopes.push_back({.kind = Scope::Kind::Subshell}); }
    void openFunction() { m_scopes.push_back({.kind = Scope::Kind::Function}); }
    void otherwise();
    void close();
    /// Undoes what is set under this name when the innermost function closes.
    void makeLocal(const std::string& name);

    /// `splits` is false for an assignment, which is always one word.
    [[nodiscard]] std::vector<std::string> expand(const ShellWord& word, bool splits);
    [[nodiscard]] std::string expand(std::string_view text, Quoting quoting);
    /// Empty if it is not set.
    [[nodiscard]] std::vector<std::string> itemsOf(const std::string& name) const;
    [[nodiscard]] bool has(const std::string& name) const { return m_values.contains(name); }
    [[nodiscard]] Environment exported() const;
    [[nodiscard]] std::vector<std::string> unexportedNames() const;
    /// What a child process starts with.
    [[nodiscard]] ShellVariables inherited() const;

    std::set<std::string> defaulted; ///< Those that took the default of a ${NAME:-default}.
    bool exportsAll = false;         ///< set -a

private:
    struct Value {
        std::vector<std::string> items;
        bool isArray = false;
        bool isExported = false;
        int doubts = 0; ///< How many there had been when it was set.
    };
    struct Scope {
        enum class Kind { Branch, Subshell, Function };

        Kind kind;
        std::map<std::string, std::optional<Value>> before;
        std::map<std::string, std::vector<Value>> outcomes; ///< Of the alternatives so far.
    };

    void store(const std::string& name, std::optional<Value> value);
    [[nodiscard]] std::optional<Value> find(const std::string& name) const;
    [[nodiscard]] Value merged(const std::string& name, const std::optional<Value>& before,
                               const std::vector<Value>& outcomes) const;
    [[nodiscard]] Value evaluate(std::string_view written, Quoting quoting);

    std::shared_ptr<ReadingBudget> m_budget;
    std::map<std::string, Value> m_values;
    std::vector<Scope> m_scopes;
    std::string m_doubt;
    int m_doubts = 0;
    int m_depth = 0; ///< Of defaults within defaults.
};

} // namespace kvatlas
