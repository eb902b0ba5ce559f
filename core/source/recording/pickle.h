#pragma once

#include "base/arithmetic.h"

#include <optional>
#include <string_view>
#include <vector>

namespace kvatlas {

/// A Python pickle of plain data: numbers, text and containers. Nothing in it is ever run, and any opcode that would
/// name or call code is refused. Memory grows in step with the file, as shared values stay shared. The reader
/// does not recurse, so nesting needs no limit.
class Pickle {
public:
    enum class Kind : std::uint8_t { Other, Natural, Text, List, Dict };
    using Ref = std::uint32_t;

    static constexpr std::size_t maxSize = std::size_t{1} << 31U;

    /// Whether it opens as protocols 2 to 5 do.
    [[nodiscard]] static bool opens(std::string_view bytes);

    /// The bytes must outlive it. Throws InputError.
    explicit Pickle(std::string_view bytes);

    [[nodiscard]] Ref root() const { return m_root; }
    /// Every Ref is below this.
    [[nodiscard]] std::size_t valueCount() const { return m_values.size(); }
    [[nodiscard]] Kind kindOf(Ref value) const { return m_values[value].kind; }

    /// Nothing for anything but a whole number that fits, or a truth value.
    [[nodiscard]] std::optional<Count> natural(Ref value) const;
    /// Empty for anything but text.
    [[nodiscard]] std::string_view text(Ref value) const;
    /// Those of a list or a tuple; none for anything else.
    [[nodiscard]] std::size_t itemCount(Ref value) const {
        return kindOf(value) == Kind::List ? m_values[value].size : 0;
    }
    [[nodiscard]] std::vector<Ref> items(Ref value) const;
    /// None, if it is no dict or lacks the key. Throws InputError for a dict too large to be a record.
    [[nodiscard]] Ref member(Ref dict, std::string_view key) const;

private:
    class Machine;

    struct Value {
        std::uint64_t payload = 0; ///< The number, the text's offset, or the container's newest chunk.
        std::uint32_t size = 0;
        Kind kind = Kind::Other;
    };

    std::string_view m_bytes;
    std::vector<Value> m_values;
    /// Containers are filled in batches, even after they are shared. A chunk is the position of the chunk before it,
    /// a count, and so many items.
    std::vector<Ref> m_chunks;
    Ref m_root = 0;
};

} // namespace kvatlas
