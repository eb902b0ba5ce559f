#include "figure/charts/ink_meanings.h"

#include "figure/wording/wording.h"

namespace kvatlas {

std::string_view meaningOf(Ink ink) {
    static constexpr std::pair<Ink, std::string_view> meanings[] = {
        {Ink::Key, "The keys of each token, kept apart from its values."},
        {Ink::Value, "The values of each token, kept apart from its keys."},
        {Ink::Packed, "Keys and values together, or the latent that both are worked out from."},
        {Ink::Auxiliary, "Kept beside keys and values: scales, the RoPE part of a latent, or an indexer's keys."},
        {Ink::Cache, "All that the engine allocates for the cache: keys, values, state and their padding."},
        {Ink::State, "The recurrent state of a Mamba or linear-attention layer. Its size does not grow with tokens."},
        {Ink::ConvState, "The last few inputs of a state layer, which its convolution needs."},
        {Ink::RankCopy, "The same values as another tensor-parallel rank holds."},
        {Ink::Collision, "Bytes on which two blocks that are in use at once overwrite each other."},
        {Ink::Temporary, "Memory that is needed only while the cache is built, or that PyTorch keeps reserved."},
        {Ink::Weights, "The model's parameters on this rank."},
        {Ink::Activations, "What a forward pass over the largest batch needs."},
        {Ink::Overhead, "Taken by the driver, captured graphs and libraries outside PyTorch."},
        {Ink::Unused, "Memory that holds nothing."},
        {Ink::Held, "Blocks that one running request holds."},
        {Ink::Shared, "Blocks of a prefix that several running requests hold at once."},
        {Ink::Cached, "Blocks that no request holds. They can be hit until they are handed out again."},
        {Ink::Running, "Requests in the step's batch."},
        {Ink::Waiting, "Requests that have arrived but are not in the batch."},
        {Ink::Hit, "Prompt tokens that were found in the cache, and so not computed."},
        {Ink::HostHit, "Prompt tokens that were loaded from the host's copy."},
        {Ink::CachingOff, "Tokens that would have hit, had prefix caching been on."},
        {Ink::Evicted, "Tokens that were cached, until their blocks were handed to another request."},
        {Ink::DroppedForDraft, "Tokens of the last block of a hit, which is computed again for the draft model."},
        {Ink::NotKept, "Tokens that were seen before, but whose window or state was not kept."},
        {Ink::ShorterThanBlock, "Tokens that were seen before, but do not fill a block. Only whole blocks hit."},
        {Ink::NeverSeen, "Tokens that no earlier request began with. No cache could hit them."},
    };
    if (const auto* found = std::ranges::find(meanings, ink, &std::pair<Ink, std::string_view>::first);
        found != std::end(meanings))
        return found->second;
    const auto category = std::ranges::find(allCategories, ink, [](Category each) { return inkOf(each); });
    return category == allCategories.end() ? std::string_view() : meaningOf(*category);
}

} // namespace kvatlas
