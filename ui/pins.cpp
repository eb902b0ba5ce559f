#include "ui/pins.h"

#include "pipeline/compare/lineup.h"

#include <utility>

namespace kvatlas {

bool Pins::holds(const Layout& layout) const {
    return std::ranges::find(m_pins, layout, &NamedLayout::result) != m_pins.end();
}

std::vector<NamedLayout> Pins::with(const Layout& present) const {
    std::vector<NamedLayout> layouts = m_pins;
    std::ranges::stable_partition(layouts, [this](const NamedLayout& each) { return each.result == m_baseline; });
    if (present && !holds(present))
        layouts.push_back({m_presentName, present});
    return layouts;
}

const Pins::Layout& Pins::against(const Layout& present) const {
    return m_presentAtPick == present && m_picked != m_baseline && holds(m_picked) ? m_picked : present;
}

void Pins::add(NamedLayout layout) {
    if (holds(layout.result))
        return;
    if (m_pins.size() + 1 == mostLayouts)
        m_pins.erase(m_pins.begin() + (m_pins.front().result == m_baseline ? 1 : 0));
    if (!m_baseline)
        m_baseline = layout.result;
    m_pins.push_back(std::move(layout));
}

void Pins::addPresent(const Layout& present) {
    if (!holds(present))
        add({std::exchange(m_presentName, ""), present});
}

void Pins::remove(const Layout& layout) {
    // The caller may pass the baseline itself.
    const Result* const gone = layout.get();
    std::erase_if(m_pins, [gone](const NamedLayout& each) { return each.result.get() == gone; });
    if (m_baseline.get() == gone)
        m_baseline = m_pins.empty() ? nullptr : m_pins.front().result;
}

void Pins::setBaseline(const Layout& layout) {
    addPresent(layout);
    m_baseline = layout;
}

void Pins::pick(const Layout& layout, const Layout& present) {
    m_picked = layout;
    m_presentAtPick = present;
}

void Pins::rename(const Layout& layout, std::string name) {
    const auto pin = std::ranges::find(m_pins, layout, &NamedLayout::result);
    (pin == m_pins.end() ? m_presentName : pin->name) = std::move(name);
}

} // namespace kvatlas
