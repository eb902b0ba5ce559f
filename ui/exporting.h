#pragma once

#include "figure/scene/scene.h"
#include "report/formats.h"

#include <span>

class QImage;
class QWidget;

namespace kvatlas {

/// In any format. Painted ones need a QGuiApplication but no display. Throws OutputError.
[[nodiscard]] std::string exportReport(const Reported& reported, Format format, const ReportOptions& options = {});

/// A view of the window under the options' title and note, and without absolute paths.
[[nodiscard]] Scene viewForOthers(Scene view, const ReportOptions& options);
/// That as PNG or SVG.
[[nodiscard]] std::string viewReport(const Scene& view, Theme theme, Format format, const ReportOptions& options);

/// Of a page that is reportWidth wide.
[[nodiscard]] double pdfPageHeight();
/// Any thread may draw one. Throws OutputError.
[[nodiscard]] QImage sceneImage(const Scene& scene, Theme theme, double density);

/// Offers the one page on a finding of a result or a comparison, over the window that holds `from`.
void exportFinding(QWidget* from, const Reported& reported, const std::string& rule);

/// Offers the view on show there as a PNG.
void exportView(QWidget* from);

struct ExportFormat {
    const char* title;
    const char* suffix;
    Format format;
};

/// The saved file first.
[[nodiscard]] std::span<const ExportFormat> exportFormats();

} // namespace kvatlas
