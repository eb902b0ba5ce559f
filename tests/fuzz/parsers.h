#pragma once

#include <string_view>

namespace kvatlas::test {

/// Feeds the bytes to the parser of that name, and takes what it accepts through to a report and a saved file, which
/// must reopen. Bad input is swallowed; any other exception is a fault.
void exerciseParser(std::string_view parser, std::string_view bytes);

/// Inputs may name a Hub model or standard input, and must reach neither.
void isolateParsers();

} // namespace kvatlas::test
