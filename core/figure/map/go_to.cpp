#include "figure/map/go_to.h"

#include "base/text.h"
#include "figure/map/planes.h"

#include <cctype>
#include <charconv>
#include <fmt/core.h>

namespace kvatlas {
namespace {

Count numberIn(std::string_view text) {
    const bool isHex = text.starts_with("0x");
    text.remove_prefix(isHex ? 2 : 0);
    Count value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, isHex ? 16 : 10);
    if (error != std::errc() || end != text.data() + text.size())
        throw InputError("Give a block id (2143), an address (0x7f3a40200000), an offset (+4096), or POINTER - BASE.");
    return value;
}

/// The byte as the first view that holds it sees it, or else as the padding that it is.
Subject subjectOfByte(const MemoryMap& map, BufferId buffer, Bytes offset) {
    Subject found{.buffer = buffer, .offset = offset};
    for (const Lane& lane : lanesOf(map, buffer, false)) {
        const Subject subject = lane.subjectAt(offset);
        if (subject.view)
            return subject;
        if (subject.block && !found.block)
            found = subject;
    }
    if (std::ranges::any_of(map.buffer(buffer).slack, [&](ByteRange slack) { return slack.contains(offset); }))
        return {.category = Category::AlignmentPadding, .buffer = buffer, .offset = offset};
    return found;
}

Subject atOffset(const MemoryMap& map, BufferId buffer, Bytes offset) {
    const Bytes size = map.buffer(buffer).size;
    if (offset >= size) {
        throw InputError(fmt::format("Offset {} is outside buffer {}, which has {}.", grouped(offset.count()),
                                     buffer.index, toExactText(size)));
    }
    return subjectOfByte(map, buffer, offset);
}

Subject atAddress(const MemoryMap& map, Address address) {
    if (!map.buffers().front().address)
        throw InputError("A prediction has no addresses. Allocate it, or give POINTER - BASE for an offset.");
    std::optional<BufferId> below;
    for (std::size_t index = 0; index < map.buffers().size(); ++index) {
        const std::optional<Address>& base = map.buffers()[index].address;
        if (base && *base <= address && (!below || *base > map.buffer(*below).address))
            below = BufferId{index};
    }
    if (!below)
        throw InputError(fmt::format("{} lies below every buffer.", toText(address)));
    const MappedBuffer& buffer = map.buffer(*below);
    const Bytes offset = address - *buffer.address;
    if (offset >= buffer.size) {
        throw InputError(fmt::format("{} is in no buffer: it lies {} past the end of buffer {}.", toText(address),
                                     toText(offset - buffer.size), below->index));
    }
    return subjectOfByte(map, *below, offset);
}

} // namespace

Subject findPlace(const MemoryMap& map, std::string_view text, BufferId buffer) {
    if (map.buffers().empty())
        throw InputError("There are no bytes to go to.");
    std::string plain;
    for (const unsigned char letter : text) {
        if (std::isspace(letter) == 0 && letter != ',' && letter != '_')
            plain += static_cast<char>(std::tolower(letter));
    }
    const std::string_view words = plain;
    if (words.starts_with('+'))
        return atOffset(map, buffer, Bytes(numberIn(words.substr(1))));
    if (const std::size_t minus = words.find('-'); minus != std::string_view::npos) {
        const Count pointer = numberIn(words.substr(0, minus));
        const Count base = numberIn(words.substr(minus + 1));
        if (pointer < base)
            throw InputError("The pointer lies below its base.");
        return atOffset(map, buffer, Bytes(pointer - base));
    }
    std::size_t nounLength = 0;
    for (const std::string_view noun : {"block", "index", "page", "slot"})
        nounLength = words.starts_with(noun) ? noun.size() : nounLength;
    const bool namesBlock = nounLength > 0;
    const Count number = numberIn(words.substr(nounLength));
    const Count blocks = map.pool().mostBlocks();
    if (!namesBlock && (words.starts_with("0x") || (number >= blocks && number > UINT32_MAX)))
        return atAddress(map, Address(number));
    if (number >= blocks && map.pool().hasNamedPools()) {
        throw InputError(
            fmt::format("There is no index {}: the highest in any pool is {}.", grouped(number), grouped(blocks - 1)));
    }
    if (number >= blocks) {
        throw InputError(fmt::format("There is no block {}: the pool has {}, counted from 0.", grouped(number),
                                     counted(blocks, "block")));
    }
    return {.block = number};
}

} // namespace kvatlas
