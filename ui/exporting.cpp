#include "ui/exporting.h"

#include "document/document.h"
#include "figure/poster.h"
#include "report/reports.h"
#include "ui/painting.h"

#include <QBuffer>
#include <QImage>
#include <QPainter>

namespace kvatlas {

std::string pngReport(const Result& result) {
    constexpr double width = 1040;
    constexpr double density = 1.5;
    constexpr Theme theme;
    // Without a font Qt draws boxes and reports success.
    if (!QFontMetrics(toQt(bodyFont)).inFont('A'))
        throw OutputError("cannot draw the PNG: no font is installed (try the package fonts-dejavu-core)");
    const Scene scene = posterFigure(result, width);
    QImage image((QSizeF(scene.width(), scene.height()) * density).toSize(), QImage::Format_RGB32);
    image.setDevicePixelRatio(density);
    image.fill(toQt(theme[Ink::Background]));
    QPainter painter(&image);
    paintScene(painter, scene, theme);
    painter.end();
    QBuffer buffer;
    if (!image.save(&buffer, "PNG"))
        throw OutputError("cannot encode the PNG");
    return buffer.data().toStdString();
}

std::span<const ExportFormat> exportFormats() {
    static constexpr std::array<ExportFormat, 4> formats = {{
        {"Saved result (JSON)", "json", saveResult},
        {"HTML report", "html", htmlReport},
        {"Text report", "txt", [](const Result& result) { return textReport(result, false); }},
        {"PNG picture", "png", pngReport},
    }};
    return formats;
}

} // namespace kvatlas
