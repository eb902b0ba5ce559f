#include "document/advice_document.h"

#include "document/json_writer.h"
#include "document/replay_document.h"
#include "pipeline/replay/replay_wording.h"
#include "source/arguments.h"

namespace kvatlas {
namespace {

/// What an edit does to the command, and what the edited command gives.
void writeEdit(json::Writer& out, const CommandEdit& edit, const Result& result) {
    out("remove", edit.remove);
    out("env", edit.environment);
    out("flags", edit.flags);
    out("cards", cardsOf(result.plan));
    const std::optional<Load> load = loadOf(result);
    out.members["load"] = load ? json::Output{{"request_len", load->length},
                                              {"requests", load->requests},
                                              {"fewest_requests", load->fewest},
                                              {"most_requests", load->most},
                                              {"distinct_tokens", load->tokens}}
                               : json::Output();
    out.members["summary"] = json::fromSummary(result);
}

} // namespace

std::string saveAdvice(const Advice& advice) {
    json::Output document = json::fromResult(*advice.result);
    json::Writer search;
    search("goal", advice.goal);
    search("target_requests", advice.targetRequests);
    search("outcome", outcomeOf(advice));
    search("copies", copiesNote(advice));
    search("scheduler", schedulerNote(advice));
    search("doubt", advice.caveat);
    search("plans_tried", advice.plans);
    document["search"] = std::move(search.members);
    document["advice"] = json::Output::array();
    document["layouts"] = json::Output::array();
    for (const Suggestion& suggestion : advice.suggestions) {
        json::Writer out;
        out("title", suggestion.title);
        out("gain", gainText(advice, suggestion));
        out("price", suggestion.price);
        out("mends", suggestion.mends);
        out("caveats", suggestion.caveats);
        out("command", suggestion.replay
                           ? commandLine(*suggestion.result, "replay") + workloadText(*advice.result->replay)
                           : commandLine(*suggestion.result));
        if (suggestion.replay)
            out.members["replay"] = json::fromReplayTotals(*suggestion.replay);
        writeEdit(out, suggestion.edit, *suggestion.result);
        document["advice"].push_back(std::move(out.members));
    }
    for (const ParallelLayout& layout : advice.layouts) {
        json::Writer out;
        out("tp", layout.split.tensor);
        out("pp", layout.split.pipeline);
        out("dp", layout.split.data);
        out("dcp", layout.split.context);
        out("attention_dp", layout.split.attentionData);
        out("is_present", layout.isPresent);
        out("copies", layout.copies);
        out("duplicated_bytes", layout.result->refusal ? std::nullopt : std::optional(layout.duplicated));
        writeEdit(out, layout.edit, *layout.result);
        document["layouts"].push_back(std::move(out.members));
    }
    return json::toLines(document, 1);
}

} // namespace kvatlas
