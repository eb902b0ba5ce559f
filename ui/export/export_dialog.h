#pragma once

#include "ui/export/exporter.h"

#include <QDialog>
#include <atomic>

class QCheckBox;
class QComboBox;
class QLabel;
class QLineEdit;
class QPlainTextEdit;
class QProgressBar;
class QPushButton;
class QStackedWidget;
class QTimer;

namespace kvatlas {

/// What to export and how, beside a preview. It deletes itself when it closes, and a write goes on without it.
class ExportDialog : public QDialog {
    Q_OBJECT

public:
    ExportDialog(QWidget& parent, Exporter& exporter, ExportRequest request);
    ~ExportDialog() override;

    /// With what the fields say now.
    [[nodiscard]] ExportRequest chosen() const;

signals:
    void previewed();

private:
    struct Preview;

    [[nodiscard]] QWidget* makeFields();
    [[nodiscard]] QWidget* makePreview();
    void listContents();
    void followFields();
    void startPreview();
    void showPreview(const Preview& preview);
    void listSections(const std::vector<ReportSection>& sections);
    void chooseFile();
    void showProblem(const QString& message);

    Exporter& m_exporter;
    ExportRequest m_request;
    QComboBox* m_content;
    QComboBox* m_format;
    QLineEdit* m_title;
    QPlainTextEdit* m_note;
    QWidget* m_sectionBox;
    std::vector<std::pair<ReportSection, QCheckBox*>> m_sections;
    QLabel* m_hint;
    QLabel* m_problem;
    QProgressBar* m_progress;
    QPushButton* m_export;
    QStackedWidget* m_previews;
    QLabel* m_picture;
    QPlainTextEdit* m_text;
    QLabel* m_caption;
    QTimer* m_delay;
    bool m_isWriting = false;
    std::shared_ptr<std::atomic<int>> m_wantedPreview = std::make_shared<std::atomic<int>>(0);
};

} // namespace kvatlas
