#pragma once

#include "base/bytes.h"

#include <QTest>
#include <string>

// A failed QCOMPARE prints both values.
namespace kvatlas {
inline char* toString(Bytes size) {
    return QTest::toString(size.count());
}
} // namespace kvatlas

template <>
inline char* QTest::toString(const std::string& text) {
    return qstrdup(text.c_str());
}
