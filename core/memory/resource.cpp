#include "memory/resource.h"

#include "base/text.h"

#include <fmt/core.h>

namespace kvatlas {

OutOfMemory::OutOfMemory(Bytes askedFor, Bytes wasFree)
    : DeviceError(fmt::format("out of memory: asked for {} with {} free", toText(askedFor), toText(wasFree))),
      asked(askedFor),
      free(wasFree) {}

} // namespace kvatlas
