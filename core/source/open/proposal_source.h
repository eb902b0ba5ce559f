#pragma once

#include "source/open/open_source.h"

namespace kvatlas {

/// Nothing unless the JSON is a proposal. A mistake in its steps shows when it is planned, so that it can be mended in
/// the editor. Throws InputError.
[[nodiscard]] std::optional<OpenedSource> openProposal(std::string_view text, const JsonDocument& document,
                                                       const std::filesystem::path& file, const SourceHints& hints);

} // namespace kvatlas
