#include "pipeline/proposal/drafts.h"

#include "base/text.h"

#include <fmt/core.h>

namespace kvatlas::proposal {
namespace {

StepDraft draftOf(const MadeTensor& made, const EngineLayout& layout) {
    StepDraft draft{.verb = "allocate", .name = made.name, .isForLayer = made.layer.has_value()};
    if (const auto* slice = std::get_if<SliceStep>(&made.step))
        draft.verb = slice->alignment > Bytes(1) ? "align" : "slice";
    else if (!std::holds_alternative<AllocateStep>(made.step))
        draft.verb = std::holds_alternative<ReserveStep>(made.step) ? "reserve" : "concatenate";
    for (const std::size_t source : made.sources)
        draft.sources.push_back(layout.tensors[source].name);
    draft.form = fmt::format("{} {} {} {}", draft.verb, draft.name, joined(draft.sources, ","), draft.isForLayer);
    return draft;
}

StepDraft draftOf(const Part& part, const EngineLayout& layout) {
    const MadeTensor& source = layout.tensors[part.source];
    StepDraft draft{.verb = "view",
                    .name = std::string(nameOf(part.view.role)),
                    .sources = {source.name},
                    .isForLayer = source.layer.has_value()};
    draft.form = fmt::format("view {} {} {} {} {}", draft.name, source.name, draft.isForLayer, part.axesText,
                             part.fromBufferStart);
    return draft;
}

/// A new step goes after the one that came before it in its tensor, and a view after all.
std::vector<StepDraft> formsOf(const EngineLayout& layout) {
    std::vector<StepDraft> drafts;
    std::optional<PlannedTensorId> planned;
    std::ptrdiff_t next = 0;
    for (const MadeTensor& made : layout.tensors) {
        if (layout.pool.tensors[made.planned.index].table)
            continue;
        StepDraft draft = draftOf(made, layout);
        next = std::exchange(planned, made.planned) == made.planned ? next : 0;
        auto place = std::ranges::find(drafts, draft.form, &StepDraft::form);
        if (place == drafts.end())
            place = drafts.insert(drafts.begin() + next, std::move(draft));
        next = std::max(next, place - drafts.begin() + 1);
    }
    for (const Part& part : layout.parts) {
        StepDraft draft = draftOf(part, layout);
        if (!part.isDerived && std::ranges::count(drafts, draft.form, &StepDraft::form) == 0)
            drafts.push_back(std::move(draft));
    }
    return drafts;
}

void addInstances(StepDraft& draft, const Vocabulary& vocabulary, const Scope& scope,
                  const std::vector<const MadeTensor*>& ofTensor) {
    const EngineLayout& layout = vocabulary.layout();
    if (draft.verb == "view") {
        for (const Part* part : scope.parts) {
            if (nameOf(part->view.role) == draft.name) {
                (draftOf(*part, layout).form == draft.form ? draft.instances : draft.omissions)
                    .push_back({&vocabulary, {.parts = {part}, .planned = scope.planned, .viewed = part}});
            }
        }
        return;
    }
    const auto made = std::ranges::find_if(ofTensor, [&](const MadeTensor* each) {
        return (!draft.isForLayer || each->layer == scope.parts.front()->layer) &&
               draftOf(*each, layout).form == draft.form;
    });
    if (made == ofTensor.end())
        draft.omissions.push_back({&vocabulary, scope});
    else
        draft.instances.push_back({&vocabulary, scope, *made});
}

} // namespace

std::vector<StepDraft> draftSteps(const std::vector<const Vocabulary*>& plans) {
    std::vector<StepDraft> drafts = formsOf(plans.front()->layout());
    const auto isKnown = [&](const StepDraft& draft) {
        return std::ranges::count(drafts, draft.form, &StepDraft::form) > 0;
    };
    for (const Vocabulary* vocabulary : plans) {
        if (!std::ranges::all_of(formsOf(vocabulary->layout()), isKnown))
            continue;
        for (const Scope& tensor : vocabulary->turns(vocabulary->whole(), Loop::Tensor)) {
            std::vector<const MadeTensor*> ofTensor;
            for (const MadeTensor& made : vocabulary->layout().tensors) {
                if (made.planned == tensor.planned)
                    ofTensor.push_back(&made);
            }
            for (StepDraft& draft : drafts) {
                for (const Scope& scope :
                     draft.isForLayer ? vocabulary->turns(tensor, Loop::Layer) : std::vector{tensor})
                    addInstances(draft, *vocabulary, scope, ofTensor);
            }
        }
    }
    return drafts;
}

} // namespace kvatlas::proposal
