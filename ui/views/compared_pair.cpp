#include "ui/views/compared_pair.h"

#include "ui/timeline/replayer.h"
#include "ui/workspace.h"

namespace kvatlas {

ComparedPair& ComparedPair::of(Workspace& workspace) {
    auto* pair = workspace.findChild<ComparedPair*>();
    return pair != nullptr ? *pair : *new ComparedPair(workspace);
}

ComparedPair::ComparedPair(Workspace& workspace)
    : QObject(&workspace), m_workspace(workspace), m_replayer(Replayer::of(workspace)) {
    for (const auto edited : {&Workspace::resultChanged, &Workspace::pinnedChanged, &Workspace::workloadChanged}) {
        connect(&workspace, edited, this, [this] {
            m_job.cancel();
            m_sides.reset();
            m_comparison.reset();
            m_layouts.clear();
            m_names.clear();
            m_rows.clear();
            m_failure.clear();
            emit changed();
        });
    }
    connect(&m_job, &Job::ended, this, [this](const QString& failure) {
        m_failure = failure.isEmpty() ? failure : "They are compared without the workload. " + failure;
        m_comparison.reset();
        emit changed();
    });
}

ComparedPair::Sides ComparedPair::sides() {
    Sides plain{m_workspace.pinned(), m_workspace.pins().against(m_workspace.result())};
    if (!m_workspace.workload() || !plain.before || !plain.after || plain.before == plain.after)
        return plain;
    if (!m_sides) {
        m_sides = plain;
        if (!hasSavedReplay(*plain.before, *m_workspace.workload()) ||
            !hasSavedReplay(*plain.after, *m_workspace.workload()))
            start();
    }
    return *m_sides;
}

const std::vector<NamedLayout>& ComparedPair::layouts() {
    if (m_layouts.empty())
        m_layouts = m_workspace.pins().with(m_workspace.result());
    return m_layouts;
}

const std::vector<std::string>& ComparedPair::names() {
    if (m_names.empty())
        m_names = layoutNames(layouts());
    return m_names;
}

const std::vector<LineupRow>& ComparedPair::rows() {
    if (m_rows.empty())
        m_rows = lineupRows(layouts());
    return m_rows;
}

std::size_t ComparedPair::picked() {
    const auto later =
        std::ranges::find(layouts(), m_workspace.pins().against(m_workspace.result()), &NamedLayout::result);
    return later == m_layouts.end() ? 0 : static_cast<std::size_t>(later - m_layouts.begin());
}

const std::optional<Comparison>& ComparedPair::comparison() {
    if (!m_comparison && picked() > 0) {
        const Sides both = sides();
        m_comparison = compare(both.before, both.after, {layouts().front().name, layouts()[picked()].name});
        // Among several pins a side keeps the name that it has in their table.
        m_comparison->names = {names().front(), names()[picked()]};
    }
    return m_comparison;
}

void ComparedPair::start() {
    m_job.start([this, plain = *m_sides, settings = *m_workspace.workload(),
                 called = SideNames{names().front(), names().at(picked())},
                 shelf = m_replayer.shelf()](const Job::Line& line) {
        for (const auto& [name, side] :
             {std::pair(called.before, plain.before), std::pair(called.after, plain.after)}) {
            if (const std::optional<std::string> why = whyNoReplay(*side))
                throw InputError(name + ": " + *why);
        }
        // A preset is cut down to a model's length, so both take the baseline's requests.
        const OpenedWorkload workload = shelf->open(settings, *plain.before, line);
        const auto replayed = [&](const Result& side) {
            return std::make_shared<const Result>(withReplay(side, workload, {.searches = false}, progressOn(line)));
        };
        line.deliver([this, both = Sides{replayed(*plain.before), replayed(*plain.after)}] { m_sides = both; });
    });
}

} // namespace kvatlas
