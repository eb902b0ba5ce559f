#include "figure/wording/terms.h"

#include "base/scan.h"
#include "base/text.h"
#include "figure/scene/scene.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr auto glossary = std::to_array<GlossaryTerm>({
    {"Activations",
     "The memory that a forward pass takes at its peak, which the engine measures before it sizes the cache.",
     "vLLM: peak activation, from the profile run"},
    {"Alignment", "The boundary on which a tensor must start so that a KV connector can register it.", ""},
    {"Allocated", "The sum of the buffers that stay alive on this rank, whether or not they hold anything useful.", ""},
    {"Attention backend", "The attention kernels in use, which decide the cache's shape and the block sizes allowed.",
     "vLLM: AttentionBackend", "backend"},
    {"Block",
     "The unit in which the scheduler hands out cache: one id, which holds a fixed number of one request's tokens.",
     "vLLM: KVCacheBlock, num_gpu_blocks; SGLang: page"},
    {"Block size", "How many tokens one block holds.", "vLLM: block_size; SGLang: page_size"},
    {"Budget", "The memory that the engine gives the cache on one rank, after weights and activations.",
     "vLLM: Available KV cache memory"},
    {"Buffer", "One allocation on the device, of which one or more layers have views.", "PyTorch: storage"},
    {"Collision", "Two blocks that can be in use at once lie on the same bytes, so one silently overwrites the other.",
     "", "collide|blocks collide|colliding"},
    {"Copies of other ranks",
     "Cache that other tensor-parallel ranks hold too, as there are fewer KV heads than ranks; split evenly, this rank "
     "would not hold it.",
     "vLLM: replicated KV heads", "copies|replicated"},
    {"CUDA graphs", "Recorded decoding steps, whose memory stays taken beside the cache.", "vLLM: cudagraphs", "graph"},
    {"DCP", "Decode context parallelism: tensor-parallel ranks hold different tokens of a request, in place of copies.",
     "vLLM: decode_context_parallel_size"},
    {"Descriptor", "One address and length that a KV connector hands to its transfer library.", "NIXL: descriptor"},
    {"Driver", "What the device's context and communication libraries take outside PyTorch.", "vLLM: non-torch memory",
     "outside pytorch"},
    {"Duplicate", "A further allocation of a tensor that the plan counts once, which holds no more tokens.", ""},
    {"Extensible cache", "A cache that reserves addresses first, and maps memory into them once warm-up is over.",
     "vLLM: enable_extensible_kv_cache"},
    {"Free block", "Memory that PyTorch's allocator keeps for its next allocation; it is no block of the KV cache.",
     "PyTorch: inactive block"},
    {"Group", "Layers of one kind that share a block table, so that one block id names a page in each of them.",
     "vLLM: KV cache group, KVCacheGroupSpec"},
    {"Head padding", "Elements added to each head to reach a size that the kernel accepts.", ""},
    {"HND", "The order heads, tokens, head size within a block, which keeps one head's tokens together.",
     "vLLM: KV cache layout"},
    {"Hybrid model", "A model whose layers keep different kinds of cache, such as attention beside Mamba state.",
     "vLLM: hybrid KV cache manager"},
    {"Kernel block", "The smaller block that an attention kernel sees where the scheduler's block is too large for it.",
     "vLLM: kernel_block_size"},
    {"Keys and values", "What attention layers keep of each token so that it need not be computed again.", "KV cache"},
    {"KV cache spec", "What a layer says it needs: its kind of cache, heads, head size, dtype and block size.",
     "vLLM: KVCacheSpec", "spec"},
    {"KV connector", "The part of an engine that moves blocks to another server or to host memory.",
     "vLLM: KVConnector", "connector"},
    {"KV heads", "The heads that have keys and values of their own; tensor parallelism can split no finer.",
     "config.json: num_key_value_heads"},
    {"Logged cache size",
     "The tokens that the engine's log claims, which for a hybrid model is not what requests can hold.",
     "vLLM: GPU KV cache size; SGLang: max_total_num_tokens"},
    {"Logged concurrency", "The cache divided by what one longest request needs at its peak, as the log prints it.",
     "vLLM: Maximum concurrency"},
    {"Mamba state", "The fixed-size state that a recurrent layer keeps for each request, in place of keys and values.",
     "vLLM: MambaSpec, conv and SSM state", "state|conv|ssm"},
    {"MLA", "Multi-head latent attention: one compressed vector for each token, with no heads for ranks to split.",
     "vLLM: MLAAttentionSpec", "latent"},
    {"MTP", "Multi-token prediction: extra layers that draft tokens, and keep a cache of their own.",
     "vLLM: speculative decoding"},
    {"NHD", "The order tokens, heads, head size within a block, which keeps one token's heads together.",
     "vLLM: KV cache layout"},
    {"Null block", "Block 0, which stands in for blocks that a request has let go, and is never handed out.",
     "vLLM: null_block"},
    {"Padding layer", "A missing layer in a group that is shorter than the others, whose pages lie idle.",
     "vLLM: padding layers"},
    {"Page", "The bytes that one block takes in one layer.", "vLLM: page_size_bytes"},
    {"Page padding", "The empty tail of a page that was enlarged so that all groups have pages of one size.",
     "vLLM: page_size_padded"},
    {"Page size",
     "In vLLM, the bytes that one block takes in one layer; in SGLang, the tokens that are handed out together.",
     "vLLM: page_size_bytes; SGLang: page_size"},
    {"Plane", "A part of a buffer with one entry for each block id, such as all of a layer's K.", ""},
    {"Planned", "The bytes that the engine's plan believes it allocates.", "vLLM: KVCacheTensor.size"},
    {"Pool", "A fixed store of blocks or slots that requests draw from.", "vLLM: BlockPool; SGLang: memory pool"},
    {"Preemption", "A running request loses its blocks for lack of room, and is computed again later.",
     "vLLM: preemption; SGLang: retraction", "preempted"},
    {"Prefix hit", "Tokens of a prompt that are found in the cache, and so not computed again.",
     "vLLM: prefix cache hit; SGLang: radix cache", "hit|prefix caching"},
    {"Rank", "One worker process, with one card and its own part of the cache.", ""},
    {"Region", "A range of memory that a KV connector registers for transfers.", "NIXL: registered memory"},
    {"Requests that fit",
     "How many requests of this length the scheduler keeps running at once without preempting one.", ""},
    {"Reserved by PyTorch",
     "What PyTorch's caching allocator takes from the device, after rounding each allocation up.",
     "torch.cuda.memory_reserved", "pytorch reserved"},
    {"Run", "Bytes that are contiguous on both sides of a copy, so that one descriptor moves them.", ""},
    {"Scratch", "The on-chip memory in which a TPU kernel stages pages while it writes them.", "Pallas: VMEM"},
    {"Slack", "Bytes allocated beyond a tensor so that a slice of it can start on a boundary.", "",
     "alignment padding"},
    {"Sliding window", "Attention to the last so many tokens only, whose older blocks can be let go.",
     "vLLM: SlidingWindowSpec; SGLang: SWA"},
    {"Stranded", "Room in one pool that no request can take, because another pool or a cap is reached first.", ""},
    {"Stride", "How far apart in memory two neighbours along an axis lie.", "PyTorch: Tensor.stride()"},
    {"Tables", "What the engine keeps beside the cache to say which request holds which part of it.",
     "SGLang: req_to_token"},
    {"Tokens in them", "The requests that fit, times their length.", ""},
    {"Unused", "The null block, the unfilled end of each request's last block, and bytes that no id reaches.", ""},
    {"Usable", "Keys, values and state that requests hold, less copies of other ranks and bytes that get overwritten.",
     ""},
    {"View", "One layer's tensor: an offset, a shape and strides over the bytes of a buffer.", "PyTorch: view",
     "tensor"},
    {"Wasted",
     "Allocated bytes that serve no request: padding, duplicates, copies of other ranks, and what is idle or unsafe.",
     "", "waste"},
    {"Weights", "The model's parameters on this rank.", "vLLM: Model loading took"},
});

