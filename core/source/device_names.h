#pragma once

#include "base/bytes.h"
#include "memory/outcome.h"
#include "plan/accelerator.h"
#include "source/observation.h"

#include <optional>
#include <string>
#include <string_view>

// A driver's name for a device, such as "NVIDIA A100-SXM4-40GB", and ours for a card, such as "a100-40gb".
namespace kvatlas {

/// The two differ in case and spacing, so the model number decides.
[[nodiscard]] bool isDeviceOfCard(std::string_view device, std::string_view card);

/// Of the cards that it may be, the nearest in memory. Empty if there is none.
[[nodiscard]] std::string cardOfDevice(std::string_view device, std::optional<Bytes> memory);

/// The family's engine for a platform: the present one if that runs there, else its plugin. Empty if it has none.
[[nodiscard]] std::string engineOn(Platform platform, const std::string& present);

/// Plans for the device that will be allocated on, unless the user named a card or the engine is for other hardware.
/// The default engine, if nobody named it, gives way to the device's own. A recorded layout stays as it is.
[[nodiscard]] ObservedScenario onAttachedCard(ObservedScenario asked, const DeviceInfo& device);

} // namespace kvatlas
