#pragma once

#include "pipeline/result.h"

#include <filesystem>
#include <map>

namespace kvatlas {

/// Takes absolute paths out of what is given to others. A path becomes relative to the working folder, or else to `~`,
/// so that it still leads to its file from there. One that neither is near keeps only its name.
class PathHider {
public:
    /// For this process's working folder and home.
    PathHider();

    /// A copy without them. Call it first: only a result tells where a path with spaces ends.
    [[nodiscard]] std::shared_ptr<const Result> result(const Result& original);
    [[nodiscard]] std::string text(std::string_view original);
    /// In every string of a JSON text.
    [[nodiscard]] std::string json(std::string_view original);

    /// Those of the results' inputs that were cut to a name, and so no longer lead to their file.
    [[nodiscard]] const std::vector<std::string>& lostInputs() const { return m_lostInputs; }

private:
    struct Hidden {
        std::string text;
        bool isLost = false;
    };

    const Hidden& hidden(const std::string& path);
    [[nodiscard]] std::optional<std::filesystem::path> fromHere(const std::filesystem::path& path) const;
    [[nodiscard]] std::string distinctName(const std::filesystem::path& path) const;
    /// Of the path that `rest` starts with; 0 if it is none.
    [[nodiscard]] std::size_t pathLength(std::string_view rest, char before, bool isCode) const;
    /// A word that may be a path as a whole, follow `--flag=`, or be JSON.
    void hideInput(std::string& word);
    void hideSetup(std::vector<std::string>& flags, Environment& environment);
    void hideIn(Result& copy);

    std::filesystem::path m_here;
    std::filesystem::path m_home;
    std::map<std::string, Hidden, std::less<>> m_hidden;
    std::vector<std::string> m_lostInputs;
};

} // namespace kvatlas
