#pragma once

#include <span>
#include <string>
#include <string_view>

// The field's terms, for tooltips and the glossary.
namespace kvatlas {

class Scene;

struct GlossaryTerm {
    std::string_view name;      ///< "Null block"
    std::string_view meaning;   ///< One plain sentence.
    std::string_view upstream;  ///< The engines' own word; empty if they have none.
    std::string_view spellings; ///< Further ways in which labels name it, in lower case, parted by '|'.
};

/// In the order of their names.
[[nodiscard]] std::span<const GlossaryTerm> allTerms();

/// The longest term that the label names, in whole words, singular or plural; null if it names none.
[[nodiscard]] const GlossaryTerm* findTerm(std::string_view label);

/// A tooltip of a few plain lines for that term; else empty.
[[nodiscard]] std::string explainTerm(std::string_view label);

/// The same for the short label that lies at that point. Sentences explain themselves.
[[nodiscard]] std::string explainTermAt(const Scene& scene, double x, double y);

} // namespace kvatlas
