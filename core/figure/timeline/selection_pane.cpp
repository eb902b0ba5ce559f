#include "figure/timeline/selection_pane.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/charts/chart.h"
#include "figure/timeline/pool_grid.h"
#include "figure/timeline/prompt_spans.h"
#include "pipeline/replay/replay_wording.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::size_t mostLinks = 12;

/// Sets words and links one after another, and wraps between them.
class LinkedLine {
public:
    LinkedLine(Scene& scene, double y) : m_scene(scene), m_at{margin, y} {}

    LinkedLine& words(std::string_view text) {
        m_scene.label(take(text), text, {smallFont});
        return *this;
    }
    LinkedLine& link(std::string_view text, const Subject& subject) {
        const Rect box = take(text);
        m_scene.area(box, subject);
        m_scene.label(box, text, {smallFont, Ink::Accent});
        return *this;
    }
    [[nodiscard]] double bottom() const { return m_at.y + height; }

private:
    static constexpr double height = 18;

    Rect take(std::string_view text) {
        const double width = std::min(textWidth(text, smallFont), m_scene.innerWidth());
        if (m_at.x + width > m_scene.width() - margin)
            m_at = {margin, m_at.y + height};
        return {std::exchange(m_at.x, m_at.x + width + 5), m_at.y, width, height};
    }

    Scene& m_scene;
    Point m_at;
};

/// A title, with links at its right. Returns the y below it.
double drawPaneHead(Pane& pane, const std::string& title, const std::string& remark, bool linksToMap) {
    Rect line{margin, 8, pane.scene.innerWidth(), 20};
    const auto link = [&](std::string_view text, Pane::Action action) {
        pane.spots.push_back({drawLink(pane.scene, line, text), action});
        line.width = pane.spots.back().box.x - 16 - line.x;
    };
    link("Close (Esc)", Pane::Action::Close);
    if (linksToMap)
        link("Its bytes in the Map ›", Pane::Action::Map);
    Scene heading(line.width + 2 * margin);
    heading.setHeight(drawHeading(heading, line.y, title, remark));
    pane.scene.append(heading, 0);
    return heading.height();
}

std::string requestRemark(const ReplayReport& report, RequestIndex request) {
    const RequestOutcome& outcome = report.replay.requests.at(request);
    std::vector<std::string> parts;
    if (const auto& workload = report.source.workload) {
        parts.push_back(counted(workload->requests().at(request).promptTokens, "prompt token"));
        parts.push_back(grouped(workload->requests().at(request).outputTokens) + " generated");
    }
    if (outcome.isRejected)
        return parts.empty() ? "" : parts.front();
    if (outcome.preemptions > 0)
        parts.push_back(counted(outcome.preemptions, "preemption"));
    return joined(parts, "  ·  ");
}

std::string blockPlace(const ReplayReport& report, const BlockState& block) {
    if (block.group >= report.facts.groups.size())
        return "";
    const SchedulerFacts::Group& group = report.facts.groups[block.group];
    const Count first = block.position * group.blockTokens;
    const std::string name = fmt::format("group {}, {}", block.group, kindText(group.kind));
    // A state's place in the table is not always that of the tokens which it follows.
    return group.kind == GroupKind::Mamba
               ? fmt::format("{}, entry {} of the block table", name, grouped(block.position))
               : fmt::format("{}, tokens {} to {}", name, grouped(first), grouped(first + group.blockTokens - 1));
}

std::string blockUseText(const BlockState& block) {
    switch (statusOf(block)) {
    case BlockStatus::Shared:
        return fmt::format("Shared by {} requests", grouped(block.holders));
    case BlockStatus::Held:
        return block.request == BlockState::none ? "Held" : "Held by";
    case BlockStatus::Cached:
        return block.request == BlockState::none ? "Cached but free" : "Cached but free; filled by";
    case BlockStatus::Empty:
        break;
    }
    return "Empty";
}

constexpr std::string_view nullBlockText = "The null block, which stands in for those that a request has let go";

} // namespace

std::string requestTitle(const ReplayReport& report, RequestIndex request) {
    return "Request " + requestTag(request) + (report.source.nameOf ? ", " + report.source.nameOf(request) : "");
}

