#pragma once

#include "figure/scene/scene.h"
#include "report/formats.h"

// The formats that Qt must paint.
namespace kvatlas {

/// In any format. Painted ones need a QGuiApplication but no display. Throws OutputError.
[[nodiscard]] std::string exportReport(const Reported& reported, Format format, const ReportOptions& options = {});

/// A view of the window under the options' title and note, and without absolute paths.
[[nodiscard]] Scene viewForOthers(Scene view, const ReportOptions& options);
/// That as PNG or SVG.
[[nodiscard]] std::string viewReport(const Scene& view, Theme theme, Format format, const ReportOptions& options);

/// Of a page that is reportWidth wide.
[[nodiscard]] double pdfPageHeight();

} // namespace kvatlas
