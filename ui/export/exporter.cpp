#include "ui/export/exporter.h"

#include "base/files.h"
#include "ui/export/export_dialog.h"
#include "ui/export/painted.h"
#include "ui/frame/source_page.h"
#include "ui/widgets/painting.h"

#include <QFileDialog>
#include <QRegularExpression>

namespace kvatlas {
namespace {

SourcePage& pageHolding(QWidget& widget) {
    for (QWidget* holder = &widget; holder != nullptr; holder = holder->parentWidget()) {
        if (auto* page = qobject_cast<SourcePage*>(holder))
            return *page;
    }
    throw std::logic_error("only what is on a page can be exported");
}

QString suggestedStem(const ExportRequest& request) {
    const auto* comparison = std::get_if<Comparison>(&request.reported);
    QString stem = toQt(resultIn(request.reported).scenario.modelName).replace(QRegularExpression("[^\\w.-]+"), "-");
    if (!request.options.finding.empty())
        return stem + "." + toQt(request.options.finding);
    return stem + (comparison != nullptr && request.format != Format::Json ? ".comparison" : ".kvatlas");
}

ReportFile fileOf(const ExportRequest& request, const std::filesystem::path& path) {
    if (request.isViewWanted)
        return {viewReport(*request.view, request.viewTheme, request.format, request.options)};
    if (isPainted(request.format))
        return {exportReport(request.reported, request.format, request.options)};
    return reportFileAt(path, request.reported, request.format, request.options);
}

} // namespace

void exportFinding(QWidget* from, const Reported& reported, const std::string& rule) {
    Exporter::of(*from).offer({.reported = reported, .options = {.finding = rule}});
}

void exportView(QWidget* from) {
    pageHolding(*from).chooseExport(Format::Png);
}

Exporter::Exporter(SourcePage& page) : QObject(&page), m_page(page) {
    m_pool.setMaxThreadCount(1);
}

Exporter::~Exporter() {
    m_pool.waitForDone();
}

Exporter& Exporter::of(QWidget& widget) {
    SourcePage& page = pageHolding(widget);
    auto* known = page.findChild<Exporter*>(QString(), Qt::FindDirectChildrenOnly);
    return known != nullptr ? *known : *new Exporter(page);
}

void Exporter::offer(ExportRequest request) {
    (new ExportDialog(m_page, *this, std::move(request)))->open();
}

void Exporter::run(std::function<std::function<void()>()> work) {
    m_pool.start([this, task = std::move(work)] { QMetaObject::invokeMethod(this, task(), Qt::QueuedConnection); });
}

void Exporter::chooseFile(QWidget& parent, ExportRequest request, std::function<void()> begun) {
    const ExportFormat& format = exportFormatOf(request.format);
    auto* dialog =
        new QFileDialog(&parent, format.title, m_folder, QString("%1 (*.%2)").arg(format.title, format.suffix));
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setAcceptMode(QFileDialog::AcceptSave);
    dialog->setDefaultSuffix(format.suffix);
    dialog->selectFile(suggestedStem(request) + "." + format.suffix);
    connect(dialog, &QFileDialog::fileSelected, this,
            [this, chosen = std::move(request), tell = std::move(begun)](const QString& name) {
                m_folder = QFileInfo(name).path();
                if (tell)
                    tell();
                write(chosen, name);
            });
    dialog->open();
}

void Exporter::write(const ExportRequest& request, const QString& name) {
    ++m_writes;
    m_page.showNotice("Writing " + name + "…");
    run([this, request, name]() -> std::function<void()> {
        const bool isSaved = request.format == Format::Json;
        QString failure;
        try {
            const std::filesystem::path path = name.toStdString();
            // A saved result may be saved again; the dialog has asked.
            if (!isSaved || !request.savedFiles.contains(QFileInfo(name).canonicalFilePath()))
                refuseToReplaceInput(path);
            writeReportFile(path, fileOf(request, path));
        } catch (const std::exception& error) {
            failure = QString::fromUtf8(error.what());
            // The window may be closed by now.
            qWarning("kvatlas-gui: %s", printable(error.what()).c_str());
        }
        return [this, name, failure, onSaved = isSaved ? request.onSaved : nullptr] {
            --m_writes;
            if (failure.isEmpty() && onSaved)
                onSaved(name);
            m_page.showNotice((failure.isEmpty() ? "Wrote " : "Did not write ") + name);
            if (!failure.isEmpty())
                m_page.showFailure(failure);
            emit ended(failure);
        };
    });
}

} // namespace kvatlas
