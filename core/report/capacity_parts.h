#pragma once

#include "pipeline/advice/advice.h"
#include "report/outline.h"

// What reports say of capacity and advice. The Capacity view shows the same tables.
namespace kvatlas {

/// What a request of that length costs in each kind of group.
[[nodiscard]] TextTable costTable(const Pool& pool, Count length);
[[nodiscard]] TextTable layoutsTable(const Advice& advice);
/// Without rows unless the cache is offloaded.
[[nodiscard]] TextTable hostTable(const Result& result);
/// "Layouts of 8 cards, for requests of 16,384 tokens"
[[nodiscard]] std::string layoutsTitle(const Advice& advice);

/// For the report on one layout.
void addCapacity(Outline& outline, const Result& result);

[[nodiscard]] Outline outlineOf(const Advice& advice);

} // namespace kvatlas
