#pragma once

#include <dlfcn.h>

namespace kvatlas {

/// A call of the driver's own library, by its exported name; null if either is missing. Linking the library would stop
/// the program from starting without one, and the runtime's way to look a call up is newer than some drivers.
template <typename Function>
[[nodiscard]] Function findInDriver(const char* name) {
    static void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    return library != nullptr ? reinterpret_cast<Function>(dlsym(library, name)) : nullptr;
}

} // namespace kvatlas
