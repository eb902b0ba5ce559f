#include "engines/vllm/args/readers.h"
#include "model/families/formula.h"

#include <nlohmann/json.hpp>

namespace kvatlas::vllm {
namespace {

std::vector<std::string> connectorsIn(const Value& config) {
    std::vector<std::string> names;
    if (const Value connector = config.member("kv_connector"); connector.isTrue()) {
        if (!config.member("kv_role").isTrue()) {
            throw InputError(
                "--kv-transfer-config: a kv_connector needs a kv_role: kv_producer, kv_consumer or kv_both");
        }
        names.push_back(connector.text());
    }
    if (const nlohmann::json* inner = config.member("kv_connector_extra_config.connectors").container()) {
        for (const nlohmann::json& entry : *inner)
            names.push_back(Value::of(entry).member("kv_connector").text());
    }
    return names;
}

/// --kv-offloading-size replaces the connector: _post_init_kv_transfer_config in config/vllm.py
std::string readOffloadingConnector(FlagValues& flags, const Variables& variables) {
    if (flags.choice("--kv-offloading-backend", {"native", "lmcache"}) == "lmcache")
        return "LMCacheConnectorV1";
    return variables.text("VLLM_USE_SIMPLE_KV_OFFLOAD") == "1" ? "SimpleCPUOffloadConnector" : "OffloadingConnector";
}

} // namespace

KvTransferArgs readKvTransferArgs(FlagValues& flags, const Variables& variables, const Version& version) {
    const auto given = flags.object("--kv-transfer-config");
    const Value config = given ? Value::of(*given) : Value();
    const Value role = config.member("kv_role");
    const Value extra = config.member("kv_connector_extra_config");
    const Value crosses = extra.member("enable_cross_layers_blocks");
    KvTransferArgs args{.isGiven = given != nullptr,
                        .connectors = connectorsIn(config),
                        .isKvConsumer = role.isTrue() && role.text() != "kv_producer",
                        .isKvProducer = role.isTrue() && role.text() != "kv_consumer",
                        .usesLayerwise = extra.member("use_layerwise").isTrue(),
                        .usesHostBuffer = config.member("kv_buffer_device").text() == "cpu",
                        .enablePermuteLocalKv = config.member("enable_permute_local_kv").isTrue(),
                        .enableCrossLayersBlocks =
                            crosses.isTrue() && crosses.text() != "False" && crosses.text() != "false",
                        .hasCustomMemPool = extra.member("custom_mem_pool").isTrue(),
                        .hasKvEvents = flags.object("--kv-events-config") != nullptr,
                        .offload = usesFrozenPlanner(version) ? HostOffload() : readHostOffload(flags)};
    if (flags.has("--kv-offloading-size")) {
        args.isGiven = true;
        args.isKvProducer = args.isKvConsumer = true;
        args.connectors = {readOffloadingConnector(flags, variables)};
    }
    return args;
}

} // namespace kvatlas::vllm
