#include "base/files.h"
#include "commands.h"
#include "document/listings.h"
#include "source/options/option_table.h"

namespace kvatlas::cli {
namespace {

template <typename Named>
Words namesIn(const Named& items, std::string_view prefix = "") {
    Words names;
    for (const auto& item : items)
        names.push_back(std::string(prefix) + item.name);
    return names;
}

Words valuesOf(const OptionRow& row) {
    if (row.option == Option::Engine) {
        Words names = namesIn(engineChoices());
        for (const EngineFamily* family : engineFamilies())
            names.insert(names.end(), family->bareNames().begin(), family->bareNames().end());
        return names;
    }
    if (row.option == Option::ChangedEngine)
        return enginesWithChanges();
    if (row.option == Option::Accelerator)
        return namesIn(acceleratorChoices());
    if (row.option == Option::Allocate)
        return {"host", "cuda", "torch:cuda", "torch:npu", "torch:xpu", "torch:cpu", "jax"};
    return {row.choices.begin(), row.choices.end()};
}

/// What the last of the words may turn into. Where there is nothing, the shell offers files.
Words candidatesFor(const Words& typed) {
    Words names;
    if (typed.size() == 1) {
        for (const CommandRow& row : commandTable()) {
            if (!row.help.empty())
                names.emplace_back(row.name);
        }
        return names;
    }
    const std::optional<Command> command = findCommand(typed.front());
    if (!command)
        return names;
    if (typed.back().starts_with(samplePrefix))
        return namesIn(allSamples(), samplePrefix);
    if (const OptionRow* before = findOption(*command, typed[typed.size() - 2]); before && !before->value.empty())
        return valuesOf(*before);
    for (const OptionRow& row : optionTable()) {
        if (row.isFor(*command) && typed.back().starts_with('-'))
            names.emplace_back(row.name);
    }
    return names;
}

} // namespace

ExitStatus runComplete(Words words) {
    if (words.empty())
        words.emplace_back();
    std::string lines;
    for (const std::string& candidate : candidatesFor(words)) {
        if (candidate.starts_with(words.back()))
            lines += candidate + '\n';
    }
    writeStandardOutput(lines);
    return ExitStatus::Done;
}

} // namespace kvatlas::cli
