#include "ui/views/start_page.h"

#include "figure/map/sample_card.h"
#include "pipeline/inspect.h"
#include "ui/frame/recent_list.h"
#include "ui/preferences.h"
#include "ui/widgets/icons.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"
#include "ui/workspace.h"

#include <QBoxLayout>
#include <QGridLayout>
#include <QKeyEvent>
#include <QLabel>
#include <QLineEdit>
#include <QPainter>
#include <QPushButton>

namespace kvatlas {
namespace {

class SampleCard : public QAbstractButton {
public:
    SampleCard(Workspace& workspace, const Sample& sample)
        : m_workspace(workspace), m_sample(sample), m_result(inspect(sample.scenario, sample.observation)) {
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
    void keyPressEvent(QKeyEvent* event) override {
        if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter)
            click();
        else
            QAbstractButton::keyPressEvent(event);
    }

    void paintEvent(QPaintEvent* /*event*/) override {
        const Rect box{0, 0, static_cast<double>(width()), static_cast<double>(height())};
        Scene scene;
        scene.add(Shape::Card, box, underMouse() || hasFocus() ? Ink::Accent : Ink::Rule);
        scene.add(Shape::Card, box.inset(1, 1), Ink::Background);
        scene.append(sampleCard(m_sample, m_result, box.width), 0);
        QPainter painter(this);
        paintScene(painter, scene, m_workspace.theme());
    }

private:
    Workspace& m_workspace;
    Sample m_sample;
    Result m_result;
};

void clearWidgets(QLayout& layout) {
    while (QLayoutItem* item = layout.takeAt(0)) {
        item->widget()->hide();
        item->widget()->setParent(nullptr);
        item->widget()->deleteLater();
        delete item;
    }
}

} // namespace

StartPage::StartPage(Workspace& workspace, Preferences& preferences)
    : m_workspace(workspace), m_preferences(preferences), m_recent(new QVBoxLayout), m_cards(new QGridLayout) {
    setObjectName("startPage");
    setAccessibleName("Start");
    setFrameShape(NoFrame);
    setFocusPolicy(Qt::NoFocus);
    setWidgetResizable(true);

    auto* ways = new QWidget;
    ways->setFixedWidth(248);
    auto* left = new QVBoxLayout(ways);
    left->setContentsMargins(0, 6, 0, 0);
    QLabel* motto = wrappedLabel("See where every byte of an LLM server's KV cache goes.", "hint");
    left->addWidget(plainLabel("kvatlas", "hero"));
    left->addWidget(motto);
    left->addSpacing(6);
    left->addWidget(makeDropTarget());
    left->addSpacing(6);
    m_recent->setSpacing(0);
    left->addLayout(m_recent);
    left->addStretch();

    auto* right = new QVBoxLayout;
    QPushButton* more = pushButton("Show all samples", "allSamples");
    more->setFlat(true);
    more->setCheckable(true);
    connect(more, &QPushButton::toggled, this, [this, more](bool showsAll) {
        more->setText(showsAll ? "Show fewer" : "Show all samples");
        listSamples(showsAll);
    });
    m_cards->setHorizontalSpacing(10);
    m_cards->setVerticalSpacing(6);
    right->addLayout(m_cards);
    right->addWidget(more, 0, Qt::AlignRight);
    right->addStretch();

    auto* columns = new QWidget;
    columns->setMaximumWidth(1480);
    auto* both = new QHBoxLayout(columns);
    both->setContentsMargins(24, 4, 20, 0);
    both->setSpacing(28);
    right->setSpacing(0);
    both->addWidget(ways);
    both->addLayout(right, 1);

    auto* content = new QWidget;
    auto* centred = new QGridLayout(content);
    centred->setContentsMargins({});
    centred->addWidget(columns, 1, 0);
    centred->setRowStretch(0, 2);
    centred->setRowStretch(2, 3);
    setWidget(content);
}

QWidget* StartPage::makeDropTarget() {
    QLabel* invitation = wrappedLabel("Drop a model, a log, a capture, a snapshot or a saved result here");
    invitation->setAlignment(Qt::AlignCenter);
    QPushButton* file = pushButton("Open a file…", "openFile", true);
    QPushButton* folder = pushButton("Open a model folder…", "openFolder");
    auto* command = new QLineEdit;
    command->setObjectName("command");
    command->setAccessibleName("A command, a log, a Hub id or a server's address");
    command->setPlaceholderText("or paste a command here");
    command->setMaxLength(INT_MAX);
    connect(file, &QPushButton::clicked, this, &StartPage::fileWanted);
    connect(folder, &QPushButton::clicked, this, &StartPage::folderWanted);
    connect(command, &QLineEdit::returnPressed, this, [this, command] { m_workspace.openText(command->text()); });
    connect(&m_workspace, &Workspace::opened, command, &QLineEdit::clear);
    // Several lines were pasted, and one line cannot show them.
    connect(command, &QLineEdit::textEdited, this, [this, command](const QString& text) {
        if (text.trimmed().contains('\n')) {
            command->clear();
            m_workspace.openText(text);
        }
    });

    auto* target = new QFrame;
    target->setObjectName("dropTarget");
    auto* layout = new QVBoxLayout(target);
    layout->setContentsMargins(14, 14, 14, 14);
    layout->setSpacing(8);
    layout->addWidget(invitation);
    for (QWidget* way : std::initializer_list<QWidget*>{file, folder, command})
        layout->addWidget(way);
    return target;
}

void StartPage::listRecent() {
    clearWidgets(*m_recent);
    const std::vector<RecentEntry> entries = recentEntries(m_preferences);
    m_recent->addWidget(plainLabel("Recent", "question"));
    if (entries.empty()) {
        QLabel* none = wrappedLabel("The files and commands that you open will be listed here.", "empty");
        m_recent->addWidget(none);
    }
    for (const RecentEntry& entry : entries) {
        const QString name = toQt(printable(entry.name.toStdString()));
        QPushButton* button =
            pushButton(fontMetrics().elidedText(name, Qt::ElideMiddle, 220).replace("&", "&&"), "recent");
        button->setIcon(icon(entry.path.isEmpty() ? "terminal" : "description"));
        button->setIconSize({20, 15});
        button->setFlat(true);
        button->setAutoDefault(true);
        button->setCursor(Qt::PointingHandCursor);
        button->setToolTip(plainTooltip((entry.path.isEmpty() ? entry.detail.left(400) : entry.path).toStdString()));
        connect(button, &QPushButton::clicked, this, [this, entry] {
            if (entry.path.isEmpty())
                m_workspace.openCommand(entry.words);
            else
                m_workspace.openInBackground(entry.path.toStdString());
        });
        QLabel* detail = elidedLabel("recentDetail");
        // What was typed last tells two commands apart, as the last folders do two files.
        detail->setText(QFontMetrics(toQt(smallFont))
                            .elidedText(toQt(printable(entry.detail.right(200).toStdString())), Qt::ElideLeft, 220));
        m_recent->addWidget(button);
        m_recent->addWidget(detail);
    }
}

void StartPage::listSamples(bool showsAll) {
    constexpr int columns = 4;
    clearWidgets(*m_cards);
    std::vector<Sample> samples = allSamples();
    std::erase_if(samples, [showsAll](const Sample& sample) { return !showsAll && !sample.isFeatured; });
    int row = -1;
    int column = columns;
    const Sample* previous = nullptr;
    for (const Sample& sample : samples) {
        if (previous == nullptr || previous->question != sample.question) {
            // Questions with few samples share a row.
            const auto count = static_cast<int>(std::ranges::count(samples, sample.question, &Sample::question));
            if (column + count > columns || m_cards->itemAtPosition(row - 1, 0)->widget()->objectName() != "question") {
                row += 2;
                column = 0;
            }
            m_cards->addWidget(plainLabel(toQt(sample.question), "question"), row - 1, column, 1,
                               std::min(count, columns));
        } else if (column == columns) {
            ++row;
            column = 0;
        }
        m_cards->addWidget(new SampleCard(m_workspace, sample), row, column++);
        previous = &sample;
    }
    for (int each = 0; each < columns; ++each)
        m_cards->setColumnStretch(each, 1);
}

void StartPage::showEvent(QShowEvent* event) {
    listRecent();
    // Each card plans its sample, which a window that opens on a model need not wait for.
    if (m_cards->count() == 0)
        listSamples(false);
    QScrollArea::showEvent(event);
}

} // namespace kvatlas
