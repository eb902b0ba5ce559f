#include "engines/vllm/flags/kept_flags.h"

#include "base/scan.h"
#include "base/secrets.h"
#include "engines/vllm/args/argparse/serve_line.h"
#include "engines/vllm/args/readers.h"
#include "plan/family/kept_flags.h"
#include "plan/kept_config.h"

#include <nlohmann/json.hpp>

namespace kvatlas::vllm {
namespace {

/// Of a flag whose other text is hidden.
bool isReadKey(std::string_view flag, std::string_view key) {
    if (flag == "--media-io-kwargs")
        return key == "backend" || key == "video_backend";
    return flag == "--hf-overrides" ? isConfigKey(key) : flag == "--ec-transfer-config" && key == "ec_role";
}

/// vLLM parses these into classes with fixed fields, none of which takes a credential.
bool hasFixedFields(std::string_view flag) {
    return scan::isAmong(flag, {"--speculative-config", "--compilation-config", "--attention-config", "--kernel-config",
                                "--eplb-config", "--quantization-config", "--pooler-config", "--override-pooler-config",
                                "--structured-outputs-config", "--limit-mm-per-prompt", "--rope-scaling"});
}

void dropUnread(nlohmann::json& value) {
    for (auto member = value.begin(); value.is_structured() && member != value.end();) {
        if (value.is_object() && !isReadConnectorKey(member.key())) {
            member = value.erase(member);
        } else {
            dropUnread(*member);
            ++member;
        }
    }
}

/// Nothing if the flag is to go. A value that is no JSON stays, for the planner to reject or for a placeholder.
std::optional<std::string> keptValue(const ServeFlag& flag) {
    const std::string& text = flag.values.front();
    const bool isConnector = flag.name == "--kv-transfer-config";
    const std::vector<std::string_view> path = scan::split(flag.path, '.');
    if (isConnector && !flag.path.empty() && !std::ranges::all_of(path, isReadConnectorKey))
        return std::nullopt;
    if (hasFixedFields(flag.name) || (flag.path.empty() && !scan::trimmed(text).starts_with('{')))
        return text;

    const auto sift = [&](nlohmann::json& value) {
        if (isConnector)
            dropUnread(value);
        else
            hideUnread(value, flag.path.empty() ? "" : path.back(),
                       [&](std::string_view key) { return isReadKey(flag.name, key); });
    };
    // The planner rejects these if they are no JSON, and says why. Of any other, what cannot be sifted is not kept.
    const bool isRejected = flag.path.empty() && scan::isAmong(flag.name, {"--kv-transfer-config", "--kv-events-config",
                                                                           "--hf-overrides", "--additional-config"});
    return siftedValue(text, sift).value_or(isRejected ? text : std::string(hiddenSecret));
}

} // namespace

std::vector<std::string> keptFlags(const std::vector<std::string>& words) {
    return withKeptValues(words, parseServeLine(words).flags, keptValue);
}

} // namespace kvatlas::vllm
