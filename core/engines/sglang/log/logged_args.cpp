#include "engines/sglang/log/logged_args.h"

#include "base/json_word.h"
#include "base/python_repr.h"
#include "base/text.h"
#include "plan/family/flag_limits.h"

#include <array>

namespace kvatlas::sglang {
namespace {

/// The earliest dumps have some fifty, and one that someone has shortened by hand has few.
constexpr std::size_t leastFields = 40;

/// Each former name, and the newest release's.
constexpr auto renamedFields = std::to_array<std::pair<const char*, const char*>>({
    {"mamba_scheduler_strategy", "mamba_radix_cache_strategy"},
    {"nsa_prefill_backend", "dsa_prefill_backend"},
    {"nsa_decode_backend", "dsa_decode_backend"},
    {"cuda_graph_max_bs", "cuda_graph_max_bs_decode"},
});

void updateOlderFields(nlohmann::json& fields, bool isWhole) {
    for (const auto& [former, present] : renamedFields) {
        if (fields.contains(former) && !fields.contains(present))
            fields[present] = nlohmann::json(fields[former]);
    }
    // This switch made attention-DP ranks of what would otherwise be replicas.
    if (fields.contains("enable_dp_attention") && fields["enable_dp_attention"] == true && fields.contains("dp_size") &&
        (!fields.contains("attn_dp_size") || fields["attn_dp_size"] == 1)) {
        fields["attn_dp_size"] = nlohmann::json(fields["dp_size"]);
        fields["dp_size"] = 1;
    }
    fields.erase("enable_dp_attention");
    if (isWhole)
        fields.emplace("page_size", 1); // Before there were pages.
}

} // namespace

std::string LoggedArgs::word(std::string_view field) const {
    const auto found = fields.find(field);
    return found == fields.end() || found->is_null() ? "" : wordOf(*found);
}

Count LoggedArgs::attnDpSize() const {
    return std::clamp<Count>(parseCount(word("attn_dp_size")).value_or(1), 1, maxRanks);
}

LoggedArgs argsOfFields(nlohmann::json fields, bool isUncut) {
    LoggedArgs args;
    if (fields.is_object())
        args.fields = std::move(fields);
    args.isWhole = isUncut && args.fields.size() >= leastFields;
    args.isOlder = args.isWhole && !args.fields.contains("attn_dp_size");
    updateOlderFields(args.fields, args.isWhole);
    return args;
}

LoggedArgs readLoggedArgs(const LogLines& lines) {
    const LogLine* line = lastAbout(lines, LogTopic::Arguments);
    if (line == nullptr)
        return {};
    bool isUncut = false;
    nlohmann::json fields = readPythonRepr(line->text, isUncut);
    LoggedArgs args = argsOfFields(std::move(fields), isUncut);
    args.isOlder |= line->text.starts_with('(');
    return args;
}

} // namespace kvatlas::sglang
