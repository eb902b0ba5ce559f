#pragma once

#include "figure/scene/scene.h"
#include "report/formats.h"

#include <QObject>
#include <QThreadPool>

namespace kvatlas {

class SourcePage;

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

} // namespace kvatlas
