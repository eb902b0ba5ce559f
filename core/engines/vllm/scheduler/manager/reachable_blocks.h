#pragma once

#include "engines/vllm/scheduler/manager/request.h"

namespace kvatlas::vllm {

/// reachable_block_mask in v1/core/single_type_kv_cache_manager.py: a window's block or a state is cached only where a
/// hit is expected to end.
class ReachableBlocks {
public:
    ReachableBlocks(const SchedulerRules& rules, const ManagerRules& manager, const Request& request);

    [[nodiscard]] bool holds(Tokens index) const {
        const auto spans = [index](const Span& span) { return index >= span.first && index < span.end; };
        return m_holdsAll || std::ranges::any_of(m_spans, spans) ||
               (m_segment > 0 && index >= m_shift && (index - m_shift) % m_segment >= m_segment - m_needed);
    }

private:
    struct Span {
        Tokens first = 0;
        Tokens end = 0;
    };

    bool m_holdsAll = true;
    Tokens m_segment = 0; ///< In every so many blocks, the last `m_needed` are held.
    Tokens m_needed = 1;
    Tokens m_shift = 0; ///< A draft's hit needs one block more, which it then drops.
    std::array<Span, 3> m_spans{};
};

} // namespace kvatlas::vllm
