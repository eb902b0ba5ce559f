#include "api/kvatlas.h"

#include "document/answers.h"
#include "document/document.h"
#include "document/path_hider.h"
#include "pipeline/verdict/verdict.h"

namespace kvatlas::api {

Answer inspect(const std::vector<std::string>& arguments) {
    const Result result = inspectSource(arguments);
    Verdict verdict = verdictOf(result);
    PathHider hider;
    return {.starts = !result.refusal,
            .budgetIsEstimate = result.map.pool().budgetIsEstimate || result.map.pool().sizesAreAssumed,
            .allocatedBytes = result.map.allocatedBytes().count(),
            .requestsThatFit = requestsThatFit(result.map.pool()),
            .verdict = std::move(verdict.headline),
            .caveats = std::move(verdict.caveats),
            .json = hider.json(saveResult(*hider.result(result)))};
}

} // namespace kvatlas::api
