// libFuzzer's entry points. KVATLAS_PARSER names the parser; see scripts/fuzz.py.
#include "fuzz/parsers.h"

#include <cstdint>
#include <cstdlib>

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
    kvatlas::test::isolateParsers();
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const char* const parser = std::getenv("KVATLAS_PARSER");
    kvatlas::test::exerciseParser(parser != nullptr ? parser : "", {reinterpret_cast<const char*>(data), size});
    return 0;
}
