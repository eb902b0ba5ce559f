#pragma once

#include "engines/sglang/log/lines.h"

#include <nlohmann/json.hpp>

namespace kvatlas::sglang {

/// The line `server_args=`: every field of ServerArgs, given or not, once the hooks have run.
struct LoggedArgs {
    nlohmann::json fields = nlohmann::json::object(); ///< Under the newest release's names.
    bool isWhole = false;                             ///< If not, it was cut off or shortened, or there is none.
    bool isOlder = false;                             ///< No known release prints it so.

    /// As it would be typed. Empty if the field is missing or None.
    [[nodiscard]] std::string word(std::string_view field) const;
    [[nodiscard]] Count attnDpSize() const;
};

/// Throws InputError.
[[nodiscard]] LoggedArgs readLoggedArgs(const LogLines& lines);

/// The same from the fields that a server shows. `isUncut` says that none was lost on the way.
[[nodiscard]] LoggedArgs argsOfFields(nlohmann::json fields, bool isUncut);

} // namespace kvatlas::sglang
