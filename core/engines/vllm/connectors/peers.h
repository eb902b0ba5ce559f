#pragma once

#include "plan/peer_setup.h"
#include "plan/scenario.h"

namespace kvatlas::vllm {

struct VllmConfig;

/// What this server brings to a transfer: its settings, and how its connector cuts up the blocks.
[[nodiscard]] PeerSetup peerSetupOf(const VllmConfig& config, Strategy strategy);

} // namespace kvatlas::vllm
