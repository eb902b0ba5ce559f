#pragma once

#include "pipeline/reconcile/agreement.h"
#include "plan/plan.h"
#include "plan/startup_log.h"

namespace kvatlas {

/// What the engine would log in its place, rounded as it would be. Nothing if the plan does not get that far.
[[nodiscard]] std::optional<double> predictedFigure(const LoggedFigure& figure, const CachePlan& plan);

[[nodiscard]] bool isPoolSize(Logged name);
[[nodiscard]] bool agreesWith(const LoggedFigure& figure, std::optional<double> predicted);

[[nodiscard]] Check checkFigure(const LoggedFigure& figure, const CachePlan& plan);

} // namespace kvatlas
