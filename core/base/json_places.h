#pragma once

#include <map>
#include <string>
#include <string_view>

namespace kvatlas {

/// Where a value stands in a JSON text. A member starts at its key.
struct JsonPlace {
    std::size_t begin = 0;
    std::size_t end = 0;
    std::size_t firstLine = 1;
    std::size_t lastLine = 1;
};

using JsonPlaces = std::map<std::string, JsonPlace>;

/// By JSON pointer, such as "/steps/0/size". The text must have passed parseJsonObject. Throws InputError for a key
/// that an object has twice, of which the parser would silently keep the last.
[[nodiscard]] JsonPlaces jsonPlacesOf(std::string_view text);

} // namespace kvatlas
