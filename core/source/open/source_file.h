#pragma once

#include "base/bytes.h"
#include "model/config_file.h"

#include <filesystem>
#include <string>

// Reads a source, and names the files that people pick by mistake. Everything here throws InputError.
namespace kvatlas {

/// For logs and snapshots. JSON has a lower limit, maxInputSize.
inline constexpr Bytes maxSourceSize = GiB * 2;

/// How large a source that begins so may be. Weights, archives and the like are refused.
[[nodiscard]] Bytes limitOfSource(std::string_view head, const std::string& origin);

/// "-" is standard input. Weights, archives and the like are refused by their first bytes, without being read.
[[nodiscard]] std::string readSourceFile(const std::filesystem::path& path, const std::string& origin);

/// Whether it begins as a JSON object does, perhaps after comments or a Markdown fence.
[[nodiscard]] bool looksLikeJson(std::string_view text);

/// Whether it has an object on each line, as Docker and log collectors keep a log.
[[nodiscard]] bool looksLikeJsonLines(std::string_view text);

/// Refuses a text that starts another server, or an engine in a form that is not read.
void refuseOtherLaunches(std::string_view text, const std::string& origin);

/// Refuses the other JSON files of a model's folder, and the Hub's error replies.
void refuseOtherJson(const ModelConfig& config);

} // namespace kvatlas
