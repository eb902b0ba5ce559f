#include "base/scan.h"
#include "engines/vllm/args/readers.h"

#include <nlohmann/json.hpp>

namespace kvatlas::vllm {
namespace {

bool isBackendSetting(std::string_view key, const nlohmann::json& value) {
    return key == "backend" && value.is_string();
}

bool isVersionSetting(std::string_view key, const nlohmann::json& value) {
    return key == "flash_attn_version" && value.is_number_unsigned();
}

nlohmann::json readAttentionConfig(FlagValues& flags) {
    const auto config = flags.object("--attention-config");
    return config ? *config : nlohmann::json::object();
}

} // namespace

// validate_backend_before in config/attention.py
std::string backendNamed(std::string_view given) {
    const std::string name = scan::uppered(given);
    return name == "AUTO" ? std::string() : name;
}

std::vector<std::string> unreadAttentionKeys(FlagValues& flags) {
    const nlohmann::json config = readAttentionConfig(flags);
    std::vector<std::string> keys;
    for (const auto& [key, value] : config.items()) {
        if (!isBackendSetting(key, value) && !isVersionSetting(key, value))
            keys.push_back(key);
    }
    return keys;
}

AttentionArgs readAttentionArgs(FlagValues& flags, const Variables& variables, const Version& version) {
    const bool usesAiter = variables.isTrue("VLLM_ROCM_USE_AITER").value_or(false);
    AttentionArgs args{.backend = variables.text("VLLM_ATTENTION_BACKEND"),
                       .gdnPrefillBackend = flags.text("--gdn-prefill-backend").value_or(""),
                       .usesAiterMha = usesAiter && variables.isTrue("VLLM_ROCM_USE_AITER_MHA").value_or(true),
                       .usesAiterMla = usesAiter && variables.isTrue("VLLM_ROCM_USE_AITER_MLA").value_or(true),
                       .isBatchInvariant = variables.isNonZero("VLLM_BATCH_INVARIANT").value_or(false)};
    if (variables.text("VLLM_FLASH_ATTN_VERSION") == "2")
        args.flashAttnVersion = 2;
    const nlohmann::json config = readAttentionConfig(flags);
    for (const auto& [key, value] : config.items()) {
        if (isBackendSetting(key, value))
            args.backend = backendNamed(value.get<std::string>());
        else if (isVersionSetting(key, value))
            args.flashAttnVersion = value.get<Count>();
    }
    if (const auto backend = flags.text("--attention-backend"))
        args.backend = backendNamed(*backend);
    args.usesCake = args.backend == "CAKE" && version.has(Change::CakeBackend);
    if (args.usesCake)
        args.backend = "FLASHINFER";
    return args;
}

} // namespace kvatlas::vllm
