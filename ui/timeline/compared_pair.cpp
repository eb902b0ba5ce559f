#include "ui/timeline/compared_pair.h"

#include "ui/timeline/replayer.h"
#include "ui/workspace.h"

namespace kvatlas {

ComparedPair& ComparedPair::of(Workspace& workspace) {
    auto* pair = workspace.findChild<ComparedPair*>();
    return pair != nullptr ? *pair : *new ComparedPair(workspace);
}

ComparedPair::ComparedPair(Workspace& workspace) : QObject(&workspace), m_workspace(workspace) {
    for (const auto edited : {&Workspace::resultChanged, &Workspace::pinnedChanged, &Workspace::workloadChanged}) {
        connect(&workspace, edited, this, [this] {
            m_job.cancel();
            m_sides.reset();
            m_failure.clear();
            emit changed();
        });
    }
    connect(&m_job, &Job::ended, this, [this](const QString& failure) {
        m_failure = failure.isEmpty() ? failure : "They are compared without the workload. " + failure;
        emit changed();
    });
}

ComparedPair::Sides ComparedPair::sides() {
    Sides plain{m_workspace.pinned(), m_workspace.result()};
    if (!m_workspace.workload() || !plain.before || plain.before == plain.after)
        return plain;
    if (!m_sides) {
        m_sides = plain;
        if (!hasSavedReplay(*plain.before, *m_workspace.workload()) ||
            !hasSavedReplay(*plain.after, *m_workspace.workload()))
            start();
    }
    return *m_sides;
}

void ComparedPair::start() {
    m_job.start([this, plain = *m_sides, settings = *m_workspace.workload(),
                 shelf = Replayer::of(m_workspace).shelf()](const Job::Line& line) {
        for (const auto& [name, side] : {std::pair("A: ", plain.before), std::pair("B: ", plain.after)}) {
            if (const std::optional<std::string> why = whyNoReplay(*side))
                throw InputError(name + *why);
        }
        // A preset is cut down to a model's length, so both take A's requests.
        const OpenedWorkload workload = shelf->open(settings, *plain.before, line);
        const auto replayed = [&](const Result& side) {
            return std::make_shared<const Result>(withReplay(side, workload, {.searches = false}, progressOn(line)));
        };
        line.deliver([this, both = Sides{replayed(*plain.before), replayed(*plain.after)}] { m_sides = both; });
    });
}

} // namespace kvatlas
