#pragma once

#include "source/launch/site.h"

#include <span>

namespace kvatlas {

/// The files that a script writes from here-documents. A launch in one is started only if a later command runs it.
class WrittenFiles {
public:
    /// Marks the launches from `first` on as only written to that file.
    void write(std::string_view path, bool appends, std::span<Launch> launches, std::size_t first);
    /// For a command that has not been followed into its script: unmarks those of the files that it may run.
    void run(std::span<const std::string> words, std::span<Launch> launches) const;

private:
    std::map<std::string, std::vector<std::size_t>> m_launches; ///< Those that each file holds now, by its name.
};

} // namespace kvatlas
