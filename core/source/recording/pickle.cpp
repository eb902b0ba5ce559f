#include "source/recording/pickle.h"

#include "base/text.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>

namespace kvatlas {
namespace {

// Under the names of Python's pickletools.
enum class Opcode : unsigned char {
    Mark = '(',
    EmptyTuple = ')',
    Stop = '.',
    BinBytes = 'B',
    ShortBinBytes = 'C',
    BinFloat = 'G',
    BinInt = 'J',
    BinInt1 = 'K',
    BinInt2 = 'M',
    None = 'N',
    BinUnicode = 'X',
    EmptyList = ']',
    Append = 'a',
    Appends = 'e',
    BinGet = 'h',
    LongBinGet = 'j',
    BinPut = 'q',
    LongBinPut = 'r',
    SetItem = 's',
    Tuple = 't',
    SetItems = 'u',
    EmptyDict = '}',
    Proto = 0x80,
    Tuple1 = 0x85,
    Tuple2 = 0x86,
    Tuple3 = 0x87,
    NewTrue = 0x88,
    NewFalse = 0x89,
    Long1 = 0x8a,
    ShortBinUnicode = 0x8c,
    BinUnicode8 = 0x8d,
    EmptySet = 0x8f,
    AddItems = 0x90,
    FrozenSet = 0x91,
    Memoize = 0x94,
    Frame = 0x95,
};

constexpr std::array<std::pair<unsigned char, std::string_view>, 13> codeOpcodes = {{
    {'c', "GLOBAL"},
    {0x93, "STACK_GLOBAL"},
    {'R', "REDUCE"},
    {'b', "BUILD"},
    {'i', "INST"},
    {'o', "OBJ"},
    {0x81, "NEWOBJ"},
    {0x92, "NEWOBJ_EX"},
    {0x82, "EXT1"},
    {0x83, "EXT2"},
    {0x84, "EXT4"},
    {'P', "PERSID"},
    {'Q', "BINPERSID"},
}};

// None, and every value that no reader needs, is the first value. The numbers below 256 follow it.
constexpr Pickle::Ref pickledNone = 0;
constexpr Count sharedNaturals = 256;

} // namespace

class Pickle::Machine {
public:
    explicit Machine(Pickle& pickle) : m_bytes(pickle.m_bytes), m_values(pickle.m_values), m_chunks(pickle.m_chunks) {
        // What snapshots need; pages that stay untouched cost nothing.
        m_values.reserve(m_bytes.size() / 16);
        m_chunks.reserve(m_bytes.size() / 2);
        m_values.emplace_back();
        for (Count number = 0; number < sharedNaturals; ++number)
            m_values.push_back({.payload = number, .kind = Kind::Natural});
        m_chunks.push_back(0);
    }

    Ref run() {
        for (;;) {
            const auto opcode = static_cast<Opcode>(number<1>());
            if (opcode == Opcode::Stop)
                return m_stack[lastOf(1)];
            step(opcode);
        }
    }

private:
    [[noreturn]] void fail(std::string_view fault) const {
        throw InputError(fmt::format("the pickle is damaged at byte {}: {}", grouped(m_at), fault));
    }

    [[noreturn]] void refuse(Opcode opcode) const {
        const auto code = static_cast<unsigned char>(opcode);
        for (const auto& [known, name] : codeOpcodes) {
            if (known == code) {
                throw InputError(fmt::format("the pickle has the opcode {} at byte {}, which could run code. A memory "
                                             "snapshot is plain data, and nothing else is read",
                                             name, grouped(m_at - 1)));
            }
        }
        fail(fmt::format("{:#04x} is no opcode of plain data", code));
    }

    /// Returns where they begin.
    std::size_t skip(Count size) {
        if (size > m_bytes.size() - m_at)
            throw InputError("the pickle is cut short; was it copied while it was being written?");
        m_at += size;
        return m_at - size;
    }

    Count numberAt(std::size_t begin, std::size_t size) const {
        Count value = 0;
        for (std::size_t index = 0; index < size; ++index)
            value |= Count{static_cast<unsigned char>(m_bytes[begin + index])} << (8 * index);
        return value;
    }

