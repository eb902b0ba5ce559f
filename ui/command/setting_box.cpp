#include "ui/command/setting_box.h"

#include "base/scan.h"
#include "engines/engines.h"
#include "source/across/statements.h"
#include "source/arguments.h"
#include "source/options/option_table.h"
#include "ui/widgets/painting.h"
#include "ui/workspace.h"

#include <QAbstractItemView>
#include <QLineEdit>
#include <QScopedValueRollback>
#include <QStylePainter>

namespace kvatlas {
namespace {

using ControlWords = std::vector<std::string>;

bool isControlOf(const Control& control, Option option) {
    return control.names.front() == rowOf(option).name;
}

bool isVariableControl(const Control& control) {
    return !control.names.front().starts_with('-');
}

ControlWords wordsForValue(const Control& control, const std::string& value) {
    const std::string& name = control.names.front();
    return isVariableControl(control) ? ControlWords{name + "=" + value} : ControlWords{name, value};
}

/// What the scenario says of it, with each flag spelled in full; empty if it says nothing.
ControlWords wordsGivenFor(const Control& control, const Scenario& scenario) try {
    if (isControlOf(control, Option::Strategy) && scenario.strategy != Strategy::Engine)
        return wordsForValue(control, std::string(nameOf(scenario.strategy)));
    if (isControlOf(control, Option::RequestLen) && scenario.requestLength)
        return wordsForValue(control, std::to_string(*scenario.requestLength));
    if (const auto variable = scenario.environment.find(control.names.front()); variable != scenario.environment.end())
        return wordsForValue(control, variable->second);
    ControlWords words;
    for (const ServeFlag& flag : flagsOf(scenario).parse(scenario.flags).flags) {
        if (std::ranges::count(control.names, flag.name) == 0)
            continue;
        if (control.names.size() == 1)
            words.clear(); // The last counts.
        words.push_back(flag.negated ? "--no-" + flag.name.substr(2) : flag.name);
        words.insert(words.end(), flag.values.begin(), flag.values.end());
    }
    return words;
} catch (const InputError&) {
    return {};
}

/// With `words` in place of what it says of the control. A flag keeps its place and its spelling.
Scenario withControlSet(Scenario scenario, const Control& control, ControlWords words) {
    const std::string& name = control.names.front();
    if (isControlOf(control, Option::Strategy))
        scenario.strategy = Strategy::Engine;
    if (isControlOf(control, Option::RequestLen))
        scenario.requestLength.reset();
    if (isVariableControl(control)) {
        scenario.environment.erase(name);
        if (!words.empty())
            scenario.environment[name] = scan::after(words.front(), "=");
        return scenario;
    }
    ControlWords line;
    for (const ServeFlag& flag : flagsOf(scenario).parse(scenario.flags).flags) {
        const std::span<const std::string> own = flag.wordsIn(scenario.flags);
        if (std::ranges::count(control.names, flag.name) == 0) {
            line.insert(line.end(), own.begin(), own.end());
            continue;
        }
        if (words.size() == 2 && own.size() == 2 && flag.name == name && flag.path.empty())
            words.front() = own.front();
        line.insert(line.end(), words.begin(), words.end());
        words.clear();
    }
    line.insert(line.end(), words.begin(), words.end());
    scenario.flags = std::move(line);
    return scenario;
}

} // namespace

std::vector<Control> controlsOf(const std::string& release) {
    using enum Control::Section;
    const EngineFamily& family = familyOf(release);
    std::vector<Control> controls = family.settings().controls();
    try {
        const std::unique_ptr<Engine> engine = findEngine(release);
        const auto isLacking = [&](const Control& control, const ControlWords& words) {
            return !isVariableControl(control) && engine->acceptedFlags(words) != words;
        };
        for (Control& control : controls) {
            std::erase_if(control.values, [&](auto& each) { return isLacking(control, wordsForValue(control, each)); });
            std::erase_if(control.presets, [&](auto& each) { return isLacking(control, each.words); });
        }
        std::erase_if(controls, [](const Control& each) { return each.values.empty() && each.presets.empty(); });
    } catch (const InputError&) {
        controls = family.settings().controls(); // A saved file may name a release that is not known here.
    }
    const auto longest = std::ranges::find(controls, family.flags().names().maxModelLen,
                                           [](const Control& each) { return std::string_view(each.names.front()); });
    if (longest != controls.end()) {
        Control typical{Requests, "Typical length", {std::string(rowOf(Option::RequestLen).name)}, {"256", "1024"}};
        typical.values.insert(typical.values.end(), longest->values.begin(), longest->values.end());
        controls.insert(longest + 1, std::move(typical));
    }
    if (family.models(Extra::OwnStrategy)) {
        const std::string strategy(rowOf(Option::Strategy).name);
        controls.push_back({Layout, "Strategy", {strategy}, {}, {{"packed", {strategy, "packed"}}}});
    }
    return controls;
}

ResolvedSettings settingsInEffect(const Scenario& scenario, const PlanReport& plan) {
    ResolvedSettings values;
    try {
        values = familyOf(scenario.engine).settings().resolved(scenario, plan);
    } catch (const InputError&) {
        return {};
    }
    if (const std::optional<Count> length = scenario.requestLength ? scenario.requestLength : plan.maxModelLen)
        values.emplace(rowOf(Option::RequestLen).name, std::to_string(*length));
    values.emplace(rowOf(Option::Strategy).name, nameOf(scenario.strategy));
    return values;
}

SettingBox::SettingBox(Workspace& workspace, Control control) : m_workspace(workspace), m_control(std::move(control)) {
    setObjectName(toQt(m_control.names.front()));
    setAccessibleName(toQt(m_control.title));
    setToolTip(objectName());
    setSizeAdjustPolicy(AdjustToMinimumContentsLengthWithIcon);
    setMinimumContentsLength(6);
    addItem("default");
    for (const std::string& value : m_control.values)
        addItem(toQt(value));
    for (const Control::Preset& preset : m_control.presets)
        addItem(toQt(preset.caption));
    if (m_control.presets.empty()) {
        setEditable(true);
        setInsertPolicy(NoInsert);
        setCompleter(nullptr);
        connect(lineEdit(), &QLineEdit::textEdited, this, [this](const QString& text) {
            const QScopedValueRollback typing(m_isTyping, true);
            applyValue(text.trimmed());
        });
    }
    connect(this, &QComboBox::activated, this, [this](int index) {
        if (index == 0 || isEditable())
            applyValue(index == 0 ? QString() : itemText(index));
        else
            apply(m_control.presets.at(static_cast<std::size_t>(index) - 1).words);
    });
}

void SettingBox::apply(const std::vector<std::string>& words) try {
    if (m_workspace.scenario()) {
        // Our own options are parsed from the text, like the engine's flags.
        const bool isOurs = isControlOf(m_control, Option::Strategy) || isControlOf(m_control, Option::RequestLen);
        const Scenario edited = withControlSet(*m_workspace.scenario(), m_control, isOurs ? ControlWords() : words);
        m_workspace.setFlags(toQt(flagsText(edited) + " " + (isOurs ? typedText(words) : "")).trimmed());
    }
} catch (const InputError&) {
    // A saved file may hold a flag that is not known here. Planning it again says which.
    m_workspace.setFlags(m_workspace.flags());
}

void SettingBox::applyValue(const QString& value) {
    apply(value.isEmpty() ? ControlWords() : wordsForValue(m_control, value.toStdString()));
}

void SettingBox::showGiven() {
    const ControlWords words = wordsGivenFor(m_control, *m_workspace.scenario());
    m_isGiven = !words.empty();
    if (m_isTyping)
        return;
    if (isEditable()) {
        const QString value = !m_isGiven                     ? QString()
                              : isVariableControl(m_control) ? toQt(scan::after(words.front(), "="))
                                                             : toQt(words.back());
        setCurrentIndex(m_isGiven ? findText(value) : 0);
        setEditText(value);
        return;
    }
    const auto preset = std::ranges::find(m_control.presets, words, &Control::Preset::words);
    setPlaceholderText("as typed");
    setCurrentIndex(!m_isGiven                          ? 0
                    : preset == m_control.presets.end() ? -1
                                                        : static_cast<int>(preset - m_control.presets.begin()) + 1);
}

void SettingBox::showDefault(const ResolvedSettings& values) {
    const auto value = values.find(m_control.names.front());
    const QString text = value == values.end() ? "default" : toQt(printable(value->second)) + " (default)";
    if (!isEditable()) {
        setItemText(0, text);
        return;
    }
    // A new text for the current item would land in the field, as if it had been typed.
    const QString typed = currentText();
    const bool isCurrent = currentIndex() == 0;
    if (itemText(0) != text && !(isCurrent && m_isTyping)) {
        setItemText(0, text);
        if (isCurrent)
            setEditText(typed);
    }
    lineEdit()->setPlaceholderText(text);
}

void SettingBox::showInEffect(const ResolvedSettings& values) {
    showDefault(m_isGiven ? ResolvedSettings() : values);
    const auto value = values.find(m_control.names.front());
    const std::string inEffect = value == values.end() ? "" : printable(value->second);
    setToolTip(plainTooltip(m_control.names.front() + (inEffect.empty() ? "" : "\nIn effect: " + inEffect)));
    if (!isEditable() && !inEffect.empty())
        setPlaceholderText(toQt(inEffect));
}

void SettingBox::showPopup() {
    // What leaving it out would give takes a plan of its own, so that waits until the list is wanted.
    if (m_isGiven && m_workspace.result() && !m_workspace.isStale() && canReplan(*m_workspace.result())) {
        try {
            const Scenario without = withControlSet(m_workspace.result()->scenario, m_control, {});
            showDefault(settingsInEffect(without, planCache(without).report));
        } catch (const InputError&) {
            showDefault({});
        }
    }
    view()->setMinimumWidth(view()->sizeHintForColumn(0));
    QComboBox::showPopup();
}

void SettingBox::paintEvent(QPaintEvent* /*event*/) {
    QStylePainter painter(this);
    QStyleOptionComboBox option;
    initStyleOption(&option);
    painter.drawComplexControl(QStyle::CC_ComboBox, option);
    if (isEditable())
        return;
    const QRect field =
        style()->subControlRect(QStyle::CC_ComboBox, &option, QStyle::SC_ComboBoxEditField, this).adjusted(1, 0, 0, 0);
    const QString text = currentIndex() < 0 ? placeholderText() : currentText();
    painter.setPen(palette().color(m_isGiven ? QPalette::Text : QPalette::PlaceholderText));
    painter.drawText(field, Qt::AlignVCenter, fontMetrics().elidedText(text, Qt::ElideRight, field.width()));
}

} // namespace kvatlas
