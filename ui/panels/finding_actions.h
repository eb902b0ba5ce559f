#pragma once

#include "pipeline/result.h"

#include <memory>

class QMenu;
class QWidget;

namespace kvatlas {

class Workspace;

/// The present result, with its replay and that one's findings once they have come.
[[nodiscard]] std::shared_ptr<const Result> reviewedResult(Workspace& workspace);

/// Export and Copy, for the result's finding of that rule.
void addFindingActions(QMenu& menu, QWidget& from, const std::shared_ptr<const Result>& result,
                       const std::string& rule);

} // namespace kvatlas
