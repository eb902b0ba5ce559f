#pragma once

#include "base/errors.h"

#include <QString>

namespace kvatlas::test {

/// The message of the Error that `action` throws; empty if it throws none.
template <typename Error, typename Action>
QString messageThrownBy(const Action& action) {
    try {
        (void)action();
    } catch (const Error& error) {
        return QString::fromUtf8(error.what());
    }
    return {};
}

template <typename Action>
QString inputErrorOf(const Action& action) {
    return messageThrownBy<InputError>(action);
}

template <typename Action>
QString deviceErrorOf(const Action& action) {
    return messageThrownBy<DeviceError>(action);
}

} // namespace kvatlas::test
