#include "engine/draft_source.h"

#include "base/files.h"
#include "model/user_families.h"

namespace kvatlas {

std::optional<DraftSource> localDraft(const std::optional<Speculation>& speculation) {
    namespace fs = std::filesystem;
    if (!speculation || !speculation->needsConfig())
        return std::nullopt;
    const std::string& name = speculation->model;
    std::error_code ignored;
    const fs::path file = fs::is_directory(name, ignored) ? fs::path(name) / "config.json" : fs::path(name);
    if (file.filename() != "config.json" || !fs::is_regular_file(file, ignored))
        return std::nullopt;
    return DraftSource{name, withUserFamilies(parseConfig(readFile(file), file.string()))};
}

} // namespace kvatlas
