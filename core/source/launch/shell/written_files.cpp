#include "source/launch/shell/written_files.h"

#include "base/secrets.h"
#include "source/launch/shell/programs.h"

namespace kvatlas {
namespace {

/// Some tools find their file by themselves, and systemctl takes a unit without its suffix.
bool mayRunFile(std::string_view word, std::string_view file) {
    const std::string_view name = programIn(word);
    return name == file || (file.ends_with(".service") && name == file.substr(0, file.rfind('.'))) ||
           (scan::isAmong(name, {"compose", "docker-compose"}) && scan::holdsAny(file, {"compose", "Dockerfile"})) ||
           (name == "build" && scan::holdsAny(file, {"Dockerfile", "Containerfile"})) ||
           (name == "supervisorctl" && file.ends_with(".conf"));
}

} // namespace

void WrittenFiles::write(std::string_view path, bool appends, std::span<Launch> launches, std::size_t first) {
    const std::string name(scan::baseName(path));
    if (!appends)
        m_launches.erase(name);
    for (std::size_t place = first; place < launches.size(); ++place) {
        if (launches[place].writtenTo.empty()) {
            launches[place].writtenTo = withoutSecrets(name.substr(0, 80));
            m_launches[name].push_back(place);
        }
    }
}

void WrittenFiles::run(std::span<const std::string> words, std::span<Launch> launches) const {
    if (onlyHandlesFiles(words))
        return;
    for (const auto& file : m_launches) {
        if (std::ranges::none_of(words, [&](const std::string& word) { return mayRunFile(word, file.first); }))
            continue;
        for (const std::size_t place : file.second) {
            if (place < launches.size())
                launches[place].writtenTo.clear();
        }
    }
}

} // namespace kvatlas
