#pragma once

#include "base/bytes.h"

#include <functional>
#include <string>

namespace kvatlas {

struct Progress {
    std::string phase; ///< "Allocating", "Writing", "Checking"
    Bytes done;
    Bytes total;
};

/// Called often, on the thread that started the work. It stops the work by throwing Cancelled.
using ProgressSink = std::function<void(const Progress&)>;

} // namespace kvatlas
