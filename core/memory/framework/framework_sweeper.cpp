#include "memory/framework/framework_sweeper.h"

#include "base/json_value.h"

#include <charconv>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

/// Units of a sweep that one tensor can name. The first axis counts blocks, and the last one the units of a run.
struct SweepPiece {
    Count offset = 0; ///< From the sweep's start.
    Count firstBlock = 0;
    std::vector<Count> shape;
    std::vector<Count> strides; ///< In bytes.
};

SweepPiece wholeOf(const Sweep& sweep) {
    SweepPiece piece{.shape = {sweep.blocks}, .strides = {sweep.blockStride}};
    for (std::uint32_t level = sweep.depth; level-- > 0;) {
        // PyTorch refuses to write the very same bytes twice.
        if (const Sweep::Repeat& repeat = sweep.repeats.at(level); repeat.stride != 0) {
            piece.shape.push_back(repeat.count.value());
            piece.strides.push_back(repeat.stride);
        }
    }
    piece.shape.push_back(sweep.unitsPerRun.value());
    piece.strides.push_back(sweep.unit);
    return piece;
}

/// A tensor cannot pass its buffer's end. Along each axis the indices that fit stay together, and the others are cut.
void addInside(const SweepPiece& piece, std::size_t axis, const Sweep& sweep, std::vector<SweepPiece>& pieces) {
    Count extent = sweep.unit;
    for (std::size_t inner = axis + 1; inner < piece.shape.size(); ++inner)
        extent += (piece.shape[inner] - 1) * piece.strides[inner];
    const Count stride = piece.strides[axis];
    const Count whole = largestThatFits(
        piece.shape[axis], [&](Count count) { return piece.offset + (count - 1) * stride + extent <= sweep.room; });
    if (whole > 0)
        pieces.emplace_back(piece).shape[axis] = whole;
    for (Count index = whole;
         axis + 1 < piece.shape.size() && index < piece.shape[axis] && piece.offset + index * stride < sweep.room;
         ++index) {
        SweepPiece cut = piece;
        cut.offset += index * stride;
        cut.firstBlock += axis == 0 ? index : 0;
        cut.shape[axis] = 1;
        addInside(cut, axis + 1, sweep, pieces);
    }
}

} // namespace

FrameworkSweeper::FrameworkSweeper(PythonLink& link, const MemoryMap& map, Count widestUnit, Bytes batchSize)
    : m_link(link), m_widestUnit(widestUnit), m_batchSize(batchSize) {
    for (const MappedBuffer& buffer : map.buffers())
        m_buffers.insert(buffer.address.value().value());
}

std::pair<nlohmann::json, std::vector<Count>> FrameworkSweeper::piecesOf(std::span<const Sweep> sweeps) const {
    nlohmann::json list = nlohmann::json::array();
    std::vector<Count> firstBlocks;
    Count blocks = 0;
    for (const Sweep& sweep : sweeps) {
        std::vector<SweepPiece> pieces;
        addInside(wholeOf(sweep), 0, sweep, pieces);
        const Count buffer = bufferAt(sweep.start);
        for (const SweepPiece& piece : pieces) {
            list.push_back({{"buffer", buffer},
                            {"offset", sweep.start - buffer + piece.offset},
                            {"unit", sweep.unit},
                            {"shape", piece.shape},
                            {"strides", piece.strides},
                            {"first_tag", sweep.firstTag + piece.firstBlock * sweep.tagStep},
                            {"tag_step", sweep.tagStep},
                            {"tag_shift", sweep.tagShift}});
            firstBlocks.push_back(blocks + piece.firstBlock);
        }
        blocks += sweep.blocks;
    }
    return {std::move(list), std::move(firstBlocks)};
}

void FrameworkSweeper::write(std::span<const Sweep> sweeps) {
    std::ignore = m_link.ask("write", {{"pieces", piecesOf(sweeps).first}});
}

std::vector<Count> FrameworkSweeper::check(std::span<const Sweep> sweeps) {
    auto [pieces, firstBlocks] = piecesOf(sweeps);
    const JsonDocument answer = m_link.ask("check", {{"pieces", std::move(pieces)}});
    const auto wrong = JsonValue(*answer.values)["wrong"].as<std::vector<std::vector<Count>>>();
    Count blocks = 0;
    for (const Sweep& sweep : sweeps)
        blocks += sweep.blocks;
    std::vector<std::uint8_t> marks(blocks);
    for (std::size_t piece = 0; piece < firstBlocks.size(); ++piece) {
        for (const Count block : wrong.at(piece))
            marks.at(firstBlocks[piece] + block) = 1;
    }
    return markedBlocks(marks);
}

void FrameworkSweeper::read(Address from, std::span<std::byte> to) {
    const Count buffer = bufferAt(from.value());
    for (std::size_t done = 0; done < to.size();) {
        const std::size_t size = std::min<std::size_t>(to.size() - done, 4 * MiB.count());
        const JsonDocument answer =
            m_link.ask("read", {{"buffer", buffer}, {"offset", from.value() - buffer + done}, {"size", size}});
        const std::string hex = JsonValue(*answer.values)["hex"].text();
        if (hex.size() != 2 * size)
            m_link.fail("fewer bytes were read back than were asked for");
        for (std::size_t digit = 0; digit < hex.size(); digit += 2) {
            std::uint8_t value = 0;
            std::from_chars(&hex[digit], &hex[digit + 2], value, 16);
            to[done++] = std::byte{value};
        }
    }
}

} // namespace kvatlas
