#include "plan/family/rejected_flags.h"

#include "base/text.h"
#include "plan/worksheet.h"

#include <fmt/core.h>
#include <ranges>

namespace kvatlas {
namespace {

std::string fullSpelling(const ServeFlag& flag) {
    return flag.negated ? "--no-" + flag.name.substr(2) : flag.name;
}

} // namespace

RejectedFlag misspelt(const ServeFlag& flag, std::string fault) {
    return {flag.name, std::move(fault), fmt::format("Write {}.", fullSpelling(flag)), true};
}

RejectedFlag ambiguous(const ServeFlag& flag, std::span<const std::string> spellings) {
    return misspelt(flag, fmt::format("finds {} ambiguous: it could be {}", flag.spelling, joined(spellings, ", ")));
}

void refuseRejectedFlag(const RejectedFlag& flag, std::string_view release, Worksheet& sheet) {
    if (sheet.pool().refusal)
        sheet.remark(fmt::format("{} also {}. {}", release, flag.fault, flag.advice));
    else
        sheet.refuse("flag_rejected", fmt::format("{} {}.", release, flag.fault), flag.advice);
}

void warnOfRejectedFlag(const RejectedFlag& flag, std::string_view release, std::string_view engine, Worksheet& sheet) {
    sheet.unmodelled(fmt::format("{} {}. Whether {} takes it is not known.{}", release, flag.fault, engine,
                                 flag.isMisspelt ? "" : " The plan is made without it."));
}

std::vector<std::string>
withoutRejected(std::vector<std::string> words, const std::vector<ServeFlag>& flags,
                const std::function<std::optional<RejectedFlag>(const ServeFlag&)>& rejectionOf) {
    for (const ServeFlag& flag : std::views::reverse(flags)) {
        const auto first = words.begin() + static_cast<std::ptrdiff_t>(flag.firstWord);
        const std::optional<RejectedFlag> rejected = rejectionOf(flag);
        if (rejected && !rejected->isMisspelt)
            words.erase(first, first + static_cast<std::ptrdiff_t>(flag.wordCount));
        else if (rejected)
            first->replace(0, flag.spelling.size(), fullSpelling(flag));
    }
    return words;
}

} // namespace kvatlas