/// The phrase may end in a plural's "s".
bool namesPhrase(std::string_view label, std::string_view phrase) {
    const auto isInWord = [&](std::size_t at) {
        return at < label.size() && (scan::isNameLetter(label[at]) || label[at] == '-');
    };
    for (std::size_t at = label.find(phrase); at != std::string_view::npos; at = label.find(phrase, at + 1)) {
        const std::size_t end = at + phrase.size();
        if ((at == 0 || !isInWord(at - 1)) && !isInWord(scan::from(label, end).starts_with('s') ? end + 1 : end))
            return true;
    }
    return false;
}

} // namespace

std::span<const GlossaryTerm> allTerms() {
    return glossary;
}

const GlossaryTerm* findTerm(std::string_view label) {
    const std::string text = scan::lowered(label);
    const GlossaryTerm* best = nullptr;
    std::size_t longest = 0;
    for (const GlossaryTerm& term : glossary) {
        const std::string name = scan::lowered(term.name);
        std::vector<std::string_view> phrases = scan::split(term.spellings, '|');
        phrases.push_back(name);
        for (const std::string_view phrase : phrases) {
            if (phrase.size() > longest && namesPhrase(text, phrase)) {
                best = &term;
                longest = phrase.size();
            }
        }
    }
    return best;
}

std::string explainTerm(std::string_view label) {
    constexpr std::size_t columns = 64;
    const GlossaryTerm* term = findTerm(label);
    if (term == nullptr)
        return "";
    std::vector<std::string> lines = wrapToColumns(term->meaning, columns);
    lines.emplace(lines.begin(), term->name);
    if (!term->upstream.empty())
        lines.push_back(fmt::format("({})", term->upstream));
    return joined(lines, "\n");
}

std::string explainTermAt(const Scene& scene, double x, double y) {
    constexpr std::ptrdiff_t mostWords = 6;
    for (const Mark& mark : scene.marks()) {
        if (mark.shape != Shape::Label || !mark.box.contains(x, y) || std::ranges::count(mark.text, ' ') >= mostWords ||
            mark.text.ends_with('.'))
            continue;
        // A label's box is often far wider than its words.
        const double spare = mark.box.width - textWidth(mark.text, mark.style.font);
        const double before = mark.style.align == Align::Left    ? 0
                              : mark.style.align == Align::Right ? spare
                                                                 : spare / 2;
        if (x >= mark.box.x + before && x <= mark.box.right() - (spare - before))
            return explainTerm(mark.text);
    }
    return "";
}

} // namespace kvatlas
