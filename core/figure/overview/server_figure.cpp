#include "figure/overview/server_figure.h"

#include "figure/charts/cards.h"
#include "figure/charts/chart.h"
#include "figure/wording/server_facts.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::size_t mostSchedulerBars = 8;

double drawSchedulerBar(Scene& scene, double y, const SchedulerUse& use, std::string_view unit) {
    constexpr double height = 12;
    constexpr double textWidth = 230;
    const Rect box{margin + chartGutter, y + 2, scene.innerWidth() - chartGutter - textWidth, height};
    scene.label({margin, y, chartGutter - 6, 16}, "Engine " + use.name, {smallFont, Ink::Muted, Align::Right});
    scene.fill(box, Ink::Unused);
    if (use.usage > 0.0)
        scene.fill({box.x, box.y, box.width * std::min(*use.usage, 1.0), height}, Ink::Held);
    const std::string held = heldText(use, unit);
    scene.label({box.right() + 8, y, textWidth - 8, 16}, shareText(use.usage) + (held.empty() ? "" : ", " + held),
                {smallFont, Ink::Muted});
    return y + 18;
}

} // namespace

double drawServerUse(Scene& scene, double y, const ServerState& server) {
    const std::vector<Fact> facts = serverTotalFacts(server);
    if (facts.empty())
        return y - 12;
    std::vector<SchedulerUse> shown = server.schedulers;
    std::string remark = readingText(server);
    if (shown.size() > mostSchedulerBars) {
        remark += fmt::format("; bars for the fullest {}", mostSchedulerBars);
        std::ranges::stable_sort(shown, std::greater(), &SchedulerUse::usage);
        shown.resize(mostSchedulerBars);
    }
    y = drawFactTiles(scene, drawHeading(scene, y, serverTitle, remark), facts);
    if (shown.size() < 2)
        return y;
    y += 8;
    for (const SchedulerUse& use : shown)
        y = drawSchedulerBar(scene, y, use, server.unit);
    return y;
}

} // namespace kvatlas
