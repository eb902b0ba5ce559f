#pragma once

#include "figure/scene/subject.h"
#include "pipeline/result.h"
#include "ui/editor/code_edit.h"

// Between the lines of a proposal and what they made.
namespace kvatlas {

/// The innermost step on that line; null if it has none.
[[nodiscard]] const StepLines* stepAtLine(const PlanReport& plan, int line);

/// The steps that made the subject's view, or the views of its buffer, group or finding. In the order of the text.
[[nodiscard]] std::vector<LineSpan> linesOfSubject(const Result& result, const Subject& subject);

[[nodiscard]] inline LineSpan linesOfStep(const StepLines& step) {
    return {static_cast<int>(step.first), static_cast<int>(step.last)};
}

} // namespace kvatlas
