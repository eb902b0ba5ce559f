#include "engines/vllm/scheduler/manager/reachable_blocks.h"

namespace kvatlas::vllm {

ReachableBlocks::ReachableBlocks(const SchedulerRules& rules, const ManagerRules& manager, const Request& request) {
    const std::optional<Tokens> interval = rules.retentionInterval;
    const bool isState = manager.kind == ManagerKind::Mamba && interval && rules.has(Change::RetentionForState);
    const bool isDraftWindow = manager.tailTokens > 0;
    const bool isWindow = manager.kind == ManagerKind::SlidingWindow && (interval || !isDraftWindow);
    if (!isState && !isWindow)
        return;

    const Tokens size = manager.blockSize;
    const bool isCoarse = rules.hasPartialHits && !rules.has(Change::RetainedAtHitEnds);
    const Tokens alignment = isCoarse ? rules.schedulerBlockSize : rules.hitAlignment;
    if (isWindow) {
        m_shift = manager.usesEagle ? 1 : 0;
        m_needed = cdiv(manager.window - 1, size) + m_shift;
    }
    m_segment = isDraftWindow ? 0 : interval.value_or(alignment) / size;
    m_holdsAll = m_segment > 0 && m_needed >= m_segment;
    if (m_holdsAll || !interval)
        return;

    // Where the same prompt would hit again, where a longer one would, and where this one's hit fell short.
    const Tokens prompt = request.promptTokens;
    const std::array boundaries = {rules.reusablePrefix(prompt, 1), rules.has(Change::PromptEndRetained) ? prompt : 0,
                                   request.sharedPrefixBoundary};
    for (std::size_t index = 0; index < boundaries.size(); ++index) {
        const Tokens boundary = boundaries[index];
        if (boundary == 0 && index > 0)
            continue;
        const Tokens end = floorTo(boundary, alignment) / size + m_shift;
        const Tokens firstRead = std::max<Tokens>(boundary + 1 - manager.retainedTokens, 0);
        m_spans[index] = {isDraftWindow ? firstRead / size : end - m_needed, end};
    }
}

} // namespace kvatlas::vllm
