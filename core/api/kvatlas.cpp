#include "api/kvatlas.h"

#include "document/answers.h"
#include "document/document.h"
#include "pipeline/verdict/verdict.h"

namespace kvatlas::api {

Answer inspect(const std::vector<std::string>& arguments) {
    const Result result = inspectSource(arguments);
    Verdict verdict = verdictOf(result);
    return {.starts = !result.refusal,
            .budgetIsEstimate = result.map.pool().budgetIsEstimate || result.map.pool().sizesAreAssumed,
            .allocatedBytes = result.map.allocatedBytes().count(),
            .requestsThatFit = requestsThatFit(result.map.pool()),
            .verdict = std::move(verdict.headline),
            .caveats = std::move(verdict.caveats),
            .json = saveResult(result)};
}

} // namespace kvatlas::api
