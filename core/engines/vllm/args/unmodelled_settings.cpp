#include "engines/vllm/args/readers.h"
#include "model/families/formula.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas::vllm {
namespace {

struct UnmodelledFlag {
    std::string_view name;
    std::string_view harmlessValue; ///< Beside "auto". Empty for a switch or an object.
    std::string_view effect;
};

constexpr auto unmodelledFlags = std::to_array<UnmodelledFlag>({
    {"--model-class-overrides", "", "makes the engine build the model from other code"},
    {"--diffusion-config", "", "changes which blocks a request keeps"},
    {"--mm-encoder-only", "", "leaves out the layers that keep a cache"},
    {"--hf-config-path", "", "makes the engine read another config; open that one instead"},
    {"--model-impl", "vllm", "makes the engine build the model from other code, perhaps with other layers"},
    {"--worker-cls", "", "replaces the code that allocates the cache"},
    {"--scheduler-cls", "vllm.v1.core.sched.scheduler.Scheduler",
     "replaces the code that decides how many requests run"},
    {"--dcp-q-replicate", "",
     "keeps a query projection whole on several ranks, which kvatlas's count of the weights ignores"},
    {"--mm-processor-device", "cpu", "preprocesses on the card, which only an encoder-only server may"},
});

struct UnmodelledVariable {
    Variable variable;
    std::string_view harmlessValue;
    std::string_view effect;
};

constexpr auto unmodelledVariables = std::to_array<UnmodelledVariable>({
    {"VLLM_DCP_Q_REPLICATE", "0",
     "keeps a query projection whole on several ranks, which kvatlas's count of the weights ignores"},
    {"VLLM_DP_SIZE", "1", "can set the data-parallel size; give it with --data-parallel-size"},
    {"VLLM_FP8_MOE_REQUANT", "none",
     "halves the experts as they load on ROCm, which kvatlas's count of the weights ignores"},
    {"VLLM_HUMMING_ONLINE_QUANT_CONFIG", "",
     "quantises the weights as they load, which kvatlas's count of the weights ignores"},
    {"VLLM_MXFP4_EMULATION_DEQUANT_AT_LOAD", "0",
     "can widen MXFP4 weights to 16 bits, which kvatlas's count of the weights ignores"},
    {"VLLM_REPLICATE_EMBED", "0",
     "keeps the embeddings whole on every rank, which kvatlas's count of the weights ignores"},
    {"VLLM_ROCM_SHUFFLE_KV_CACHE_LAYOUT", "0", "gives AITER's pages another order, and its kernels other block sizes"},
    {"VLLM_USE_LOCALITY_DOMAINS", "0", "can keep the experts twice, which kvatlas's count of the weights ignores"},
    {"VLLM_XLA_USE_SPMD", "0", "shards one cache over all chips of a TPU"},
});

bool isHarmless(std::string_view value, std::string_view harmless) {
    const bool isFalse = value == "false" || value == "False";
    return value.empty() || value == harmless || (isFalse && harmless == "0");
}

} // namespace

std::vector<Note> notesOnSettings(FlagValues& flags, const EngineArgs& args, const Version& version) {
    std::vector<Note> notes;
    const auto remark = [&](std::string text) { notes.push_back({NoteKind::Remark, std::move(text)}); };
    const auto warn = [&](std::string text) { notes.push_back({NoteKind::Unmodelled, std::move(text)}); };

    if (args.variables.isIgnored("VLLM_ATTENTION_BACKEND"))
        remark("This release ignores VLLM_ATTENTION_BACKEND; it takes --attention-backend.");
    if (args.model.hfOverrides && args.model.hfOverrides->contains("model_type"))
        warn("--hf-overrides sets model_type, which kvatlas ignores: it plans with the one in config.json.");
    if (convertsToPooling(flags) && !args.model.isPooling.has_value()) {
        warn("In this release --convert does not choose the pooling runner, and a converted model may not start "
             "without it. Add --runner pooling.");
    }
    if (args.speculative && args.speculative->methodName == "mtp" && !version.has(Change::MtpMethodName)) {
        remark("The speculative method mtp is read as the model's own, such as deepseek_mtp; this release itself "
               "rejects that name.");
    }
    if (args.cache.prefixMatchUnit && !version.hasCheckedScheduler)
        warn("--prefix-match-unit must divide every group's block size, which kvatlas does not check.");
    for (const std::string& key : unreadAttentionKeys(flags))
        warn(fmt::format("--attention-config: {:.60} is not read by kvatlas, and may change the backend or its cache.",
                         key));
    for (const UnmodelledFlag& flag : unmodelledFlags) {
        const std::string value = flag.harmlessValue.empty() ? "on" : flags.text(flag.name).value_or("auto");
        if (flags.isSet(flag.name) && value != "auto" && value != flag.harmlessValue)
            warn(fmt::format("{} {}.", flag.name, flag.effect));
    }
    if (const auto transfer = flags.object("--ec-transfer-config");
        transfer && Value::of(*transfer).member("ec_role").text() == "ec_producer")
        warn("--ec-transfer-config makes this an encoder-only server, which keeps no KV cache.");
    for (const UnmodelledVariable& each : unmodelledVariables) {
        if (!isHarmless(args.variables.text(each.variable), each.harmlessValue))
            warn(fmt::format("{} {}.", each.variable.name(), each.effect));
    }
    return notes;
}

} // namespace kvatlas::vllm
