#include "report/reports.h"
#include "report/sheets.h"
#include "report/svg.h"

namespace kvatlas {

std::string svgReport(const Outline& outline) {
    return svgFile(posterOf(outline), *outline.result, Theme(), "report");
}

} // namespace kvatlas
