#include "map/wording.h"

#include "base/text.h"
#include "map/pool_wording.h"

#include <fmt/core.h>

namespace kvatlas {

std::string_view roleText(Role role) {
    constexpr Names<18> texts = {"K and V",
                                 "K",
                                 "V",
                                 "latent",
                                 "rope part",
                                 "conv state",
                                 "ssm state",
                                 "indexer keys",
                                 "indexer compressor",
                                 "window",
                                 "compressor",
                                 "ssm scales",
                                 "replay ring",
                                 "K scales",
                                 "V scales",
                                 "workspace",
                                 "draft conv state",
                                 "draft ssm state"};
    return texts.at(static_cast<std::size_t>(role));
}

std::string_view kindText(GroupKind kind) {
    constexpr Names<5> texts = {"full attention", "sliding window", "chunked attention", "cross attention", "state"};
    return texts.at(static_cast<std::size_t>(kind));
}

std::string viewText(const View& view) {
    return fmt::format("layer {}'s {}", view.layer, roleText(view.role));
}

std::string blockText(const MemoryMap& map, BlockRef block) {
    const View& view = map.view(block.view);
    return fmt::format("{} {} of {}", idNoun(map.pool(), map.group(view.group).space), grouped(block.block),
                       viewText(view));
}

std::string rangeText(ByteRange bytes) {
    return fmt::format("bytes {} to {}", grouped(bytes.begin.count()), grouped(bytes.end.beyond(Bytes(1)).count()));
}

std::string_view estimateMark(const Pool& pool) {
    return pool.budgetIsEstimate ? "~" : "";
}

std::string_view pageMark(const Pool& pool) {
    return pool.sizesAreAssumed ? "~" : "";
}

std::string_view sizeMark(const Pool& pool) {
    return std::max(estimateMark(pool), pageMark(pool));
}

std::string markedFigure(const Pool& pool, std::string_view figure) {
    return fmt::format("{}{}", figure.ends_with('B') ? sizeMark(pool) : estimateMark(pool), figure);
}

} // namespace kvatlas
