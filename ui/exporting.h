#pragma once

#include "report/formats.h"

#include <span>

class QWidget;

namespace kvatlas {

/// In any format. Painted ones need a QGuiApplication but no display. Throws OutputError.
[[nodiscard]] std::string exportReport(const Reported& reported, Format format);

/// Offers the one page on a finding of a result or a comparison, over the window that holds `from`.
void exportFinding(QWidget* from, const Reported& reported, const std::string& rule);

struct ExportFormat {
    const char* title;
    const char* suffix;
    Format format;
};

/// The saved file first.
[[nodiscard]] std::span<const ExportFormat> exportFormats();

} // namespace kvatlas
