#include "plan/family/engine_server.h"

#include "base/errors.h"
#include "base/text.h"

#include <fmt/core.h>

namespace kvatlas {

std::vector<std::string> schedulerNames(const Metrics& metrics, std::string_view label) {
    const std::set<std::string> values = metrics.valuesOf(label);
    if (values.size() > maxSchedulers)
        throw InputError(fmt::format("has more than the limit of {} data-parallel engines", grouped(maxSchedulers)));
    std::vector<std::string> names(values.begin(), values.end());
    if (!std::ranges::all_of(names, [](const std::string& name) { return name.size() <= 9 && parseCount(name); }))
        throw InputError(fmt::format("has a label {} that is not a number", label));
    std::ranges::sort(names, {}, parseCount);
    return names.empty() ? std::vector<std::string>(1) : names;
}

std::string servedVersion(std::string_view text) {
    constexpr std::size_t longest = 60;
    return std::string(
        text.substr(0, std::min(text.find_first_not_of("0123456789abcdefghijklmnopqrstuvwxyz.+"), longest)));
}

} // namespace kvatlas
