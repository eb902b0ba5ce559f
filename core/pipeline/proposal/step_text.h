#pragma once

#include "pipeline/proposal/drafts.h"

namespace kvatlas::proposal {

/// The members of the step's JSON object, such as `"size": "tensor_size"`.
[[nodiscard]] std::vector<std::string> membersOf(const StepDraft& draft);

} // namespace kvatlas::proposal
