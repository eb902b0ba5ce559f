#pragma once

#include "plan/family/engine_family.h"
#include "plan/family/engine_server.h"

// Prometheus's text format, as a server sends it and as people save it.
namespace kvatlas {

/// The first engine that has a series in the text, or if `needsSize` the one that tells the size of its pool. Null if
/// there is none.
[[nodiscard]] const EngineFamily* familyWithSeries(std::string_view text, bool needsSize);

/// The engine's series, but for histograms, as the answers of a server that has no other page. Of one that is there
/// twice, the later counts. All other lines are passed over. Throws InputError, naming `origin` and the line.
[[nodiscard]] ServerAnswers readMetrics(std::string_view text, const EngineServer& engine, const std::string& origin);

} // namespace kvatlas
