#pragma once

#include "figure/scene/scene.h"
#include "pipeline/transfer/transfer_report.h"

namespace kvatlas {

/// A step's writes and saves.
struct SaveOrder {
    PoolRecord pool;
    std::string device; ///< That it was measured on; empty if it is predicted, and then its times give only the order.
};

/// The measured one, or else the one that the scenario's fence predicts; nothing without either.
[[nodiscard]] std::optional<SaveOrder> saveOrderOf(const Result& result);

/// Where the order comes from, what a save waits for, and what is stale.
[[nodiscard]] std::string saveOrderText(const SaveOrder& order);

/// A few layers enlarged, a row each, under the whole step on two lanes. Returns the y below.
double drawSaveOrder(Scene& scene, double y, const Result& result);

} // namespace kvatlas
