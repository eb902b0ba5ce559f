#pragma once

#include "figure/scene/scene.h"
#include "pipeline/replay/replay_report.h"
#include "pipeline/result.h"

// Prompts as the spans that hit and those that missed.
namespace kvatlas {

struct PromptSpan {
    std::string title;
    Count tokens = 0;
    Ink ink = Ink::Hit;
    std::optional<MissCause> cause; ///< None for a hit.
};

[[nodiscard]] Ink inkOf(MissCause cause);

/// In the prompt's order. None is empty.
[[nodiscard]] std::vector<PromptSpan> spansOf(const RequestOutcome& outcome);
/// The same for all prompts together.
[[nodiscard]] std::vector<PromptSpan> spansOf(const Replay& replay);

/// They fill the box. Each is at least two pixels wide.
void drawSpans(Scene& scene, Rect box, const std::vector<PromptSpan>& spans);
/// The bar of all prompts, and a row for each span. Returns the y below them.
double drawCauses(Scene& scene, double y, const Result& result);

} // namespace kvatlas
