#include "ui/workspace.h"

#include "base/text.h"
#include "engines/engines.h"
#include "pipeline/inspect.h"
#include "pipeline/transfer/transfer.h"
#include "plan/accelerator.h"
#include "source/across/carry_over.h"
#include "source/arguments.h"
#include "source/options/option_table.h"

#include <QRegularExpression>
#include <QScopeGuard>
#include <QTimer>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

/// The same subject in a new result, or nothing if it has gone.
Subject carriedOver(Subject subject, const Result& before, const Result& after) {
    const MemoryMap& map = after.map;
    if (subject.finding) {
        const std::vector<Finding>& findings = after.review.findings;
        const auto same = std::ranges::find(findings, before.review.findings.at(*subject.finding).rule, &Finding::rule);
        if (same == findings.end())
            return {};
        subject.finding = same - findings.begin();
    }
    if ((subject.buffer && subject.buffer->index >= map.buffers().size()) ||
        (subject.group && subject.group->index >= map.pool().groups.size()) ||
        (subject.view && subject.view->index >= map.views().size()))
        return {};
    const bool sameView = subject.view && map.view(*subject.view) == before.map.view(*subject.view);
    if (subject.view && !sameView) {
        const View& view = map.view(*subject.view);
        if (view.layer != before.map.view(*subject.view).layer)
            return {};
        subject = {.group = view.group, .buffer = view.buffer, .view = subject.view, .block = subject.block};
    }
    if (!sameView)
        subject.offset.reset();
    if (subject.block >= map.pool().mostBlocks())
        subject.block.reset();
    return subject;
}

} // namespace

Workspace::Workspace(Environment environment) : m_environment(std::move(environment)), m_reading(new QTimer(this)) {}

void Workspace::attempt(const std::function<void()>& action) {
    try {
        action();
        m_error.clear();
        m_mistake.reset();
    } catch (const InputError& error) {
        m_error = QString::fromUtf8(error.what());
        const auto* mistake = dynamic_cast<const ProposalError*>(&error);
        m_mistake = mistake != nullptr ? std::optional(*mistake) : std::nullopt;
    }
    emit errorChanged();
}

void Workspace::restore(const State& state) {
    setWorkload(state.workload);
    if (state.result == m_result && !m_isStale) {
        select(state.selection);
        return;
    }
    dismissCarryOver();
    attempt([&] {
        m_scenario = state.scenario;
        m_observation = state.observation;
        m_isFromModel = state.isFromModel;
        m_flags = state.flags;
        m_proposalNumber = state.proposalNumber;
        m_lastProposalNumber = std::max(m_lastProposalNumber, m_proposalNumber);
        m_result = state.result;
        m_selection = state.selection;
        m_isStale = false;
        emit scenarioChanged();
        emit resultChanged();
        emit selectionChanged();
    });
}

void Workspace::recompute() {
    dismissCarryOver();
    m_isStale = true;
    attempt([this] {
        {
            const auto announce = qScopeGuard([this] { emit scenarioChanged(); });
            m_scenario = withFlagsText(*m_scenario, m_flags.toStdString(), m_observation);
        }
        show(withAskedTransfer(inspect(*m_scenario, m_observation)));
    });
}

void Workspace::noteSaved(const std::shared_ptr<const Result>& result) {
    if (result == m_unsaved)
        m_unsaved.reset();
}

bool Workspace::mayLeaveResult() {
    // A pinned result stays on show in Compare.
    if (!m_unsaved || m_pins.holds(m_unsaved) || !m_ask)
        return true;
    if (!m_ask("What the device measured has not been saved."))
        return false;
    m_unsaved.reset();
    return true;
}

void Workspace::anchorTypedBudget() {
    if (!m_result || m_isStale || m_scenario->availableGib.empty() || m_scenario->measuredWith)
        return;
    m_scenario->measuredWith = setupOf(m_result->scenario);
}

void Workspace::applyPicker(const std::function<void(Scenario&)>& change) {
    if (!mayLeaveResult()) {
        emit scenarioChanged(); // The controls go back to what it says.
        emit resultChanged();
        return;
    }
    anchorTypedBudget();
    bool isChanged = false;
    attempt([&] {
        change(*m_scenario);
        isChanged = true;
    });
    if (!isChanged)
        return;
    // The same option typed in the field would overrule the picker.
    const auto isTyped = [&](Option option) {
        const std::string pattern = fmt::format(R"((^|\s){}\b)", rowOf(option).name);
        return m_flags.contains(QRegularExpression(QString::fromStdString(pattern)));
    };
    if (std::ranges::any_of(std::array{Option::Engine, Option::Accelerator, Option::DeviceGib, Option::Rank}, isTyped))
        m_flags = QString::fromStdString(flagsText(*m_scenario));
    recompute();
}

void Workspace::setFlags(const QString& text) {
    if (!mayLeaveResult()) {
        emit scenarioChanged();
        return;
    }
    m_flags = text;
    recompute();
}

void Workspace::setScenario(Scenario scenario) {
    applyPicker([&](Scenario& present) {
        present = std::move(scenario);
        m_flags = QString::fromStdString(flagsText(present));
    });
}

void Workspace::beginProposal(Proposal proposal, std::optional<Count> number) {
    if (!mayLeaveResult())
        return;
    m_proposalNumber = number ? *number : ++m_lastProposalNumber;
    setProposal(std::move(proposal));
}

