// Runs each input that the fuzzer once found a fault with. FOLDER holds a folder for each parser.
#include "base/files.h"
#include "fuzz/parsers.h"

#include <fmt/core.h>

int main(int argc, char** argv) try {
    kvatlas::test::isolateParsers();
    int count = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(argc == 2 ? argv[1] : "")) {
        if (!entry.is_regular_file())
            continue;
        fmt::print(stderr, "{}\n", entry.path().string());
        kvatlas::test::exerciseParser(entry.path().parent_path().filename().string(), kvatlas::readFile(entry.path()));
        ++count;
    }
    return count > 0 ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
