#pragma once

#include "model/model_spec.h"

#include <deque>

namespace kvatlas {

/// The readings of configs so far, for a search that plans one model under many flags. Not for several threads.
class ModelMemo {
public:
    /// As readModel.
    [[nodiscard]] const ModelSpec& read(const ModelConfig& config, const ReadOptions& options);

private:
    struct Reading {
        ModelConfig config;
        ReadOptions options;
        ModelSpec model;
    };

    std::deque<Reading> m_readings;
};

} // namespace kvatlas
