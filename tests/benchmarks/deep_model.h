#pragma once

#include <string>

namespace kvatlas::test {

/// The value of --hf-overrides that gives a sample's model 126 layers. In a hybrid, every third has attention.
inline std::string deepModel(bool isHybrid) {
    std::string kinds;
    for (int layer = 0; layer < 126; ++layer)
        kinds += std::string(layer > 0 ? "," : "") + (layer % 3 == 2 ? R"("full_attention")" : R"("linear_attention")");
    return R"({"num_hidden_layers": 126)" + (isHybrid ? R"(, "layer_types": [)" + kinds + "]}" : "}");
}

} // namespace kvatlas::test
