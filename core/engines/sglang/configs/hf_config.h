#pragma once

#include "base/derivation.h"
#include "engines/sglang/configs/model_registry.h"
#include "model/config_object.h"

namespace kvatlas::sglang {

/// A config as get_config in hf_transformers/config.py loads it: the file, its class's defaults, and
/// --json-model-override-args on top. Ask it in the formulas of docs/models.md, as in `text().holds("index_topk")`.
class HfConfig {
public:
    /// `overrides` may be null. Throws InputError.
    HfConfig(ModelConfig config, const nlohmann::json* overrides, const Version& version);

    /// hf_config
    [[nodiscard]] ModelFacts& outer() { return m_outer->facts(); }
    /// hf_text_config, which is the same unless the language model is nested.
    [[nodiscard]] ModelFacts& text() { return textObject().facts(); }
    [[nodiscard]] ConfigObject& textObject() { return m_text ? *m_text : *m_outer; }

    /// Reads a number of the language model, and records where it came from.
    [[nodiscard]] Count dimension(std::string_view label, std::string_view formula, Count least = 1);
    [[nodiscard]] const std::vector<Derivation>& derivations() const { return m_derivations; }

    /// Those of the first `layers` for whose `i` the formula holds.
    [[nodiscard]] std::vector<int> layersWhere(std::string_view formula, Count layers);

private:
    ModelConfig m_config;
    ModelRegistry m_registry;
    std::unique_ptr<ConfigObject> m_outer;
    std::unique_ptr<ConfigObject> m_text;
    std::vector<Derivation> m_derivations;
};

} // namespace kvatlas::sglang
