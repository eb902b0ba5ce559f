#pragma once

#include "engine/step_writer.h"

// Before 0.29, each planned tensor is a buffer, unless a connector or unequal pages have all layers put in one.
namespace kvatlas {

/// Sets the packing of a stage that has its groups, and with it the tensors and the bytes of one block id.
void arrangeTensors(const Deployment& deployment, Stage& stage);

/// The strides of a view of one layer, once `layers` of them share a buffer. Returns the step from layer to layer.
Bytes addLayerAxis(const Deployment& deployment, const Backend& backend, Count layers, View& view);

} // namespace kvatlas