void Workspace::setProposal(std::optional<Proposal> proposal) {
    if (!mayLeaveResult())
        return;
    anchorTypedBudget();
    m_scenario->proposal = std::move(proposal);
    if (m_isStale && !m_mistake) {
        recompute(); // The flags as typed may be wrong, and then the scenario is not theirs.
        return;
    }
    dismissCarryOver();
    m_isStale = true;
    attempt([this] {
        emit scenarioChanged();
        show(withAskedTransfer(inspect(*m_scenario, m_observation)));
    });
}

void Workspace::renameProposal(const std::string& name) {
    if (!m_scenario->proposal || std::exchange(m_scenario->proposal->name, name) == name || m_isStale)
        return;
    const bool isUnsaved = m_unsaved == m_result;
    Result renamed = *m_result;
    renamed.scenario.proposal = m_scenario->proposal;
    show(std::move(renamed));
    if (isUnsaved)
        m_unsaved = m_result;
}

void Workspace::setEngine(const std::string& name) {
    std::optional<EngineSwitch> made;
    applyPicker([&](Scenario& scenario) {
        if (!areOneFamily(name, scenario.engine)) {
            if (m_switch && areOneFamily(name, m_switch->former.engine)) {
                scenario = m_switch->former;
            } else {
                CarriedOver carried = carryOver(scenario, name);
                made = EngineSwitch{std::exchange(scenario, std::move(carried.scenario)),
                                    QString::fromStdString(joined(carried.sentences, " "))};
            }
            m_flags = QString::fromStdString(flagsText(scenario));
        }
        scenario.engine = name;
        scenario.namesEngine = true;
        // A card that the new engine cannot run on gives way to its usual one.
        const std::vector<Accelerator>& cards = accelerators();
        const auto card = std::ranges::find(cards, scenario.accelerator, &Accelerator::name);
        if (card != cards.end() && std::ranges::count(findEngine(name)->platforms(), card->platform) == 0)
            nameCard(scenario, "");
    });
    if (made) {
        m_switch = std::move(made);
        emit carryOverChanged();
    }
}

void Workspace::dismissCarryOver() {
    if (std::exchange(m_switch, std::nullopt))
        emit carryOverChanged();
}

void Workspace::setAccelerator(const std::string& name) {
    applyPicker([&](Scenario& scenario) { nameCard(scenario, name); });
}

void Workspace::setDeviceGib(const QString& text) {
    applyPicker([&](Scenario& scenario) {
        scenario.deviceGib = text.isEmpty() ? std::nullopt : std::optional(parseDeviceGib(text.toStdString()));
        scenario.namesCard = scenario.deviceGib || !scenario.accelerator.empty();
    });
}

void Workspace::setRank(std::optional<Count> rank) {
    applyPicker([&](Scenario& scenario) { scenario.rank = rank; });
}

void Workspace::dismissError() {
    m_awaitsModel = nullptr;
    attempt([] {});
}

void Workspace::showAllocation(Result result) {
    // A child does not send these, and the editor goes on pointing at the views.
    if (m_result && m_result->scenario.proposal && result.scenario.proposal &&
        m_result->scenario.proposal->text == result.scenario.proposal->text &&
        m_result->map.views().size() == result.map.views().size())
        result.plan.stepLines = m_result->plan.stepLines;
    attempt([&] { show(std::move(result)); });
    m_unsaved = m_result;
}

void Workspace::show(Result result) {
    m_selection = m_result ? carriedOver(m_selection, *m_result, result) : Subject();
    m_result = std::make_shared<const Result>(std::move(result));
    m_isStale = false;
    emit resultChanged();
    emit selectionChanged();
}

void Workspace::editPins(const std::function<void(Pins&)>& edit) {
    edit(m_pins);
    emit pinnedChanged();
}

void Workspace::pin() {
    if (m_result)
        pinResult(m_result);
}

void Workspace::pinResult(const std::shared_ptr<const Result>& result) {
    editPins([&](Pins& pins) {
        if (result != m_result)
            pins.add({"", result});
        pins.setBaseline(result);
        pins.pick(nullptr, nullptr);
    });
}

void Workspace::unpin() {
    editPins([](Pins& pins) { pins = {}; });
}

std::vector<NamedLayout> Workspace::pinsOfThisModel() const {
    std::vector<NamedLayout> layouts = m_pins.with(m_result);
    std::erase_if(layouts, [this](const NamedLayout& each) {
        const bool isShown =
            each.result == m_result || each.result == pinned() || each.result == m_pins.against(m_result);
        return !m_result || !isShown || *each.result->scenario.config.values != *m_result->scenario.config.values;
    });
    const std::vector<std::string> names = layoutNames(layouts);
    for (std::size_t index = 0; index < layouts.size(); ++index)
        layouts[index].name = names[index];
    std::erase_if(layouts, [this](const NamedLayout& each) { return each.result == m_result; });
    return layouts;
}

void Workspace::select(const Subject& subject) {
    if (m_selection == subject)
        return;
    m_selection = subject;
    emit selectionChanged();
}

void Workspace::activate(const Subject& subject) {
    select(subject);
    emit activated();
}

void Workspace::setTheme(Theme theme) {
    m_theme = theme;
    emit themeChanged();
}

} // namespace kvatlas
