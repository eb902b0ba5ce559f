#include "engines/sglang/log/resolved.h"

#include "base/scan.h"
#include "base/text.h"
#include "plan/family/flag_file.h"

#include <array>
#include <bit>
#include <fmt/core.h>
#include <set>

namespace kvatlas::sglang {
namespace {

/// The fields that the hooks of arg_groups/pipeline.py fill in or overwrite.
constexpr auto resolvedFields = std::to_array<std::string_view>({
    "dtype",
    "quantization",
    "ep_size",
    "moe_dense_tp_size",
    "moe_a2a_backend",
    "enable_dp_lm_head",
    "enable_multimodal",
    "mm_feature_transport",
    "disable_hybrid_swa_memory",
    "attention_backend",
    "prefill_attention_backend",
    "decode_attention_backend",
    "kv_cache_dtype",
    "dsa_prefill_backend",
    "dsa_decode_backend",
    "speculative_draft_attention_backend",
    "speculative_draft_kv_cache_dtype",
    "page_size",
    "mamba_ssm_dtype",
    "mamba_backend",
    "linear_attn_backend",
    "linear_attn_decode_backend",
    "linear_attn_verify_backend",
    "disable_overlap_schedule",
    "mamba_radix_cache_strategy",
    "swa_full_tokens_ratio",
    "mamba_full_memory_ratio",
    "max_running_requests",
    "disaggregation_decode_extra_slots",
    "chunked_prefill_size",
    "disable_cuda_graph",
    "disable_decode_cuda_graph",
    "disable_prefill_cuda_graph",
    "cuda_graph_backend_decode",
    "cuda_graph_backend_prefill",
    "cuda_graph_max_bs_decode",
    "mem_fraction_static",
});

/// An excerpt may lack the last ranks. Most servers have a power of two.
Count likelySize(const std::set<Count>& ranks) {
    const Count least = *ranks.rbegin() + 1;
    return ranks.size() == least ? least : std::bit_ceil(least);
}

/// A prefix in brackets that names no rank is of a server with one.
bool showsOneRank(const LogLines& lines) {
    const auto anyPrefixHolds = [&](std::string_view mark) {
        return std::ranges::any_of(lines, [&](const LogLine& line) { return scan::holds(line.prefix, mark); });
    };
    return anyPrefixHolds("] ") && !anyPrefixHolds("TP");
}

/// For a log without its arguments.
void addSizesOfPrefixes(nlohmann::json& fields, const LogLines& lines) {
    std::set<Count> data{0};
    std::set<Count> pipeline{0};
    std::set<Count> tensor{0};
    bool areReplicas = false;
    for (const LogLine& line : lines) {
        data.insert(line.ranks.dp);
        pipeline.insert(line.ranks.pp);
        tensor.insert(line.ranks.tp);
        // Attention-DP ranks divide one set of TP ranks, and each replica counts its own from 0.
        areReplicas |= line.ranks.tp < line.ranks.dp;
    }
    if (tensor.size() > 1 || showsOneRank(lines))
        fields.emplace("tp_size", likelySize(tensor));
    if (pipeline.size() > 1)
        fields.emplace("pp_size", *pipeline.rbegin() + 1);
    if (data.size() > 1)
        fields.emplace(areReplicas ? "dp_size" : "attn_dp_size", likelySize(data));
}

/// The value of --kv-cache-dtype for one of PyTorch's types; empty if there is none.
std::string_view kvDtypeFlagOf(std::string_view name) {
    if (name.starts_with("bfloat16"))
        return "bfloat16";
    return name.starts_with("float8_e4m3") ? "fp8_e4m3" : name.starts_with("float8_e5m2") ? "fp8_e5m2" : "";
}

/// The schedulers settle some fields after the arguments are printed, and an excerpt has nothing else.
void addWhatSchedulersPrint(LoggedArgs& args, const LogLines& lines) {
    const auto complete = [&](const char* field, std::string_view value) {
        if (!value.empty() && scan::isAmong(args.word(field), {"", "auto"}))
            args.fields[field] = value;
    };
    if (const LogLine* line = firstAbout(lines, LogTopic::Backend))
        complete("attention_backend", line->text);
    if (const LogLine* line = firstAbout(lines, LogTopic::KvDtype))
        complete("kv_cache_dtype", kvDtypeFlagOf(line->text));
    if (const LogLine* line = firstAbout(lines, LogTopic::KvPool))
        complete("kv_cache_dtype", kvDtypeFlagOf(scan::after(line->text, "dtype: torch.")));
    if (const LogLine* line = lastAbout(lines, LogTopic::Summary)) {
        if (const std::optional<Count> length = line->countAfter({"context_len="}))
            complete("context_length", std::to_string(*length));
        if (const std::optional<Count> chunk = line->countAfter({"chunked_prefill_size="}))
            complete("chunked_prefill_size", std::to_string(*chunk));
    }
    // Earlier releases gave fewer models a pool for their window layers.
    if (args.isWhole && tellsOf(lines, LogTopic::PoolsEnd) && !tellsOf(lines, LogTopic::WindowPool))
        args.fields["disable_hybrid_swa_memory"] = true;
}

/// What an excerpt does not rule out, and would change the size of a pool at the same count.
std::vector<LoggedChoice> guessesFor(const LoggedArgs& stated, const LogLines& lines) {
    std::vector<LoggedChoice> guesses;
    if (stated.word("tp_size").empty() && !showsOneRank(lines)) {
        const Count seen = std::ranges::max(lines, {}, [](const LogLine& line) { return line.ranks.tp; }).ranks.tp;
        constexpr Count mostUsual = 16;
        for (Count size = 2 * std::bit_ceil(seen + 1); size <= mostUsual; size *= 2)
            guesses.push_back({"--tp-size", std::to_string(size)});
    }
    // Half the size may mean either. Where the prefixes show ranks, they more likely show all.
    const LogLine* pool = firstAbout(lines, LogTopic::KvPool);
    if (pool != nullptr && !scan::holds(pool->text, "dtype: ") && !tellsOf(lines, LogTopic::KvDtype)) {
        guesses.insert(scan::holds(pool->prefix, "TP") ? guesses.begin() : guesses.end(),
                       {"--kv-cache-dtype", "fp8_e4m3"});
    }
    if (tellsOf(lines, LogTopic::StatePool))
        guesses.push_back({"--mamba-ssm-dtype", "bfloat16"});
    if (!tellsOf(lines, LogTopic::WindowPool))
        guesses.push_back({"--disable-hybrid-swa-memory", ""});
    return guesses;
}

} // namespace

bool isResolvedField(std::string_view field) {
    return std::ranges::count(resolvedFields, field) > 0;
}

LoggedChoices readLogChoices(LoggedArgs args, const LogLines& lines) {
    LoggedChoices choices;
    const auto add = [&](std::string_view field) {
        if (args.word(fmt::format("_{}_explicitly_set", field)) == "false")
            return;
        if (const std::string value = args.word(field); !scan::isAmong(value, {"", "auto", "false"}))
            choices.resolved.push_back({dashedFlag(field), value == "true" ? "" : value.substr(0, 80)});
    };
    if (!args.isWhole) {
        choices.guesses = guessesFor(args, lines);
        addSizesOfPrefixes(args.fields, lines);
        for (const char* field : {"tp_size", "pp_size", "dp_size", "attn_dp_size"})
            add(field);
    }
    // No log shows variables, but without this one the run would not have got past a context that is too long.
    if (!args.word("context_length").empty() && tellsOf(lines, LogTopic::WeightsBegin))
        choices.resolved.push_back({"SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN", "1"});
    addWhatSchedulersPrint(args, lines);
    add("context_length");
    // The hooks have divided it among the attention-DP ranks.
    if (const std::optional<Count> chunk = parseCount(args.word("chunked_prefill_size")); chunk && *chunk <= maxTokens)
        args.fields["chunked_prefill_size"] = *chunk * args.attnDpSize();
    std::ranges::for_each(resolvedFields, add);
    if (const std::string backend = args.word("attention_backend"); !backend.empty())
        choices.backend = {"--attention-backend", backend.substr(0, 80)};
    return choices;
}

} // namespace kvatlas::sglang
