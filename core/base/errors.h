#pragma once

#include <stdexcept>

namespace kvatlas {

/// The user's file, key, flag or value is wrong, or past a stated limit. The message names which. Exit status 2.
struct InputError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct SizeOverflow : InputError {
    SizeOverflow() : InputError("a size does not fit in 64 bits; check the model's dimensions and the flags") {}
};

/// A device is absent, full or faulty. Exit status 3.
struct DeviceError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// A result could not be written. Exit status 3.
struct OutputError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Cancelled : std::runtime_error {
    Cancelled() : std::runtime_error("cancelled") {}
};

} // namespace kvatlas