Pane requestPane(const ReplayReport& report, RequestIndex request, double width) {
    const RequestOutcome& outcome = report.replay.requests.at(request);
    Pane pane{Scene(width)};
    Scene& scene = pane.scene;
    double y = drawPaneHead(pane, requestTitle(report, request), requestRemark(report, request), false);
    if (outcome.isRejected) {
        scene.setHeight(scene.paragraph({margin, y, scene.innerWidth()},
                                        fmt::format("The engine rejects it: the model allows {}.",
                                                    counted(report.facts.maxModelLen, "token")),
                                        {bodyFont, Ink::Error}) +
                        8);
        return pane;
    }
    const std::vector<PromptSpan> spans = spansOf(outcome);
    drawSpans(scene, {margin, y, scene.innerWidth(), barHeight}, spans);
    std::vector<Segment> legend;
    for (const PromptSpan& span : spans)
        legend.push_back({span.title, grouped(span.tokens), Bytes(), span.ink, {.cause = span.cause}});
    y = drawLegend(scene, {margin, y + barHeight + 4, scene.innerWidth()}, legend);

    LinkedLine line(scene, y);
    line.link("First scheduled at step " + grouped(outcome.firstStep), {.step = outcome.firstStep}).words(" · ");
    line.link("Last at step " + grouped(outcome.lastStep), {.step = outcome.lastStep});
    if (const std::optional<Eviction>& eviction = outcome.eviction) {
        line.words(" · ").link(fmt::format("Its prefix was evicted at step {}, for request {} ›",
                                           grouped(eviction->step), requestTag(eviction->by)),
                               {.request = eviction->by, .step = eviction->step});
    }
    scene.setHeight(line.bottom() + 8);
    return pane;
}

Pane blockPane(const ReplayReport& report, const PoolTally& pool, Count block, double width) {
    const BlockState& state = pool.frame().blocks.at(block);
    Pane pane{Scene(width)};
    const double y = drawPaneHead(pane, fmt::format("Block {} at step {}", grouped(block), grouped(pool.frame().step)),
                                  block == 0 ? "" : blockPlace(report, state), true);
    LinkedLine line(pane.scene, y);
    line.words(block == 0 ? std::string(nullBlockText) : blockUseText(state));
    std::vector<RequestIndex> requests = block == 0 ? std::vector<RequestIndex>() : pool.holdersOf(block);
    if (statusOf(state) == BlockStatus::Cached && state.request != BlockState::none)
        requests = {state.request};
    for (const RequestIndex request : std::span(requests).first(std::min(requests.size(), mostLinks)))
        line.link(requestTag(request), {.request = request});
    if (requests.size() > mostLinks)
        line.words(fmt::format("and {} more", grouped(requests.size() - mostLinks)));
    if (const std::vector<Count> others = pool.duplicatesOf(block, mostLinks + 1); !others.empty()) {
        line.words(" ·  The same tokens are also in");
        for (const Count other : std::span(others).first(std::min(others.size(), mostLinks)))
            line.link("block " + grouped(other), {.block = other});
        line.words(others.size() > mostLinks ? "and more" : "");
    }
    pane.scene.setHeight(line.bottom() + 8);
    return pane;
}

std::string blocksTooltip(const ReplayReport& report, const PoolTally& pool, Count first, Count count) {
    if (count > 1) {
        const PoolTally::Counts counts = pool.between(first, first + count);
        std::string text = fmt::format("Blocks {} to {}", grouped(first), grouped(first + count - 1));
        for (const BlockStatus use : allBlockStatuses)
            text += counts.of(use) > 0 ? fmt::format("\n{}: {}", titleOf(use), grouped(counts.of(use))) : "";
        return text + (counts.duplicates > 0 ? "\nDuplicates: " + grouped(counts.duplicates) : "") +
               "\nClick to see each";
    }
    if (first == 0)
        return "Block 0\n" + std::string(nullBlockText);
    const BlockState& block = pool.frame().blocks.at(first);
    std::string text = fmt::format("Block {}\n{}", grouped(first), blockUseText(block));
    if (statusOf(block) == BlockStatus::Empty)
        return text;
    if (statusOf(block) != BlockStatus::Shared && block.request != BlockState::none)
        text += " " + requestTag(block.request);
    text += "\n" + capitalised(blockPlace(report, block));
    return pool.isDuplicate(first) ? text + "\nA duplicate of block " + grouped(block.duplicate) : text;
}

} // namespace kvatlas
