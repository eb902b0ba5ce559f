#pragma once

#include "plan/family/flag_parser.h"
#include "plan/family/rejected_flags.h"

#include <map>

namespace kvatlas::sglang {

/// resources/sglang_flags.json: the flags of `sglang serve` in each release whose parser was asked.
struct FlagTable {
    struct Option {
        std::string name;
        Arity arity = Arity::Value;
        bool negated = false;
        FlagLifetime lifetime;
        std::vector<Release> keptToReject; ///< These lack it, but do not take it for an abbreviation either.
    };

    template <typename Mapped>
    using ByName = std::map<std::string, Mapped, std::less<>>;

    std::vector<Release> releases; ///< The newest first.
    ByName<Option> options;        ///< By each spelling.
    ByName<ByName<FlagLifetime>> choices;

    /// The spellings that a release's parser matches: the same one, or else all that begin so. It takes only one.
    [[nodiscard]] std::vector<std::string> matches(std::string_view spelling, Release release) const;
    /// What the newest release that takes this spelling makes of it. Null if none does.
    [[nodiscard]] const Option* find(std::string_view spelling) const;
};

[[nodiscard]] const FlagTable& flagTable();

} // namespace kvatlas::sglang
