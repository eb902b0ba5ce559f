#include "report/report_file.h"

#include "base/files.h"
#include "base/scan.h"

#include <fmt/core.h>
#include <fstream>
#include <mutex>
#include <unistd.h>

namespace kvatlas {
namespace {

void requireOwnPicture(const std::filesystem::path& path) {
    std::error_code ignored;
    const std::filesystem::file_status status = std::filesystem::symlink_status(path, ignored);
    if (!std::filesystem::exists(status))
        return;
    std::string head(256, ' ');
    if (std::filesystem::is_regular_file(status))
        std::ifstream(path).read(head.data(), std::ssize(head));
    if (!scan::holds(head, linkedPictureId)) {
        throw OutputError(fmt::format("cannot write {}: it is there, and is no report's picture; give the report "
                                      "another name",
                                      path.string()));
    }
    requireWritable(path);
}

} // namespace

bool hasRoomBeside(const std::filesystem::path& path) {
    std::error_code ignored;
    const std::filesystem::file_status status = std::filesystem::status(path, ignored);
    const bool isStream = path.parent_path() == "/dev" || path.parent_path().filename() == "fd";
    return !std::filesystem::exists(status) || (std::filesystem::is_regular_file(status) && !isStream);
}

void writeReportFile(const std::filesystem::path& path, const ReportFile& file) {
    // Drafts are named for the process, and each source of a window exports on a thread of its own.
    static std::mutex drafts;
    const std::scoped_lock held(drafts);
    const std::filesystem::path folder = path.parent_path();
    const auto draftOf = [&](std::size_t index) { return folder / fmt::format(".kvatlas-{}-{}.svg", getpid(), index); };
    requireWritable(path);
    for (const ReportFile::Beside& picture : file.pictures)
        requireOwnPicture(folder / picture.name);
    try {
        // All that needs room on the disk comes before the first picture is replaced.
        for (std::size_t index = 0; index < file.pictures.size(); ++index) {
            try {
                writeFile(draftOf(index), file.pictures[index].content);
            } catch (const OutputError& error) {
                throw OutputError(scan::replaced(error.what(), draftOf(index).string(), path.string()));
            }
        }
        writeFile(path, file.content);
        for (std::size_t index = 0; index < file.pictures.size(); ++index) {
            const std::filesystem::path target = folder / file.pictures[index].name;
            std::error_code error;
            std::filesystem::rename(draftOf(index), target, error);
            if (error)
                throw OutputError(fmt::format("cannot write {}: {}", target.string(), error.message()));
        }
    } catch (const OutputError&) {
        std::error_code ignored;
        for (std::size_t index = 0; index < file.pictures.size(); ++index)
            std::filesystem::remove(draftOf(index), ignored);
        throw;
    }
}

} // namespace kvatlas