    template <std::size_t size>
    Count number() {
        return numberAt(skip(size), size);
    }

    void push(Value value) {
        m_stack.push_back(static_cast<Ref>(m_values.size()));
        m_values.push_back(value);
    }

    void pushNatural(Count value) {
        if (value < sharedNaturals)
            m_stack.push_back(static_cast<Ref>(value + 1));
        else
            push({.payload = value, .kind = Kind::Natural});
    }

    void pushSigned(std::size_t size) {
        const std::size_t begin = skip(size);
        const Count top = size == 0 ? 0 : numberAt(begin + size - 1, 1);
        if (top >= 0x80 || size > 9 || (size == 9 && top != 0))
            m_stack.push_back(pickledNone);
        else
            pushNatural(numberAt(begin, std::min<std::size_t>(size, 8)));
    }

    void pushText(Count size) {
        const std::size_t begin = skip(size);
        push({begin, static_cast<std::uint32_t>(size), Kind::Text});
    }

    /// Where the last `count` values of the stack begin. None may lie below an open mark.
    [[nodiscard]] std::size_t lastOf(std::size_t count) const {
        if (m_stack.size() < count + (m_marks.empty() ? 0 : m_marks.back()))
            fail("a value is missing");
        return m_stack.size() - count;
    }

    std::size_t popMark() {
        if (m_marks.empty())
            fail("a mark is missing");
        const std::size_t mark = m_marks.back();
        m_marks.pop_back();
        return mark;
    }

    void moveInto(Value& container, std::size_t first) {
        const std::size_t count = m_stack.size() - first;
        if (count == 0)
            return;
        if (m_chunks.size() + count + 2 > UINT32_MAX)
            fail("it has too many values");
        m_chunks.push_back(static_cast<Ref>(container.payload));
        container.payload = m_chunks.size() - 1;
        container.size += static_cast<std::uint32_t>(count);
        m_chunks.push_back(static_cast<Ref>(count));
        m_chunks.insert(m_chunks.end(), m_stack.begin() + static_cast<std::ptrdiff_t>(first), m_stack.end());
        m_stack.resize(first);
    }

    void fill(Kind kind, std::size_t first) {
        const std::size_t count = m_stack.size() - first;
        Value& container = m_values[m_stack[lastOf(count + 1)]];
        if (container.kind != kind || (kind == Kind::Dict && count % 2 != 0))
            fail("items are added to what cannot hold them");
        moveInto(container, first);
    }

    void pushTuple(std::size_t first) {
        Value tuple{.kind = Kind::List};
        moveInto(tuple, first);
        push(tuple);
    }

    void remember(Count slot) {
        // Python numbers them in order, so a slot past the bytes read so far could only waste memory.
        if (slot > m_at)
            fail("a value is remembered out of order");
        if (slot >= m_memo.size())
            m_memo.resize(slot + 1, UINT32_MAX);
        m_memo[slot] = m_stack[lastOf(1)];
    }

    void recall(Count slot) {
        if (slot >= m_memo.size() || m_memo[slot] == UINT32_MAX)
            fail("it refers to a value that it does not have");
        m_stack.push_back(m_memo[slot]);
    }

