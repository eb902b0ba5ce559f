#include "gui_program.h"

#include "base/files.h"
#include "commands.h"

#include <cstring>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace kvatlas::cli {
namespace {

/// The one beside this program, else whichever PATH has.
std::string guiProgram() {
    std::error_code ignored;
    const auto sibling = std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename("kvatlas-gui");
    return std::filesystem::exists(sibling, ignored) ? sibling.string() : "kvatlas-gui";
}

std::vector<char*> argumentVector(Words& words) {
    std::vector<char*> pointers;
    for (std::string& word : words)
        pointers.push_back(word.data());
    pointers.push_back(nullptr);
    return pointers;
}

OutputError cannotRunGui(std::string_view purpose, int error) {
    return OutputError(fmt::format("{} needs the program kvatlas-gui, which {}; the other formats do not", purpose,
                                   error == ENOENT ? "is not installed beside kvatlas or on PATH"
                                                   : fmt::format("cannot be run ({})", std::strerror(error))));
}

/// A file without a name. Unlike a pipe it never fills, so neither side can block the other.
class MemoryFile {
public:
    MemoryFile() : m_descriptor(memfd_create("kvatlas", MFD_CLOEXEC)) {
        if (m_descriptor < 0)
            throw OutputError(fmt::format("cannot make a temporary file: {}", std::strerror(errno)));
    }
    MemoryFile(const MemoryFile&) = delete;
    MemoryFile& operator=(const MemoryFile&) = delete;
    ~MemoryFile() { close(m_descriptor); }

    [[nodiscard]] int descriptor() const { return m_descriptor; }
    [[nodiscard]] std::string content() const { return readFile(fmt::format("/proc/self/fd/{}", m_descriptor)); }

    void fill(std::string_view content) const {
        if (pwrite(m_descriptor, content.data(), content.size(), 0) != std::ssize(content))
            throw OutputError(fmt::format("cannot write a temporary file: {}", std::strerror(errno)));
    }

private:
    int m_descriptor;
};

} // namespace

std::string renderWithGui(std::string_view format, std::string_view savedResult, const Words& options) {
    const MemoryFile input;
    const MemoryFile output;
    input.fill(savedResult);
    Words words = {guiProgram(), "--render", std::string(format)};
    words.insert(words.end(), options.begin(), options.end());
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input.descriptor(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
    pid_t child = 0;
    const int error =
        posix_spawnp(&child, words.front().c_str(), &actions, nullptr, argumentVector(words).data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0)
        throw cannotRunGui(fmt::format("--format {}", format), error);
    int status = 0;
    if (waitpid(child, &status, 0) != child || status != 0)
        throw OutputError(fmt::format("kvatlas-gui could not draw the {} report", format));
    return output.content();
}

ExitStatus runOpen(Words words) {
    words.insert(words.begin(), guiProgram());
    execvp(words.front().c_str(), argumentVector(words).data());
    throw cannotRunGui("the window", errno);
}

} // namespace kvatlas::cli
