#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace kvatlas {

/// A file of resources/ or samples/, built into the program.
struct EmbeddedFile {
    std::string_view path; ///< From the project's root: "resources/accelerators.json".
    std::string_view content;
};

/// Sorted by path.
[[nodiscard]] std::span<const EmbeddedFile> embeddedFiles();

[[nodiscard]] inline std::string_view embeddedFile(std::string_view path) {
    for (const EmbeddedFile& file : embeddedFiles()) {
        if (file.path == path)
            return file.content;
    }
    throw std::logic_error(std::string(path) + " is not built in");
}

} // namespace kvatlas
