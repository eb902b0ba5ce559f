#include "report/reports.h"
#include "report/sheets.h"
#include "report/svg.h"

namespace kvatlas {

std::string svgFile(const Scene& scene, const Result& result, Theme theme, std::string_view name) {
    Scene grounded(scene.width());
    grounded.fill({0, 0, scene.width(), scene.height()}, Ink::Background);
    grounded.append(scene, 0);
    return svgElement(grounded, result, theme, name) + '\n';
}

std::string svgReport(const Outline& outline) {
    return svgFile(posterOf(outline), *outline.result, Theme(), "report");
}

} // namespace kvatlas