    void step(Opcode opcode) {
        switch (opcode) {
        case Opcode::BinGet:
            return recall(number<1>());
        case Opcode::LongBinGet:
            return recall(number<4>());
        case Opcode::Memoize:
            return m_memo.push_back(m_stack[lastOf(1)]);
        case Opcode::BinPut:
            return remember(number<1>());
        case Opcode::LongBinPut:
            return remember(number<4>());
        case Opcode::Mark:
            return m_marks.push_back(static_cast<Ref>(m_stack.size()));
        case Opcode::EmptyDict:
            return push({.kind = Kind::Dict});
        case Opcode::EmptyList:
        case Opcode::EmptyTuple:
        case Opcode::EmptySet:
            return push({.kind = Kind::List});
        case Opcode::Append:
            return fill(Kind::List, lastOf(1));
        case Opcode::Appends:
        case Opcode::AddItems:
            return fill(Kind::List, popMark());
        case Opcode::SetItem:
            return fill(Kind::Dict, lastOf(2));
        case Opcode::SetItems:
            return fill(Kind::Dict, popMark());
        case Opcode::Tuple:
        case Opcode::FrozenSet:
            return pushTuple(popMark());
        case Opcode::Tuple1:
            return pushTuple(lastOf(1));
        case Opcode::Tuple2:
            return pushTuple(lastOf(2));
        case Opcode::Tuple3:
            return pushTuple(lastOf(3));
        case Opcode::BinInt1:
            return pushNatural(number<1>());
        case Opcode::BinInt2:
            return pushNatural(number<2>());
        case Opcode::BinInt:
            return pushSigned(4);
        case Opcode::Long1:
            return pushSigned(number<1>());
        case Opcode::NewTrue:
        case Opcode::NewFalse:
            return pushNatural(opcode == Opcode::NewTrue ? 1 : 0);
        case Opcode::BinFloat:
        case Opcode::None:
            skip(opcode == Opcode::BinFloat ? 8 : 0);
            return m_stack.push_back(pickledNone);
        case Opcode::ShortBinUnicode:
        case Opcode::ShortBinBytes:
            return pushText(number<1>());
        case Opcode::BinUnicode:
        case Opcode::BinBytes:
            return pushText(number<4>());
        case Opcode::BinUnicode8:
            return pushText(number<8>());
        case Opcode::Proto:
        case Opcode::Frame:
            skip(opcode == Opcode::Frame ? 8 : 1);
            return;
        default:
            refuse(opcode);
        }
    }

    std::string_view m_bytes;
    std::vector<Value>& m_values;
    std::vector<Ref>& m_chunks;
    std::size_t m_at = 0;
    std::vector<Ref> m_stack;
    std::vector<Ref> m_marks;
    std::vector<Ref> m_memo;
};

bool Pickle::opens(std::string_view bytes) {
    return bytes.size() >= 2 && static_cast<Opcode>(bytes[0]) == Opcode::Proto && bytes[1] >= 2 && bytes[1] <= 5;
}

Pickle::Pickle(std::string_view bytes) : m_bytes(bytes) {
    if (bytes.size() > maxSize)
        throw InputError("the pickle is larger than the limit of " + toText(Bytes(maxSize)));
    m_root = Machine(*this).run();
}

std::optional<Count> Pickle::natural(Ref value) const {
    return kindOf(value) == Kind::Natural ? std::optional(m_values[value].payload) : std::nullopt;
}

std::string_view Pickle::text(Ref value) const {
    return kindOf(value) == Kind::Text ? m_bytes.substr(m_values[value].payload, m_values[value].size) : "";
}

std::vector<Pickle::Ref> Pickle::items(Ref value) const {
    if (kindOf(value) != Kind::List)
        return {};
    std::vector<Ref> all(m_values[value].size);
    auto end = all.end();
    for (std::size_t chunk = m_values[value].payload; chunk != 0; chunk = m_chunks[chunk]) {
        const Ref* first = m_chunks.data() + chunk + 2;
        end = std::copy_backward(first, first + m_chunks[chunk + 1], end);
    }
    return all;
}

Pickle::Ref Pickle::member(Ref dict, std::string_view key) const {
    constexpr std::size_t mostKeys = 128;
    if (kindOf(dict) != Kind::Dict)
        return pickledNone;
    if (m_values[dict].size > 2 * mostKeys)
        throw InputError(fmt::format("the pickle has a record of more than {} keys, so it is no snapshot", mostKeys));
    for (std::size_t chunk = m_values[dict].payload; chunk != 0; chunk = m_chunks[chunk]) {
        for (std::size_t place = chunk + m_chunks[chunk + 1]; place > chunk; place -= 2) {
            if (text(m_chunks[place]) == key)
                return m_chunks[place + 1];
        }
    }
    return pickledNone;
}

} // namespace kvatlas
