#pragma once

#include "engine/speculation.h"
#include "model/config_file.h"

namespace kvatlas {

struct DraftSource {
    std::string name; ///< As the flag spells it.
    ModelConfig config;
};

/// The draft's config, if its name is a folder or a config.json here. Throws InputError if that cannot be read.
[[nodiscard]] std::optional<DraftSource> localDraft(const std::optional<Speculation>& speculation);

} // namespace kvatlas
