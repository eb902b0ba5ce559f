#pragma once

#include "base/errors.h"

#include <QString>

namespace kvatlas::test {

/// The message of the InputError that `action` throws; empty if it throws none.
template <typename Action>
QString inputErrorOf(const Action& action) {
    try {
        (void)action();
    } catch (const InputError& error) {
        return QString::fromUtf8(error.what());
    }
    return {};
}

} // namespace kvatlas::test
