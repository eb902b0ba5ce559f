#pragma once

#include "figure/scene/subject.h"
#include "figure/wording/wording.h"

namespace kvatlas {

struct Section {
    std::string title;
    std::vector<std::string> paragraphs;
    std::vector<Fact> facts;
};

/// What the inspector shows: the subject from its narrowest part outwards, or the whole result for an empty one.
[[nodiscard]] std::vector<Section> describe(const Result& result, const Subject& subject);

/// The plan's arithmetic, a section for each topic.
[[nodiscard]] std::vector<Section> describeDerivations(const Result& result);

[[nodiscard]] std::string plainText(const Section& section);

/// The first section in a few plain lines; empty for an empty subject.
[[nodiscard]] std::string tooltipText(const Result& result, const Subject& subject);

} // namespace kvatlas
