#pragma once

#include "pipeline/result.h"

#include <span>

namespace kvatlas {

/// The report as one picture. Needs a QGuiApplication but no display. Throws OutputError.
[[nodiscard]] std::string pngReport(const Result& result);

struct ExportFormat {
    const char* title;
    const char* suffix;
    std::string (*write)(const Result&);
};

/// The saved file first.
[[nodiscard]] std::span<const ExportFormat> exportFormats();

} // namespace kvatlas
