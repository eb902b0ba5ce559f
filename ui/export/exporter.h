#pragma once

#include "figure/scene/scene.h"
#include "report/formats.h"

#include <QObject>
#include <QThreadPool>

namespace kvatlas {

class SourcePage;

struct ExportFormat {
    Format format;
    const char* title;
    const char* suffix;
    const char* hint;
};

/// In the order in which they are offered.
inline constexpr std::array<ExportFormat, namesOf(Format()).size()> exportFormats = {{
    {Format::Pdf, "PDF report", "pdf", "A4, with text that can be selected."},
    {Format::Html, "HTML report", "html", "One file that needs no network. Its map zooms."},
    {Format::Markdown, "Markdown", "md", "For a pull request. Its pictures are SVG files beside it."},
    {Format::Png, "PNG picture", "png", "One picture."},
    {Format::Svg, "SVG picture", "svg", "One picture."},
    {Format::Text, "Text report", "txt", "For a terminal or a message."},
    {Format::Csv, "CSV table", "csv", "One table, with sizes in bytes."},
    {Format::Json, "Saved result (JSON)", "json", "The whole result, which reopens anywhere."},
}};

[[nodiscard]] inline const ExportFormat& exportFormatOf(Format format) {
    return *std::ranges::find(exportFormats, format, &ExportFormat::format);
}

/// All that an export needs. Nothing in it changes once it is made, so later edits and other threads cannot race.
struct ExportRequest {
    Reported reported;
    Format format = Format::Pdf;
    ReportOptions options;
    std::shared_ptr<const Scene> view; ///< The view on show, as it is zoomed.
    Theme viewTheme;
    bool isViewWanted = false;
    QStringList savedFiles;                      ///< Inputs that a saved result may replace.
    std::function<void(const QString&)> onSaved; ///< After a JSON file is written, on the window's thread.
};

/// Draws and writes a page's reports on another thread, one after the other.
class Exporter : public QObject {
    Q_OBJECT

public:
    /// That of the page that holds the widget.
    [[nodiscard]] static Exporter& of(QWidget& widget);
    /// Waits, so that closing the window loses no file that was asked for.
    ~Exporter() override;

    /// Opens the export dialog.
    void offer(ExportRequest request);
    /// Asks for a file over `parent`, and writes it. The page tells how that goes. `begun` may be empty.
    void chooseFile(QWidget& parent, ExportRequest request, std::function<void()> begun = {});
    [[nodiscard]] bool isWriting() const { return m_writes > 0; }

    /// What the work returns runs on the window's thread, unless the page is gone by then. The work must not throw.
    void run(std::function<std::function<void()>()> work);

signals:
    /// With nothing, or with why it failed.
    void ended(const QString& failure);

private:
    explicit Exporter(SourcePage& page);

    void write(const ExportRequest& request, const QString& name);

    SourcePage& m_page;
    QThreadPool m_pool;
    QString m_folder; ///< Of the last file.
    int m_writes = 0;
};

/// Offers the one page on a finding of a result or a comparison, over the page that holds `from`.
void exportFinding(QWidget* from, const Reported& reported, const std::string& rule);
/// Offers the view on show there as a PNG.
void exportView(QWidget* from);

} // namespace kvatlas
