#include "ui/workspace.h"

#include "document/document.h"
#include "pipeline/inspect.h"
#include "source/arguments.h"
#include "source/samples.h"

namespace kvatlas {
namespace {

bool isFromModel(const OpenedSource& opening) {
    return !opening.saved && !opening.scenario.source.starts_with(samplePrefix);
}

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
    if (subject.block >= map.pool().numBlocks)
        subject.block.reset();
    return subject;
}

} // namespace

Workspace::Workspace(Environment environment, QObject* parent)
    : QObject(parent), m_environment(std::move(environment)) {}

template <typename Action>
void Workspace::attempt(Action action) {
    try {
        action();
        m_error.clear();
    } catch (const InputError& error) {
        m_error = QString::fromUtf8(error.what());
    }
    emit errorChanged();
}

void Workspace::open(const std::string& source) {
    attempt([&] {
        OpenedSource opening = openSource(source);
        Scenario& scenario = opening.scenario;
        if (isFromModel(opening) && m_isFromModel) {
            Scenario kept = *m_scenario;
            kept.modelName = scenario.modelName;
            kept.source = scenario.source;
            kept.config = scenario.config;
            scenario = std::move(kept);
        } else if (isFromModel(opening)) {
            scenario.environment = m_environment;
        }
        load(std::move(opening));
    });
}

void Workspace::openArguments(const std::vector<std::string>& words) {
    attempt([&] { load(kvatlas::openArguments(words, m_environment)); });
}

void Workspace::load(OpenedSource opening) {
    m_isFromModel = isFromModel(opening);
    m_scenario = std::move(opening.scenario);
    m_flags = QString::fromStdString(flagsText(*m_scenario));
    m_isStale = true;
    select({});
    if (opening.savedBefore) {
        m_pinned = std::make_shared<const Result>(std::move(*opening.savedBefore));
        emit pinnedChanged();
    }
    emit opened();
    emit scenarioChanged();
    show(opening.saved ? std::move(*opening.saved) : inspect(*m_scenario));
}

void Workspace::recompute() {
    m_isStale = true;
    emit scenarioChanged();
    attempt([this] {
        m_scenario = withFlagsText(*m_scenario, m_flags.toStdString());
        show(inspect(*m_scenario));
    });
}

void Workspace::setFlags(const QString& text) {
    m_flags = text;
    recompute();
}

void Workspace::setEngine(const std::string& name) {
    m_scenario->engine = name;
    recompute();
}

void Workspace::setAccelerator(const std::string& name) {
    m_scenario->accelerator = name;
    recompute();
}

void Workspace::setRank(std::optional<Count> rank) {
    m_scenario->rank = rank;
    recompute();
}

void Workspace::dismissError() {
    attempt([] {});
}

void Workspace::showAllocation(Result result) {
    attempt([&] { show(std::move(result)); });
}

void Workspace::show(Result result) {
    m_selection = m_result ? carriedOver(m_selection, *m_result, result) : Subject();
    m_result = std::make_shared<const Result>(std::move(result));
    m_isStale = false;
    emit resultChanged();
    emit selectionChanged();
}

void Workspace::pin() {
    m_pinned = m_result;
    emit pinnedChanged();
}

void Workspace::unpin() {
    m_pinned.reset();
    emit pinnedChanged();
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
