#include "ui/start_page.h"

#include "figure/sample_card.h"
#include "pipeline/inspect.h"
#include "ui/painting.h"
#include "ui/widgets.h"
#include "ui/workspace.h"

#include <QBoxLayout>
#include <QGridLayout>
#include <QLabel>
#include <QPainter>
#include <QPushButton>

namespace kvatlas {
namespace {

class SampleCard : public QAbstractButton {
public:
    SampleCard(Workspace& workspace, const Sample& sample)
        : m_workspace(workspace), m_sample(sample), m_result(inspect(sample.scenario)) {
        const std::string source = std::string(samplePrefix) + sample.name;
        setObjectName(toQt(source));
        setText(toQt(sample.title));
        setAccessibleDescription(toQt(sample.lesson));
        setAttribute(Qt::WA_Hover);
        setCursor(Qt::PointingHandCursor);
        setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
        connect(this, &QAbstractButton::clicked, this, [&workspace, source] { workspace.open(source); });
    }

    [[nodiscard]] bool hasHeightForWidth() const override { return true; }
    [[nodiscard]] int heightForWidth(int width) const override {
        return static_cast<int>(sampleCard(m_sample, m_result, std::max(width, 160)).height());
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        const Rect box{0, 0, static_cast<double>(width()), static_cast<double>(height())};
        Scene scene;
        scene.add(Shape::Card, box, underMouse() || hasFocus() ? Ink::Accent : Ink::Rule);
        scene.add(Shape::Card, box.inset(1, 1), Ink::Panel);
        scene.append(sampleCard(m_sample, m_result, box.width), 0);
        QPainter painter(this);
        paintScene(painter, scene, m_workspace.theme());
    }

private:
    Workspace& m_workspace;
    Sample m_sample;
    Result m_result;
};

} // namespace

StartPage::StartPage(Workspace& workspace, QWidget* parent)
    : QScrollArea(parent), m_workspace(workspace), m_cards(new QGridLayout) {
    setObjectName("startPage");
    setFrameShape(NoFrame);
    setWidgetResizable(true);

    auto* words = new QVBoxLayout;
    words->addWidget(plainLabel("See where every byte of a KV cache goes", "hero"));
    words->addWidget(plainLabel("Drop a config.json, a model folder or a saved result here.", "hint"));
    QPushButton* file = pushButton("Open a file…", "openFile", true);
    QPushButton* folder = pushButton("Open a model folder…", "openFolder");
    connect(file, &QPushButton::clicked, this, &StartPage::fileWanted);
    connect(folder, &QPushButton::clicked, this, &StartPage::folderWanted);
    auto* target = new QFrame;
    target->setObjectName("dropTarget");
    auto* invitation = new QHBoxLayout(target);
    invitation->setContentsMargins(24, 20, 24, 20);
    invitation->addLayout(words, 1);
    invitation->addWidget(file);
    invitation->addWidget(folder);

    auto* column = new QWidget;
    column->setMaximumWidth(1360);
    auto* layout = new QVBoxLayout(column);
    layout->setContentsMargins(24, 16, 24, 16);
    layout->setSpacing(12);
    layout->addStretch(1);
    layout->addWidget(target);
    layout->addWidget(plainLabel("Or start from a sample", "title"));
    layout->addLayout(m_cards);
    layout->addStretch(2);

    auto* content = new QWidget;
    content->setObjectName("startContent");
    auto* centred = new QHBoxLayout(content);
    centred->setContentsMargins({});
    centred->addWidget(column);
    setWidget(content);
}

void StartPage::showEvent(QShowEvent* event) {
    constexpr int columns = 4;
    // Each card plans its sample, which a window that opens on a model need not wait for.
    if (m_cards->count() == 0) {
        for (const Sample& sample : allSamples())
            m_cards->addWidget(new SampleCard(m_workspace, sample), m_cards->count() / columns,
                               m_cards->count() % columns);
    }
    QScrollArea::showEvent(event);
}

} // namespace kvatlas
