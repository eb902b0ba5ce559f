#include "source/recording/capture_gaps.h"

#include <algorithm>

namespace kvatlas {
namespace {

/// From a page to a huge page, which is the most that a connector asks for.
constexpr Bytes leastGuessedAlignment = KiB * 4;
constexpr Bytes mostGuessedAlignment = MiB * 2;

/// Padding follows what it pads, so the head is the last to be taken for it.
void dropPadding(std::vector<ByteRange>& gaps, Bytes padding) {
    const auto takeFrom = [&](const ByteRange& gap) {
        const Bytes taken = std::min(gap.size(), padding);
        padding -= taken;
        return taken;
    };
    for (ByteRange& gap : gaps) {
        if (!gap.begin.isZero())
            gap.begin += takeFrom(gap);
    }
    if (!gaps.empty() && gaps.front().begin.isZero())
        gaps.front().end -= takeFrom(gaps.front());
    std::erase_if(gaps, [](ByteRange gap) { return gap.size().isZero(); });
}

/// The gaps of one buffer, set against one alignment.
class Aligning {
public:
    Aligning(const MappedBuffer& buffer, Bytes alignment) : m_buffer(buffer), m_alignment(alignment) {
        if (buffer.uncovered.front().begin.isZero())
            m_head = buffer.uncovered.front().end;
    }

    /// Whether the gap only brings what follows it to a boundary.
    [[nodiscard]] bool leadsToBoundary(ByteRange gap) const { return gap.size() < m_alignment && isAligned(gap.end); }

    /// What was allocated beyond the body, so that it could start on a boundary. Nothing if it does not.
    [[nodiscard]] std::optional<Bytes> spare(ByteRange tail) const {
        if (tail.end != m_buffer.size || m_head >= m_alignment || !isAligned(m_head))
            return std::nullopt;
        return m_head + tail.size();
    }

    /// What brings the body's end to a boundary.
    [[nodiscard]] Bytes rounding(ByteRange tail) const {
        const Bytes body = tail.begin - m_head;
        return body.roundedUpTo(m_alignment) - body;
    }

private:
    /// Without an address, a short head is taken to have reached a boundary.
    [[nodiscard]] bool isAligned(Bytes offset) const {
        const Count base = m_buffer.address       ? m_buffer.address->value() % m_alignment.count()
                           : m_head < m_alignment ? (m_alignment - m_head).count()
                                                  : 0;
        return (base + offset.count() % m_alignment.count()) % m_alignment.count() == 0;
    }

    const MappedBuffer& m_buffer;
    Bytes m_alignment;
    Bytes m_head;
};

/// Some engines count the spare room in elements, where they mean bytes.
bool isAlignmentSlack(const MappedBuffer& buffer, ByteRange gap, const GapCauses& causes) {
    const Aligning aligning(buffer, causes.alignment.value());
    const std::optional<Bytes> spare = aligning.spare(gap);
    return aligning.leadsToBoundary(gap) ||
           (spare && *spare <= *causes.alignment * causes.elementSize.count() + aligning.rounding(gap));
}

/// An alignment that nobody states shows only in the spare room being exactly one boundary's worth.
std::optional<Bytes> guessAlignment(const MappedBuffer& buffer, Bytes elementSize) {
    const ByteRange tail = buffer.uncovered.back();
    for (Bytes alignment = mostGuessedAlignment; alignment >= leastGuessedAlignment; alignment = alignment / 2) {
        const Aligning aligning(buffer, alignment);
        const std::optional<Bytes> spare = aligning.spare(tail);
        if (spare == alignment || spare == alignment * elementSize.count() ||
            spare == alignment + aligning.rounding(tail))
            return alignment;
    }
    return std::nullopt;
}

} // namespace

std::vector<ByteRange> gapsOf(std::vector<const View*> views, Bytes size) {
    std::ranges::stable_sort(views, {}, &View::offset);
    std::vector<ByteRange> gaps;
    Bytes runBegin;
    Bytes reached;
    Bytes pitch(1);
    const auto endRun = [&](Bytes next) {
        reached = runBegin + (reached - runBegin).roundedUpTo(pitch);
        if (reached < next)
            gaps.push_back({reached, next});
    };
    for (const View* view : views) {
        if (view->offset >= size)
            break;
        if (view->offset >= reached) {
            endRun(view->offset);
            runBegin = view->offset;
            pitch = std::max(view->blockStride(), Bytes(1));
            reached = runBegin;
        }
        reached = std::max(reached, view->span().end);
    }
    if (!reached.isZero())
        endRun(size);
    return gaps;
}

void sortGaps(MappedBuffer& buffer, const GapCauses& causes) {
    dropPadding(buffer.uncovered, causes.padding);
    if (buffer.uncovered.empty())
        return;
    GapCauses known = causes;
    if (!known.alignment && causes.mayBeUnstated)
        known.alignment = guessAlignment(buffer, causes.elementSize);
    if (!known.alignment)
        return;
    std::vector<ByteRange> rest;
    for (const ByteRange& gap : buffer.uncovered)
        (isAlignmentSlack(buffer, gap, known) ? buffer.slack : rest).push_back(gap);
    buffer.uncovered = std::move(rest);
}

} // namespace kvatlas
