#pragma once

#include "engine/deployment.h"

// How a model is divided between ranks. A check refuses what cannot be, and returns false if no cache can follow.
namespace kvatlas {

/// For whatever cannot run in pipeline stages.
void refuseStages(Worksheet& sheet, std::string message);
void checkContextRanks(const Deployment& deployment, Worksheet& sheet);
/// Draft layers are checked as a model of their own, ahead of the one that they draft for.
void checkRanksSuitDraft(const Deployment& deployment, Worksheet& sheet);
[[nodiscard]] bool checkStateSplits(const Deployment& deployment, Worksheet& sheet);
/// What the engine checks from the config alone.
[[nodiscard]] bool checkRanksSuitModel(const Deployment& deployment, Worksheet& sheet);
/// What fails while it builds the layers.
[[nodiscard]] bool checkLayersSplit(const Deployment& deployment, Worksheet& sheet);

/// The decoder layers from `first` up to, but not including, `end`.
struct LayerRange {
    Count first = 0;
    Count end = 0;
};

/// One range for each pipeline stage. Throws InputError.
[[nodiscard]] std::vector<LayerRange> partitionLayers(Count layers, const ServeOptions& options);

} // namespace kvatlas
