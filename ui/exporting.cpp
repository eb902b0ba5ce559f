#include "ui/exporting.h"

#include "base/files.h"
#include "report/sheets.h"
#include "ui/widgets/painting.h"

#include <QBuffer>
#include <QFileDialog>
#include <QImage>
#include <QPainter>
#include <QPdfWriter>

namespace kvatlas {
namespace {

constexpr Theme pageTheme;

std::string pngReport(const Outline& outline) {
    constexpr double density = 1.5;
    const Scene scene = posterOf(outline);
    QImage image((QSizeF(scene.width(), scene.height()) * density).toSize(), QImage::Format_RGB32);
    image.setDevicePixelRatio(density);
    image.fill(toQt(pageTheme[Ink::Background]));
    QPainter painter(&image);
    paintScene(painter, scene, pageTheme);
    painter.end();
    QBuffer buffer;
    if (!image.save(&buffer, "PNG"))
        throw OutputError("cannot encode the PNG");
    return buffer.data().toStdString();
}

std::string pdfReport(const Outline& outline) {
    QBuffer buffer;
    buffer.open(QIODevice::WriteOnly);
    QPdfWriter writer(&buffer);
    writer.setTitle(toQt(printable("KV cache of " + outline.title)));
    writer.setCreator("kvatlas " KVATLAS_VERSION);
    writer.setPageLayout({QPageSize(QPageSize::A4), QPageLayout::Portrait, {9, 12, 9, 10}, QPageLayout::Millimeter});
    QPainter painter(&writer);
    const double zoom = writer.width() / reportWidth;
    painter.scale(zoom, zoom);
    const std::vector<Scene> pages = pagesOf(outline, writer.height() / zoom);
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

std::string exportReport(const Reported& reported, Format format) {
    if (!isPainted(format))
        return writeReport(reported, format);
    // Without a font Qt draws boxes and reports success.
    if (!QFontMetrics(toQt(bodyFont)).inFont('A'))
        throw OutputError("cannot draw text: no font is installed (try the package fonts-inter)");
    return (format == Format::Pdf ? pdfReport : pngReport)(outlineOf(reported));
}

void exportFinding(QWidget* from, const Reported& reported, const std::string& rule) {
    const QString name = QFileDialog::getSaveFileName(from, "Export", toQt(rule + ".pdf"));
    if (!name.isEmpty())
        writeFile(name.toStdString(), exportReport(reported, Format::Pdf));
}

std::span<const ExportFormat> exportFormats() {
    static constexpr std::array<ExportFormat, namesOf(Format()).size()> formats = {{
        {"Saved result (JSON)", "json", Format::Json},
        {"HTML report", "html", Format::Html},
        {"PDF report", "pdf", Format::Pdf},
        {"Markdown", "md", Format::Markdown},
        {"Text report", "txt", Format::Text},
        {"CSV table", "csv", Format::Csv},
        {"SVG picture", "svg", Format::Svg},
        {"PNG picture", "png", Format::Png},
    }};
    return formats;
}

} // namespace kvatlas
