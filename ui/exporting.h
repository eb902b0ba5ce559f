#pragma once

#include "report/formats.h"

#include <span>

namespace kvatlas {

/// In any format. Painted ones need a QGuiApplication but no display. Throws OutputError.
[[nodiscard]] std::string exportReport(const Reported& reported, Format format);

struct ExportFormat {
    const char* title;
    const char* suffix;
    Format format;
};

/// The saved file first.
[[nodiscard]] std::span<const ExportFormat> exportFormats();

} // namespace kvatlas
