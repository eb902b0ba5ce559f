#include "ui/editor/step_lines.h"

#include <set>

namespace kvatlas {
namespace {

std::vector<ViewId> viewsBehindSubject(const Result& result, const Subject& subject) {
    if (subject.view)
        return {*subject.view};
    const Finding* finding = subject.finding ? &result.review.findings.at(*subject.finding) : nullptr;
    if (finding != nullptr && !finding->views.empty())
        return finding->views;
    std::vector<ViewId> views;
    for (ViewId id; id.index < result.map.views().size(); ++id.index) {
        const View& view = result.map.view(id);
        const bool isConcerned = finding != nullptr ? std::ranges::count(finding->buffers, view.buffer) > 0
                                                    : (subject.buffer || subject.group) &&
                                                          subject.buffer.value_or(view.buffer) == view.buffer &&
                                                          subject.group.value_or(view.group) == view.group;
        if (isConcerned)
            views.push_back(id);
    }
    return views;
}

} // namespace

const StepLines* stepAtLine(const PlanReport& plan, int line) {
    // A loop is listed before its steps.
    const auto found = std::find_if(plan.stepLines.rbegin(), plan.stepLines.rend(),
                                    [line](const StepLines& step) { return linesOfStep(step).contains(line); });
    return found == plan.stepLines.rend() ? nullptr : &*found;
}

std::vector<LineSpan> linesOfSubject(const Result& result, const Subject& subject) {
    // A view is also listed by the steps that made its tensor, which come first, and by any loop around its own.
    std::vector<const StepLines*> makers(result.map.views().size());
    for (const StepLines& step : result.plan.stepLines) {
        for (const ViewId view : step.views) {
            const StepLines*& maker = makers.at(view.index);
            if (maker == nullptr || step.first >= maker->first)
                maker = &step;
        }
    }
    std::set<std::pair<std::size_t, std::size_t>> found;
    for (const ViewId view : viewsBehindSubject(result, subject)) {
        if (const StepLines* maker = makers.at(view.index))
            found.emplace(maker->first, maker->last);
    }
    std::vector<LineSpan> spans;
    for (const auto& [first, last] : found)
        spans.push_back({static_cast<int>(first), static_cast<int>(last)});
    return spans;
}

} // namespace kvatlas
