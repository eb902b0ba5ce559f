#include "base/files.h"

#include "base/file_reader.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <fmt/core.h>
#include <memory>
#include <mutex>
#include <set>
#include <system_error>
#include <unistd.h>

namespace kvatlas {
namespace {

namespace fs = std::filesystem;

struct FileCloser {
    void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

std::error_code lastError() {
    return {errno, std::generic_category()};
}

bool writeAll(std::FILE* file, std::string_view content) {
    return std::fwrite(content.data(), 1, content.size(), file) == content.size() && std::fflush(file) == 0;
}

std::error_code writeInPlace(const fs::path& path, std::string_view content) {
    const File file(std::fopen(path.c_str(), "wb"));
    return file && writeAll(file.get(), content) ? std::error_code() : lastError();
}

/// Ctrl+C waits while this lives, so that it leaves no half-written draft behind.
class HeldInterrupts {
public:
    HeldInterrupts() {
        sigset_t interrupts;
        sigemptyset(&interrupts);
        sigaddset(&interrupts, SIGINT);
        sigaddset(&interrupts, SIGTERM);
        pthread_sigmask(SIG_BLOCK, &interrupts, &m_before);
    }
    HeldInterrupts(const HeldInterrupts&) = delete;
    HeldInterrupts& operator=(const HeldInterrupts&) = delete;
    ~HeldInterrupts() { pthread_sigmask(SIG_SETMASK, &m_before, nullptr); }

private:
    sigset_t m_before{};
};

std::error_code replaceAtomically(const fs::path& path, const fs::file_status& old, std::string_view content) {
    const HeldInterrupts held;
    std::error_code error;
    const fs::path target = fs::weakly_canonical(path, error); // A link keeps pointing at the result.
    if (error)
        return error;
    const fs::path draft = target.parent_path() / fmt::format(".kvatlas-{}.part", getpid());
    const File file(std::fopen(draft.c_str(), "wbx"));
    if (!file)
        return lastError();
    if (!writeAll(file.get(), content) || fsync(fileno(file.get())) != 0)
        error = lastError();
    if (!error && fs::exists(old))
        fs::permissions(draft, old.permissions(), error);
    if (!error)
        fs::rename(draft, target, error);
    if (error)
        std::remove(draft.c_str());
    return error;
}

/// Inputs are found in many ways, such as through a log or beside a config, but all are read here.
struct InputFiles {
    std::mutex lock;
    std::set<fs::path> paths;
};

InputFiles& inputFiles() {
    static InputFiles files;
    return files;
}

} // namespace

void noteInput(const fs::path& path) {
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored))
        return;
    const std::scoped_lock held(inputFiles().lock);
    inputFiles().paths.insert(fs::absolute(path, ignored));
}

void refuseToReplaceInput(const fs::path& path) {
    std::error_code ignored;
    const std::scoped_lock held(inputFiles().lock);
    if (std::ranges::any_of(inputFiles().paths,
                            [&](const fs::path& input) { return fs::equivalent(input, path, ignored); }))
        throw InputError(fmt::format("{} is an input, and would be overwritten; choose another name", path.string()));
}

void requireWritable(const fs::path& path) {
    using enum fs::perms;
    std::error_code ignored;
    const fs::file_status status = fs::status(path, ignored);
    // The superuser may write anything, so the mode is looked at too.
    if (fs::is_regular_file(status) && ((status.permissions() & (owner_write | group_write | others_write)) == none ||
                                        access(path.c_str(), W_OK) != 0))
        throw OutputError(fmt::format("cannot write {}: the file is read-only", path.string()));
}

std::string readFile(const fs::path& path, const LimitOfFile& limitOf) {
    FileReader file(path);
    std::string head;
    file.appendPiece(head);
    const Bytes limit = limitOf(head);
    return file.readRest(std::move(head), limit);
}

std::string readFile(const fs::path& path) {
    return readFile(path, [](std::string_view /*head*/) { return maxInputSize; });
}

void writeFile(const fs::path& path, std::string_view content) {
    requireWritable(path);
    std::error_code ignored;
    const fs::file_status old = fs::status(path, ignored);
    // Renaming over a device or a pipe would replace it.
    const bool isSpecial = fs::exists(old) && !fs::is_regular_file(old);
    if (const std::error_code error = isSpecial ? writeInPlace(path, content) : replaceAtomically(path, old, content))
        throw OutputError(fmt::format("cannot write {}: {}", path.string(), error.message()));
}

void writeStandardOutput(std::string_view content) {
    if (!writeAll(stdout, content))
        throw OutputError("cannot write to standard output: " + lastError().message());
}

} // namespace kvatlas
