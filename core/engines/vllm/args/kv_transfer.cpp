#include "base/scan.h"
#include "engines/vllm/args/readers.h"
#include "model/families/formula.h"
#include "model/model_spec.h"

#include <map>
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

/// What OffloadingConnector stores and evicts, with the defaults: OffloadingSpec in v1/kv_offload/base.py, and
/// CPUOffloadingSpec in cpu/spec.py.
const std::map<std::string_view, Value>& offloadPolicies() {
    using namespace std::string_view_literals;
    static const std::map<std::string_view, Value> defaults = {
        {"access_mode", Value("readwrite"sv)},  {"eviction_policy", Value("lru"sv)},
        {"offload_prompt_only", Value(true)},   {"spec_name", Value("CPUOffloadingSpec"sv)},
        {"store_threshold", Value(0.0)},        {"store_trigger", Value("on_compute"sv)},
        {"sync_load_budget_bytes", Value(0.0)},
    };
    return defaults;
}

bool tunesOffloading(const Value& extra) {
    const nlohmann::json* settings = extra.container();
    if (!settings)
        return false;
    for (const auto& setting : settings->items()) {
        const auto usual = offloadPolicies().find(setting.key());
        const bool isDefault = usual != offloadPolicies().end() && usual->second == Value::of(setting.value());
        if (!isDefault && setting.key() != "cpu_bytes_to_use")
            return true;
    }
    return false;
}

/// The extra config of the offloading connector, which may be inside a MultiConnector.
Value offloadingConfigIn(Value extra) {
    if (const nlohmann::json* inner = extra.member("connectors").container()) {
        for (const nlohmann::json& entry : *inner) {
            if (scan::holds(Value::of(entry).member("kv_connector").text(), "Offload"))
                extra = Value::of(entry).member("kv_connector_extra_config");
        }
    }
    return extra;
}

HostOffload readHostOffload(FlagValues& flags, const Value& extra) {
    constexpr double mostBytes = 0x1p50;
    const auto count = [&](std::string_view key) {
        const double value = extra.member(key).number();
        return value >= 1 && value <= mostBytes ? std::optional(static_cast<Count>(value)) : std::nullopt;
    };
    HostOffload offload{.size = std::optional<Bytes>(count("cpu_bytes_to_use")),
                        .sizeOnRank = std::optional<Bytes>(count("cpu_bytes_to_use_per_rank")),
                        .chunks = count("num_cpu_blocks"),
                        .chunkBlocks = count("blocks_per_chunk"),
                        .chunkTokens = count("block_size"),
                        .isTuned = tunesOffloading(extra)};
    if (const auto gib = flags.number("--kv-offloading-size", 0, mostBytes / GiB.toDouble()))
        offload.size = Bytes(static_cast<Count>(*gib * GiB.toDouble()));
    if (offload.size)
        offload.nodes = flags.count("--nnodes", maxTokens);
    return offload;
}

} // namespace

bool isReadConnectorKey(std::string_view key) {
    return offloadPolicies().contains(key) ||
           scan::isAmong(key, {"kv_connector", "kv_role", "kv_buffer_device", "enable_permute_local_kv",
                               "kv_connector_extra_config", "connectors", "use_layerwise", "enable_cross_layers_blocks",
                               "cpu_bytes_to_use", "cpu_bytes_to_use_per_rank", "num_cpu_blocks", "blocks_per_chunk",
                               "block_size", "custom_mem_pool"});
}

KvTransferArgs readKvTransferArgs(FlagValues& flags, const Variables& variables, const Version& version) {
    const auto given = flags.object("--kv-transfer-config");
    const Value config = given ? Value::of(*given) : Value();
    const Value role = config.member("kv_role");
    const Value extra = config.member("kv_connector_extra_config");
    const Value crosses = extra.member("enable_cross_layers_blocks");
    KvTransferArgs args{
        .isGiven = given != nullptr,
        .connectors = connectorsIn(config),
        .isKvConsumer = role.isTrue() && role.text() != "kv_producer",
        .isKvProducer = role.isTrue() && role.text() != "kv_consumer",
        .usesLayerwise = extra.member("use_layerwise").isTrue(),
        .usesHostBuffer = config.member("kv_buffer_device").text() == "cpu",
        .enablePermuteLocalKv = config.member("enable_permute_local_kv").isTrue(),
        .enableCrossLayersBlocks = crosses.isTrue() && crosses.text() != "False" && crosses.text() != "false",
        .hasCustomMemPool = extra.member("custom_mem_pool").isTrue(),
        .hasKvEvents = flags.object("--kv-events-config") != nullptr,
        .offload = usesFrozenPlanner(version) ? HostOffload() : readHostOffload(flags, offloadingConfigIn(extra))};
    if (flags.has("--kv-offloading-size")) {
        args.isGiven = true;
        args.isKvProducer = args.isKvConsumer = true;
        args.connectors = {readOffloadingConnector(flags, variables)};
    }
    return args;
}

} // namespace kvatlas::vllm
