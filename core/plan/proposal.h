#pragma once

#include "base/errors.h"

#include <string>

namespace kvatlas {

/// Allocation steps that a user wrote, to run in place of the engine's. docs/proposed-layouts.md has the language.
struct Proposal {
    std::string name; ///< For titles, unless the text has a name of its own.
    std::string text; ///< The layout file, without the key that ties it to a scenario.

    friend bool operator==(const Proposal&, const Proposal&) = default;
};

struct ProposalError : InputError {
    ProposalError(std::size_t atLine, std::string why)
        : InputError("line " + std::to_string(atLine) + " of the layout: " + why),
          line(atLine),
          reason(std::move(why)) {}

    std::size_t line; ///< From 1.
    std::string reason;
};

} // namespace kvatlas
