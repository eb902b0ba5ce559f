#pragma once

#include "source/recording/capture.h"
#include "source/recording/snapshot.h"

// A capture, a proposed layout or a snapshot travels in its scenario as JSON. So it reaches the window's child and the
// saved file, and outlives a change of rank. Everything here throws InputError.
namespace kvatlas {

enum class RecordingKind { Capture, Layout, Snapshot };

/// One rank's capture, a proposed layout, or a server's answer: {"results": [captures]}.
[[nodiscard]] bool isCapture(const nlohmann::json& document);

/// The ranks of one run, in any number of files. The scenario has the model and the launch, if they were recorded.
[[nodiscard]] Scenario captureScenario(const std::vector<ModelConfig>& files);
[[nodiscard]] Scenario snapshotScenario(std::string_view pickled, const std::string& origin);

[[nodiscard]] RecordingKind kindOfRecording(const ModelConfig& recording);
/// By rank; never none.
[[nodiscard]] std::vector<Capture> capturesIn(const ModelConfig& recording);
/// The devices that hold a cache, or all of them if none does; never none.
[[nodiscard]] std::vector<DeviceSnapshot> snapshotsIn(const ModelConfig& recording);

/// The settings and budgets of the run, without its model. An engine or a card that is not known here is left empty.
[[nodiscard]] Scenario launchOf(const std::vector<Capture>& captures);

/// Whether a config is there at all.
[[nodiscard]] bool namesModel(const Scenario& scenario);

} // namespace kvatlas
