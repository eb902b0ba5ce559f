#include "ui/export/painted.h"

#include "report/sheets.h"
#include "report/svg.h"
#include "report/tailoring.h"
#include "ui/widgets/painting.h"

#include <QBuffer>
#include <QImage>
#include <QPainter>
#include <QPdfWriter>

namespace kvatlas {
namespace {

constexpr Theme pageTheme;

QPageLayout pdfLayout() {
    return {QPageSize(QPageSize::A4), QPageLayout::Portrait, {9, 12, 9, 10}, QPageLayout::Millimeter};
}

/// Without one, Qt draws boxes and reports success.
void requireFont() {
    if (!QFontMetrics(toQt(bodyFont)).inFont('A'))
        throw OutputError("cannot draw text: no font is installed (try the package fonts-inter)");
}

std::string pngOf(const Scene& scene, Theme theme, double density) {
    constexpr double mostPixels = 30'000;
    const QImage image = sceneImage(scene, theme, std::min(density, mostPixels / std::max(1.0, scene.height())));
    if (image.isNull())
        throw OutputError("there is nothing to draw, or no memory for the picture");
    QBuffer buffer;
    if (!image.save(&buffer, "PNG"))
        throw OutputError("cannot encode the PNG");
    return buffer.data().toStdString();
}

std::string pdfReport(const Outline& outline) {
    QBuffer buffer;
    buffer.open(QIODevice::WriteOnly);
    QPdfWriter writer(&buffer);
    writer.setTitle(toQt(documentTitle(outline)));
    writer.setCreator("kvatlas " KVATLAS_VERSION);
    writer.setPageLayout(pdfLayout());
    QPainter painter(&writer);
    const std::vector<Scene> pages = pagesOf(outline, pdfPageHeight());
    const double zoom = writer.width() / pages.front().width();
    painter.scale(zoom, zoom);
    for (const Scene& page : pages) {
        if (&page != &pages.front())
            writer.newPage();
        paintScene(painter, page, pageTheme);
    }
    if (!painter.end())
        throw OutputError("cannot draw the PDF");
    return buffer.data().toStdString();
}

} // namespace

double pdfPageHeight() {
    const QRectF room = pdfLayout().paintRect();
    return reportWidth * room.height() / room.width();
}

std::string exportReport(const Reported& reported, Format format, const ReportOptions& options) {
    if (!isPainted(format))
        return writeReport(reported, format, options);
    requireFont();
    const Outline outline = outlineOf(reported, options);
    return format == Format::Pdf ? pdfReport(outline) : pngOf(posterOf(outline), pageTheme, 1.5);
}

Scene viewForOthers(Scene view, const ReportOptions& options) {
    PathHider hider;
    view.reword([&](const std::string& text) { return hider.text(text); });
    return captioned(std::move(view).withoutSubjects(), hider.text(options.title), hider.text(options.note));
}

std::string viewReport(const Scene& view, Theme theme, Format format, const ReportOptions& options) {
    const Scene scene = viewForOthers(view, options);
    if (format == Format::Svg)
        return svgFile(scene, Result(), theme, "view");
    requireFont();
    return pngOf(scene, theme, 2);
}

} // namespace kvatlas
