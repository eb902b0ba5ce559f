#include "ui/command/flag_completer.h"

#include "engines/engines.h"
#include "plan/family/engine_settings.h"
#include "source/options/option_table.h"
#include "source/shell_words.h"
#include "ui/widgets/painting.h"

#include <QRegularExpression>

namespace kvatlas {
namespace {

QList<Completion> valueCompletions(const KnownFlag& flag, const Control* control) {
    QList<Completion> values;
    for (const std::string& value : flag.choices.empty() && control != nullptr ? control->values : flag.choices)
        values += {toQt(quoteWord(value)), "", " "};
    if (control == nullptr || !values.isEmpty())
        return values;
    for (const Control::Preset& preset : control->presets) {
        const std::string& first = preset.words.front();
        if (first.starts_with(flag.name + "="))
            values += {toQt(first.substr(flag.name.size() + 1)), toQt(preset.caption), " "};
        else if (preset.words.size() == 2)
            values += {toQt(quoteWord(preset.words.back())), toQt(preset.caption), " "};
    }
    return values;
}

} // namespace

FlagCompleter::FlagCompleter(const std::string& release) {
    const EngineSettings& settings = familyOf(release).settings();
    const std::vector<Control> controls = settings.controls();
    std::vector<KnownFlag> known;
    try {
        known = settings.knownFlags(release);
    } catch (const InputError&) {
        return;
    }
    const auto controlOf = [&](const KnownFlag& flag) {
        const std::string& name = flag.standsFor.empty() ? flag.name : flag.standsFor;
        const auto found = std::ranges::find_if(controls, [&](const Control& each) {
            return each.names.front() == name ||
                   std::ranges::any_of(each.presets, [&](const auto& preset) { return preset.words.front() == name; });
        });
        return found == controls.end() ? nullptr : &*found;
    };
    std::multimap<std::ptrdiff_t, const KnownFlag*> byUse;
    for (const KnownFlag& flag : known) {
        const Control* control = controlOf(flag);
        const std::ptrdiff_t later = std::ssize(controls) + (settings.find(flag.name) != nullptr ? 0 : 1);
        byUse.emplace(control != nullptr && flag.standsFor.empty() ? control - controls.data() : later, &flag);
    }
    for (const auto& [place, flag] : byUse) {
        const Control* control = controlOf(*flag);
        const SettingName* setting = settings.find(flag->name);
        const QString note = !flag->standsFor.empty() ? toQt(flag->standsFor)
                             : control != nullptr     ? toQt(control->title)
                             : setting != nullptr     ? toQt(nameOf(setting->setting))
                                                      : QString();
        const bool isFlag = flag->name.starts_with('-');
        (isFlag ? m_flags : m_variables) += {toQt(flag->name), note, isFlag ? " " : "="};
        if (flag->takesValue)
            m_values[toQt(flag->name)] = valueCompletions(*flag, control);
    }
    addOwnOptions();
}

void FlagCompleter::addOwnOptions() {
    // Those that a scenario holds.
    for (const Option option : {Option::RequestLen, Option::AvailableGib, Option::KeptGib, Option::WeightsGib,
                                Option::Cards, Option::Strategy, Option::DecodeTp, Option::Accessor, Option::Registered,
                                Option::Fence, Option::Engine, Option::Accelerator, Option::DeviceGib, Option::Rank}) {
        const OptionRow& row = rowOf(option);
        m_flags += {toQt(row.name), "kvatlas: " + toQt(row.help).section(". ", 0, 0), " "};
        QList<Completion>& values = m_values[toQt(row.name)];
        for (const std::string_view choice : row.choices)
            values += {toQt(choice), "", " "};
        if (option != Option::Engine && option != Option::Accelerator)
            continue;
        for (const Choice& choice : option == Option::Engine ? engineChoices() : acceleratorChoices())
            values += {toQt(choice.name), toQt(choice.description), " "};
    }
}

CompletionOffer FlagCompleter::after(const QString& text, bool isAsked) const {
    if (text.count('\'') % 2 != 0 || text.count('"') % 2 != 0)
        return {};
    const qsizetype start = text.lastIndexOf(QRegularExpression("\\s")) + 1;
    const QString word = text.mid(start);
    const bool isAttached = word.contains('=');
    const QString name = isAttached ? word.section('=', 0, 0) : text.left(start).simplified().section(' ', -1);
    const auto values = m_values.find(name.startsWith('-') ? QString(name).replace('_', '-') : name);
    if (isAttached || (values != m_values.end() && name.startsWith('-') && !word.startsWith('-'))) {
        const QString value = isAttached ? word.section('=', 1) : word;
        // Enter must not turn the 4 that was meant into 4096.
        if (values == m_values.end() || (!value.isEmpty() && value.front().isDigit()))
            return {};
        return {value.size(), completionsLike(value, *values)};
    }
    if (word.isEmpty())
        return {0, isAsked ? m_flags : QList<Completion>()};
    if (word.startsWith('-'))
        return {word.size(), completionsLike(QString(word).replace('_', '-'), m_flags)};
    return {word.size(), completionsLike(word, word.front().isUpper() ? m_variables : m_flags + m_variables)};
}

} // namespace kvatlas
