#pragma once

#include "map/view.h"

#include <string>

// What connectors and kernels believe about a cache, as opposed to what its views say.
namespace kvatlas {

/// Bytes that were handed to a transfer library. Only these can be moved.
struct RegisteredRange {
    std::string name; ///< Who registered it; may be empty. Ranges of different names are checked apart.
    BufferId buffer;
    ByteRange bytes; ///< From the buffer's first byte, slack included. It may run past the buffer's end.

    friend bool operator==(const RegisteredRange&, const RegisteredRange&) = default;
};

/// Takes id b of a view to be the `payload` bytes at `base + b * blockStride`.
struct Accessor {
    std::string name; ///< "NixlConnector"; may be empty.
    ViewId view;
    std::optional<Role> part; ///< Key or Value, if it addresses only that half of a view with a K/V axis.
    Bytes base;               ///< From the first byte of the view's buffer.
    Bytes blockStride;
    Bytes payload;

    friend bool operator==(const Accessor&, const Accessor&) = default;
};

struct Consumers {
    std::vector<RegisteredRange> registered;
    std::vector<Accessor> accessors;

    friend bool operator==(const Consumers&, const Consumers&) = default;
};

} // namespace kvatlas
