#include "figure/timeline/prompt_spans.h"

#include "base/text.h"
#include "figure/wording/wording.h"
#include "pipeline/replay/replay_wording.h"

#include <cmath>
#include <fmt/core.h>

namespace kvatlas {
namespace {

template <typename Number>
std::vector<PromptSpan> promptSpans(Count hit, Count onHost, const ByCause<Number>& missed) {
    std::vector<PromptSpan> spans{{"Hit", hit - std::min(hit, onHost), Ink::Hit},
                                  {"Hit on the host", onHost, Ink::HostHit}};
    for (std::size_t index = 0; index < missCauseCount; ++index) {
        const auto cause = static_cast<MissCause>(index);
        spans.push_back({std::string(causeTitle(cause)), missed.of(cause), inkOf(cause), cause});
    }
    std::erase_if(spans, [](const PromptSpan& span) { return span.tokens == 0; });
    return spans;
}

double drawCauseRow(Scene& scene, double y, const PromptSpan& span, const Result& result) {
    const ReplayReport& report = *result.replay;
    const Budgeted budgeted(result.map.pool());
    constexpr double figuresWidth = 380;
    const bool isWide = scene.innerWidth() >= 760;
    const Rect row{margin, y, isWide ? figuresWidth : scene.innerWidth(), 20};
    scene.area(row, {.cause = span.cause});
    scene.fill({row.x, y + 4, 12, 12}, span.ink);
    scene.label({row.x + 18, y, row.width - 194, 20}, span.title, {bodyFont});
    scene.label({row.right() - 174, y, 74, 20}, budgeted(hitRateText(report.shareOf(span.tokens))),
                {boldFont, Ink::Text, Align::Right});
    scene.label({row.right() - 96, y, 96, 20}, budgeted(grouped(span.tokens)), {smallFont, Ink::Muted, Align::Right});
    if (!span.cause)
        return y + 22;
    const Rect text = isWide ? Rect{row.right() + 24, y + 2, scene.innerWidth() - figuresWidth - 24}
                             : Rect{row.x + 18, y + 19, row.width - 18};
    return scene.paragraph(text, causeMeaning(*span.cause, report.facts), {smallFont, Ink::Muted}) + 4;
}

} // namespace

Ink inkOf(MissCause cause) {
    switch (cause) {
    case MissCause::CachingOff:
        return Ink::CachingOff;
    case MissCause::Evicted:
        return Ink::Evicted;
    case MissCause::NotKept:
        return Ink::NotKept;
    case MissCause::DroppedForDraft:
        return Ink::DroppedForDraft;
    case MissCause::ShorterThanBlock:
        return Ink::ShorterThanBlock;
    case MissCause::NeverSeen:
        break;
    }
    return Ink::NeverSeen;
}

std::vector<PromptSpan> spansOf(const RequestOutcome& outcome) {
    return promptSpans(outcome.hitTokens, outcome.hostHitTokens, outcome.missed);
}

std::vector<PromptSpan> spansOf(const Replay& replay) {
    return promptSpans(replay.hitTokens, replay.hostHitTokens, replay.missedTokens);
}

void drawSpans(Scene& scene, Rect box, const std::vector<PromptSpan>& spans) {
    constexpr double least = 2;
    double total = 0;
    for (const PromptSpan& span : spans)
        total += static_cast<double>(span.tokens);
    const double room = box.width + 1 - (least + 1) * static_cast<double>(spans.size());
    double x = box.x;
    for (const PromptSpan& span : spans) {
        const Rect part{x, box.y, least + room * static_cast<double>(span.tokens) / total, box.height};
        scene.fill(part, span.ink, {.cause = span.cause});
        if (box.height >= 16)
            scene.labelFill(part, span.ink, {span.title});
        x = part.right() + 1;
    }
}

double drawCauses(Scene& scene, double y, const Result& result) {
    const ReplayReport& report = *result.replay;
    const Replay& replay = report.replay;
    const std::vector<PromptSpan> spans = spansOf(replay);
    if (spans.empty())
        return y;
    const Rect bar{margin, y + 16, scene.innerWidth(), barHeight};
    drawSpans(scene, bar, spans);
    const double best = report.shareOf(replay.bestHitTokens);
    const double x = std::clamp(std::round(bar.x + bar.width * best), bar.x, bar.right() - 1);
    const std::string text = "Best possible " + hitRateText(best);
    const double width = std::min(textWidth(text, smallFont), bar.width / 2 - 6);
    const bool isLeft = x - 6 - width >= bar.x;
    scene.fill({x, y + 2, 1, 14}, Ink::Text);
    scene.label({isLeft ? x - 6 - width : x + 6, y - 1, width, 16}, text,
                {smallFont, Ink::Text, isLeft ? Align::Right : Align::Left});
    y = bar.bottom() + 8;
    for (const PromptSpan& span : spans)
        y = drawCauseRow(scene, y, span, result);
    return y;
}

} // namespace kvatlas
