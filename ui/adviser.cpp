#include "ui/adviser.h"

#include "ui/workspace.h"

#include <QTimer>

namespace kvatlas {

Adviser& Adviser::of(Workspace& workspace) {
    auto* adviser = workspace.findChild<Adviser*>();
    return adviser != nullptr ? *adviser : *new Adviser(workspace);
}

Adviser::Adviser(Workspace& workspace) : QObject(&workspace), m_workspace(workspace), m_pause(new QTimer(this)) {
    m_pause->setSingleShot(true);
    m_pause->setInterval(120);
    connect(&workspace, &Workspace::resultChanged, m_pause, &QTimer::stop);
    connect(m_pause, &QTimer::timeout, this, [this] {
        try {
            m_advice = advise(m_workspace.result(), m_targetRequests);
        } catch (const InputError&) { // A saved result whose flags today's rules reject.
            m_advice = Advice{.result = m_workspace.result(), .targetRequests = m_targetRequests};
        }
        emit changed();
    });
}

const Advice* Adviser::advice() {
    if (m_advice && m_advice->result == m_workspace.result() && m_advice->targetRequests == m_targetRequests)
        return &*m_advice;
    if (m_workspace.result())
        m_pause->start();
    return nullptr;
}

void Adviser::setTargetRequests(std::optional<Count> requests) {
    m_targetRequests = requests;
    m_pause->start();
}

void Adviser::apply(const CommandEdit& edit) {
    Scenario scenario = edited(*m_workspace.scenario(), edit);
    // A rank that was left open stays so.
    if (!m_workspace.scenario()->rank)
        scenario.rank.reset();
    m_workspace.pin();
    m_workspace.setScenario(std::move(scenario));
    emit applied();
}

} // namespace kvatlas
