#pragma once

#include "engines/vllm/version.h"
#include "plan/engine.h"

// Flags given as keys and values: in the YAML file of --config, and in a log's "non-default args".
namespace kvatlas::vllm {

/// Whether some release has a flag of just this name, with dashes or underscores.
[[nodiscard]] bool isServeKey(const std::string& key);

/// On a release newer than those known, the blanked flag for a key that none of those has: see blankUnknownFlags.
[[nodiscard]] std::optional<std::string> unknownFlagOf(const std::string& key, const Version& version);

/// The words that give a flag this value. None for null, and for false if the flag has no --no- form.
[[nodiscard]] std::vector<std::string> flagWords(const std::string& key, const nlohmann::json& value);

/// Puts the flags of `--config FILE` in its place, ahead of the other words, which win over them:
/// FlexibleArgumentParser._pull_args_from_config in utils/argparse_utils.py. Throws InputError.
[[nodiscard]] ExpandedLine expandConfigFile(std::vector<std::string> words, const Version& version,
                                            const FlagFileReader& read);

} // namespace kvatlas::vllm
