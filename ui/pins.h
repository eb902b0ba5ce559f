#pragma once

#include "pipeline/compare/side_names.h"

namespace kvatlas {

/// The layouts that Compare keeps beside the present one. They outlast edits and opening another source.
class Pins {
public:
    using Layout = std::shared_ptr<const Result>;

    /// Null if nothing is pinned.
    [[nodiscard]] const Layout& baseline() const { return m_baseline; }
    [[nodiscard]] bool holds(const Layout& layout) const;
    [[nodiscard]] std::size_t count() const { return m_pins.size(); }
    /// The baseline, the other pins, and the present layout unless it is one of them. Only given names are filled in.
    [[nodiscard]] std::vector<NamedLayout> with(const Layout& present) const;
    /// What is set against the baseline: the row that was picked, or since any edit the present layout.
    [[nodiscard]] const Layout& against(const Layout& present) const;

    /// The first is the baseline. When there are as many as a table takes, the oldest of the others gives way.
    void add(NamedLayout layout);
    /// With the name that it was given.
    void addPresent(const Layout& present);
    void remove(const Layout& layout);
    /// Pins it, if it is the present one.
    void setBaseline(const Layout& layout);
    void pick(const Layout& layout, const Layout& present);
    /// A layout that is not pinned is the present one. An empty name has it named for what differs again.
    void rename(const Layout& layout, std::string name);

private:
    std::vector<NamedLayout> m_pins;
    Layout m_baseline;
    Layout m_picked;
    Layout m_presentAtPick;
    std::string m_presentName;
};

} // namespace kvatlas
