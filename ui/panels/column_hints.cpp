#include "ui/panels/column_hints.h"

#include "figure/wording/terms.h"
#include "ui/widgets/painting.h"

#include <map>

namespace kvatlas {

QVariant columnHint(std::string_view title) {
    // Those that mean more than a term of the glossary does.
    static const std::map<std::string_view, std::string_view> meanings{
        {"Rule", "The finding's name in JSON and for --finding."},
        {"Share", "Of the cache, or of the device."},
        {"Address", "Where the buffer starts. A prediction has none."},
        {"Planned tensor",
         "The tensor of the engine's plan that this buffer serves.\nA second buffer for one is a duplicate."},
        {"Role", "What the view holds: K, V, both, or a kind of state."},
        {"Offset", "Bytes from the start of the buffer to the view's first element."},
        {"One block", "The bytes of this view that one block id names."},
        {"One index", "The bytes of this view that one index of its pool names."},
        {"Shape", "The length of each axis, as PyTorch prints it."},
        {"Blocks for a request", "What one request of the assumed length keeps in this group."},
        {"For a request", "What one request of the assumed length keeps in this group."},
        {"From", "Its place in the workload."},
        {"Prompt", "The prompt's length, in tokens."},
        {"Hit", "Tokens of the prompt that were found in the cache."},
        {"Spans", "The prompt from left to right: what hit, and what missed, by cause."},
        {"Chief miss", "The cause that cost this request the most tokens."},
        {"First step", "The scheduler's step in which it first ran."},
        {"Preempted", "How often it lost its blocks for lack of room."},
        {"Evicted for", "The request that took the block which held this one's prefix."},
    };
    const auto own = meanings.find(title);
    const std::string text = own != meanings.end() ? std::string(own->second) : explainTerm(title);
    return text.empty() ? QVariant() : plainTooltip(text);
}

} // namespace kvatlas
