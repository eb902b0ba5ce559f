#pragma once

#include "engines/sglang/arg_groups/resolution.h"

// arg_groups/deepseek_v4_hook.py and model_overrides/deepseek_v4.py
namespace kvatlas::sglang {

/// SGLang runs it with V4's class.
[[nodiscard]] bool isDeepseekV41(const ModelShape& model);

/// --dsv4-attn-backend, with "auto" resolved.
[[nodiscard]] std::string deepseekV4Kernels(const Launch& launch);

/// Sets the backend, the page size, the window's ratio, the cache's type and the number of requests, and refuses what
/// the model does not take. Throws InputError for a layout that kvatlas does not model.
void applyDeepseekV4Defaults(Resolution& resolution);

} // namespace kvatlas::sglang
