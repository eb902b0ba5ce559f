#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace kvatlas {

/// A report, with the pictures that it links to.
struct ReportFile {
    struct Beside {
        std::string name;
        std::string content;
    };

    std::string content;
    std::vector<Beside> pictures;
};

/// By which a picture of ours is told from another file of its name.
inline constexpr std::string_view linkedPictureId = "kvatlas-picture";

/// Whether files can lie beside it, as they cannot beside /dev/stdout or a pipe.
[[nodiscard]] bool hasRoomBeside(const std::filesystem::path& path);

/// Replaces all the files or none. Throws OutputError.
void writeReportFile(const std::filesystem::path& path, const ReportFile& file);

} // namespace kvatlas
