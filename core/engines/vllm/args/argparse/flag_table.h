#pragma once

#include "plan/family/flag_parser.h"
#include "plan/family/rejected_flags.h"

#include <map>
#include <optional>
#include <set>
#include <string>

namespace kvatlas::vllm {

/// resources/serve_flags.json: the flags of `vllm serve` in every known release.
struct FlagTable {
    struct Option {
        std::string name;
        Arity arity = Arity::Value;
        bool negated = false;
        bool isInverse = false; ///< --disable-x for --no-enable-x, or the other way round.
    };

    template <typename Mapped>
    using ByName = std::map<std::string, Mapped, std::less<>>;

    ByName<Option> options; ///< Those of the oldest release, by each long spelling.
    ByName<Option> laterOptions;
    ByName<std::string> shortNames;
    ByName<std::string> lenientNames;
    ByName<FlagLifetime>
        lifetimes;                ///< Of a flag, a short name, or "FLAG VALUE". What is not listed, all releases have.
    ByName<std::string> remedies; ///< What to do where a release lacks a flag.
    std::set<std::string> secrets;
};

[[nodiscard]] const FlagTable& flagTable();

} // namespace kvatlas::vllm
