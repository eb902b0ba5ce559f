#pragma once

#include "pipeline/advice/advice.h"
#include "report/outline.h"

namespace kvatlas {

/// "Layouts of 8 cards, for requests of 16,384 tokens"
[[nodiscard]] std::string layoutsTitle(const Advice& advice);
[[nodiscard]] TextTable layoutsTable(const Advice& advice);

[[nodiscard]] Outline outlineOf(const Advice& advice);

} // namespace kvatlas
