#include "ui/export/export_dialog.h"

#include "base/text.h"
#include "report/sheets.h"
#include "report/tailoring.h"
#include "ui/export/painted.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QComboBox>
#include <QGridLayout>
#include <QLabel>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPointer>
#include <QProgressBar>
#include <QPushButton>
#include <QScrollArea>
#include <QStackedWidget>
#include <QTimer>

namespace kvatlas {
namespace {

constexpr int previewWidth = 640;

// The entries of "What" that are no rule.
constexpr auto wholeReportEntry = ":whole";
constexpr auto onePageEntry = ":page";
constexpr auto viewEntry = ":view";

bool showsOnePicture(Format format) {
    return format == Format::Png || format == Format::Svg;
}

} // namespace

struct ExportDialog::Preview {
    QImage picture;
    QString text;
    QString caption;
    QString failure;
    std::vector<ReportSection> sections;

    /// On the exporter's thread.
    Preview(const ExportRequest& request, double density) {
        try {
            draw(request, density);
        } catch (const std::exception& error) {
            failure = QString::fromUtf8(error.what());
        }
        picture.setDevicePixelRatio(density);
    }

    void draw(const ExportRequest& request, double density) {
        const auto show = [&](const Scene& scene, Theme theme) {
            const Scene top = scene.height() > 2 * scene.width() ? scene.strip(0, 2 * scene.width()) : scene;
            picture = sceneImage(top, theme, previewWidth * density / scene.width());
        };
        if (request.isViewWanted) {
            show(viewForOthers(*request.view, request.options), request.viewTheme);
            return;
        }
        const Outline outline = outlineOf(request.reported, request.options);
        sections = sectionsOf(outline);
        if (request.format == Format::Pdf) {
            const std::vector<Scene> pages = pagesOf(outline, pdfPageHeight());
            show(pages.front(), Theme());
            caption = pages.size() == 1 ? QString("One page") : QString("Page 1 of %1").arg(pages.size());
        } else if (request.format == Format::Html || showsOnePicture(request.format)) {
            show(posterOf(outline), Theme());
        } else {
            constexpr std::size_t mostLetters = 20'000;
            text = toQt(reportFileAt("report.md", request.reported, request.format, request.options)
                            .content.substr(0, mostLetters));
        }
    }
};

ExportDialog::ExportDialog(QWidget& parent, Exporter& exporter, ExportRequest request)
    : QDialog(&parent),
      m_exporter(exporter),
      m_request(std::move(request)),
      m_content(new QComboBox),
      m_format(new QComboBox),
      m_title(new QLineEdit),
      m_note(new QPlainTextEdit),
      m_sectionBox(new QWidget),
      m_hint(wrappedLabel("", "hint")),
      m_problem(wrappedLabel("", "failure")),
      m_progress(new QProgressBar),
      m_export(pushButton("Export…", "exportNow", true)),
      m_previews(new QStackedWidget),
      m_picture(new QLabel),
      m_text(new QPlainTextEdit),
      m_caption(plainLabel("", "hint")),
      m_delay(new QTimer(this)) {
    setObjectName("exportDialog");
    setWindowTitle("Export");
    setAttribute(Qt::WA_DeleteOnClose);
    auto* columns = new QHBoxLayout(this);
    columns->setContentsMargins(16, 16, 16, 16);
    columns->setSpacing(16);
    columns->addWidget(makeFields());
    columns->addWidget(makePreview(), 1);
    resize(sizeHint().width(), std::clamp(parent.window()->height() - 80, 560, 900));

    listContents();
    for (const ExportFormat& each : exportFormats)
        m_format->addItem(each.title, int(each.format));
    m_format->setCurrentIndex(m_format->findData(int(m_request.format)));

    m_delay->setSingleShot(true);
    m_delay->setInterval(120);
    connect(m_delay, &QTimer::timeout, this, &ExportDialog::startPreview);
    // A view is a picture, so each of the two choices may move the other.
    connect(m_content, &QComboBox::currentIndexChanged, this, [this] {
        if (m_content->currentData() == viewEntry && !showsOnePicture(Format(m_format->currentData().toInt())))
            m_format->setCurrentIndex(m_format->findData(int(Format::Png)));
        followFields();
    });
    connect(m_format, &QComboBox::currentIndexChanged, this, [this] {
        if (m_content->currentData() == viewEntry && !showsOnePicture(Format(m_format->currentData().toInt())))
            m_content->setCurrentIndex(0);
        followFields();
    });
    connect(m_title, &QLineEdit::textChanged, this, &ExportDialog::followFields);
    connect(m_note, &QPlainTextEdit::textChanged, this, &ExportDialog::followFields);
    connect(m_export, &QPushButton::clicked, this, &ExportDialog::chooseFile);
    followFields();
    m_delay->stop();
    startPreview();
}

ExportDialog::~ExportDialog() {
    ++*m_wantedPreview;
}

QWidget* ExportDialog::makeFields() {
    auto* fields = new QWidget;
    fields->setFixedWidth(320);
    auto* rows = new QVBoxLayout(fields);
    rows->setContentsMargins(0, 0, 0, 0);
    rows->setSpacing(4);
    const auto add = [&](const QString& label, QWidget* field, const char* name) {
        field->setObjectName(name);
        field->setAccessibleName(label);
        rows->addWidget(plainLabel(label, "heading"));
        rows->addWidget(field);
    };
    add("What", m_content, "exportContent");
    add("Format", m_format, "exportFormat");
    rows->addWidget(m_hint);
    add("Title", m_title, "exportTitle");
    add("Note", m_note, "exportNote");
    m_content->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    m_title->setProperty("setting", true);
    m_title->setMaxLength(static_cast<int>(longestReportTitle));
    m_title->setPlaceholderText(toQt(printable(resultIn(m_request.reported).scenario.modelName)));
    m_note->setPlaceholderText("What a reviewer should look at");
    m_note->setTabChangesFocus(true);
    m_note->setFixedHeight(72);
    auto* grid = new QGridLayout(m_sectionBox);
    grid->setContentsMargins(0, 0, 0, 0);
    grid->setSpacing(4);
    grid->addWidget(plainLabel("Sections", "heading"), 0, 0);
    rows->addWidget(m_sectionBox);
    rows->addStretch();
    rows->addWidget(m_problem);
    m_progress->setRange(0, 0);
    m_progress->setTextVisible(false);
    m_progress->setFixedHeight(4);
    m_progress->hide();
    rows->addWidget(m_progress);

    QPushButton* cancel = pushButton("Close", "exportClose");
    cancel->setAutoDefault(false);
    connect(cancel, &QPushButton::clicked, this, &QDialog::reject);
    m_export->setDefault(true);
    auto* buttons = new QHBoxLayout;
    buttons->setSpacing(8);
    buttons->addStretch();
    buttons->addWidget(cancel);
    buttons->addWidget(m_export);
    rows->addLayout(buttons);
    return fields;
}

QWidget* ExportDialog::makePreview() {
    auto* sheet = new QScrollArea;
    m_picture->setObjectName("exportPicture");
    m_picture->setAlignment(Qt::AlignTop | Qt::AlignHCenter);
    sheet->setWidget(m_picture);
    sheet->setWidgetResizable(true);
    sheet->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    sheet->setAccessibleName("Preview");
    m_text->setObjectName("exportText");
    m_text->setAccessibleName("Preview");
    m_text->setReadOnly(true);
    m_text->setLineWrapMode(QPlainTextEdit::NoWrap);
    m_text->setFont(toQt(Font{TextSize::Small, false, true}));
    m_previews->addWidget(sheet);
    m_previews->addWidget(m_text);
    m_previews->setMinimumWidth(previewWidth + 48);
    m_caption->setAlignment(Qt::AlignCenter);
    auto* side = new QWidget;
    auto* rows = new QVBoxLayout(side);
    rows->setContentsMargins(0, 0, 0, 0);
    rows->addWidget(m_previews, 1);
    rows->addWidget(m_caption);
    return side;
}

void ExportDialog::listContents() {
    const bool isComparison = std::holds_alternative<Comparison>(m_request.reported);
    m_content->addItem(isComparison ? "The whole comparison" : "The whole report", wholeReportEntry);
    m_content->addItem(isComparison ? "The comparison on one page" : "Its first page alone", onePageEntry);
    if (m_request.view)
        m_content->addItem("This view, as it is zoomed", viewEntry);
    for (const Finding* finding : reportableFindings(m_request.reported))
        m_content->addItem("One page: " + toQt(printable(finding->title)), toQt(finding->rule));
    const QString wanted = m_request.isViewWanted ? viewEntry : toQt(m_request.options.finding);
    m_content->setCurrentIndex(std::max(m_content->findData(wanted), 0));
}

ExportRequest ExportDialog::chosen() const {
    ExportRequest request = m_request;
    const QString content = m_content->currentData().toString();
    request.format = Format(m_format->currentData().toInt());
    request.isViewWanted = content == viewEntry;
    request.options = {.title = m_title->text().trimmed().toStdString(),
                       .note = m_note->toPlainText().trimmed().toStdString(),
                       .finding = content.startsWith(':') ? "" : content.toStdString(),
                       .onePage = content == onePageEntry,
                       .explain = content == wholeReportEntry && request.format == Format::Text};
    const auto isKept = [](const auto& entry) { return entry.second->isChecked(); };
    if (content == wholeReportEntry && !std::ranges::all_of(m_sections, isKept)) {
        for (const auto& entry : m_sections) {
            if (isKept(entry))
                request.options.sections.push_back(entry.first);
        }
    }
    return request;
}

void ExportDialog::followFields() {
    const ExportRequest request = chosen();
    const bool hasSections = m_content->currentData() == wholeReportEntry && request.format != Format::Json &&
                             request.format != Format::Csv && !m_sections.empty();
    m_sectionBox->setVisible(hasSections);
    m_hint->setText(exportFormatOf(request.format).hint);
    QString problem;
    if (hasSections && std::ranges::none_of(m_sections, [](const auto& entry) { return entry.second->isChecked(); }))
        problem = "Keep at least one section.";
    else if (textColumns(request.options.note) > longestReportNote)
        problem = toQt("A note has at most " + counted(longestReportNote, "character") + ".");
    showProblem(problem);
    m_export->setEnabled(problem.isEmpty() && !m_isWriting);
    if (problem.isEmpty())
        m_delay->start();
}

void ExportDialog::showProblem(const QString& message) {
    m_problem->setText(message);
    m_problem->setVisible(!message.isEmpty());
}

void ExportDialog::startPreview() {
    m_caption->setText("Drawing…");
    const int number = ++*m_wantedPreview;
    m_exporter.run([request = chosen(), density = devicePixelRatio(), wanted = m_wantedPreview, number,
                    dialog = QPointer(this)]() -> std::function<void()> {
        if (*wanted != number)
            return [] {};
        return [preview = Preview(request, density), wanted, number, dialog] {
            if (dialog && *wanted == number)
                dialog->showPreview(preview);
        };
    });
}

void ExportDialog::showPreview(const Preview& preview) {
    m_picture->setPixmap(QPixmap::fromImage(preview.picture));
    m_text->setPlainText(preview.text);
    m_previews->setCurrentIndex(preview.text.isEmpty() ? 0 : 1);
    m_caption->setText(preview.caption);
    if (!preview.failure.isEmpty())
        showProblem(preview.failure);
    if (m_sections.empty() && m_content->currentData() == wholeReportEntry && !m_delay->isActive())
        listSections(preview.sections);
    emit previewed();
}

void ExportDialog::listSections(const std::vector<ReportSection>& sections) {
    auto* grid = qobject_cast<QGridLayout*>(m_sectionBox->layout());
    QWidget* before = m_note;
    for (const ReportSection section : sections) {
        auto* box = new QCheckBox(toQt(titleOf(section)));
        box->setObjectName("section-" + toQt(nameOf(section)));
        box->setChecked(true);
        connect(box, &QCheckBox::toggled, this, &ExportDialog::followFields);
        const auto place = static_cast<int>(m_sections.size());
        grid->addWidget(box, 1 + place / 3, place % 3);
        setTabOrder(before, box);
        before = box;
        m_sections.emplace_back(section, box);
    }
    followFields();
    m_delay->stop();
}

void ExportDialog::chooseFile() {
    m_exporter.chooseFile(*this, chosen(), [this] {
        m_isWriting = true;
        m_export->setEnabled(false);
        m_progress->show();
        const auto finish = [this](const QString& failure) {
            m_isWriting = false;
            m_progress->hide();
            m_export->setEnabled(true);
            showProblem(failure);
            if (failure.isEmpty())
                accept();
        };
        connect(&m_exporter, &Exporter::ended, this, finish, Qt::SingleShotConnection);
    });
}

} // namespace kvatlas
