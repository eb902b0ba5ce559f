#include "figure/poster.h"

#include "figure/map_figure.h"
#include "figure/overview.h"
#include "figure/wording.h"
#include "source/arguments.h"

namespace kvatlas {

Scene posterFigure(const Result& result, double width) {
    // A picture has no scroll bar, and an image's height is bounded.
    constexpr double tallestMap = 6000;
    Scene scene(width);
    const double inner = width - 2 * margin;
    const double titleWidth = std::min(textWidth(result.scenario.modelName, largeFont), inner - 100);
    scene.label({margin, margin, titleWidth, 26}, result.scenario.modelName, {largeFont});
    drawChip(scene, {margin + titleWidth + 12, margin + 4, 88, 18}, titleOf(result.map.provenance()), Ink::Weights);
    const double top = scene.paragraph({margin, margin + 26, inner}, result.plan.model, {bodyFont, Ink::Muted});
    scene.append(overviewFigure(result, {.width = width}).whole(), top);
    const auto divide = [&] {
        scene.fill({margin, scene.height() + 4, inner, 1}, Ink::Rule);
        return scene.height() + 12;
    };
    if (!result.map.buffers().empty()) {
        const Scene map = MapFigure(result).whole({.width = width});
        const double y = divide();
        if (map.height() <= tallestMap)
            scene.append(map, y);
        else
            scene.setHeight(drawHeading(scene, y, "The map is too tall for one picture", "the HTML report has it"));
    }
    const Rect foot{margin, divide(), inner};
    scene.setHeight(scene.paragraph(foot, commandLine(result.scenario), {smallFont, Ink::Muted}) + margin);
    return scene;
}

} // namespace kvatlas
