#include "report/reports.h"
#include "report/sheets.h"
#include "report/svg.h"

namespace kvatlas {

std::string svgReport(const Outline& outline) {
    const Scene poster = posterOf(outline);
    // Without a ground of its own, its dark text would vanish on a dark page.
    Scene scene(poster.width());
    scene.fill({0, 0, poster.width(), poster.height()}, Ink::Background);
    scene.append(poster, 0);
    return svgElement(scene, *outline.result, Theme(), "report") + '\n';
}

} // namespace kvatlas
