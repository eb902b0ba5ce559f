#include "ui/panels/header_bar.h"

#include "engines/engines.h"
#include "figure/wording/wording.h"
#include "pipeline/verdict/verdict.h"
#include "source/arguments.h"
#include "ui/command/command_field.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"
#include "ui/workspace.h"

#include <QAbstractItemView>
#include <QBoxLayout>
#include <QComboBox>
#include <QLabel>
#include <QLineEdit>

namespace kvatlas {
namespace {

/// The stump of a sentence would only be noise.
class WholeOrNothingLabel : public QLabel {
public:
    WholeOrNothingLabel() {
        setObjectName("hint");
        setTextFormat(Qt::PlainText);
        setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    }

protected:
    void paintEvent(QPaintEvent* event) override {
        if (sizeHint().width() <= width())
            QLabel::paintEvent(event);
    }
};

/// Wide enough for what it shows, though not for every item.
void fitPicker(QComboBox& box) {
    const QString shown = box.currentIndex() < 0 ? box.placeholderText() : box.currentText();
    box.setFixedWidth(std::clamp(box.fontMetrics().horizontalAdvance(shown) + 40, 96, 200));
}

QComboBox* picker(const char* name, const QString& title, int characters, const std::vector<Choice>& choices) {
    auto* box = new QComboBox;
    box->setObjectName(name);
    box->setAccessibleName(title);
    box->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    box->setMinimumContentsLength(characters);
    box->setMaxVisibleItems(24);
    for (const Choice& choice : choices) {
        box->addItem(toQt(choice.name), toQt(choice.name));
        box->setItemData(box->count() - 1, plainTooltip(choice.description), Qt::ToolTipRole);
    }
    box->view()->setMinimumWidth(std::max(box->view()->sizeHintForColumn(0) + 32, 150));
    return box;
}

/// A name that the list lacks, such as a bare engine name or one from a newer file, shows all the same.
void pick(QComboBox& box, const std::string& name) {
    box.setPlaceholderText(toQt(name));
    box.setCurrentIndex(box.findData(toQt(name)));
}

} // namespace

HeaderBar::HeaderBar(Workspace& workspace)
    : m_workspace(workspace),
      m_firstLine(new QHBoxLayout),
      m_title(plainLabel("", "title")),
      m_badge(plainLabel("", "badge")),
      m_model(new WholeOrNothingLabel),
      m_engine(picker("engine", "Engine", 10, engineChoices())),
      m_accelerator(picker("accelerator", "Accelerator", 12, acceleratorChoices())),
      m_deviceGib(new QLineEdit),
      m_rank(picker("rank", "Rank", 9, {})),
      m_prompt(plainLabel("", "prompt")),
      m_flags(new CommandField(workspace)) {
    setObjectName("header");
    m_accelerator->insertItem(0, "usual card", QString(""));
    m_title->setMinimumWidth(60);
    m_badge->hide();
    m_badge->setToolTip("Predicted: worked out from the engine's rules.\nAllocated: built on real memory.\n"
                        "Captured: read from a running engine.\nProposed: a layout that someone wrote.");
    m_engine->setToolTip("Engine: the server, and the release whose rules are followed");
    m_accelerator->setToolTip("Accelerator: the card that is planned for.\nIt decides the memory and some defaults.");
    m_rank->setToolTip("Rank: one worker process, with one card and its own part of the cache.\n"
                       "The limiting rank is the one that holds the fewest blocks.");
    m_deviceGib->setObjectName("deviceGib");
    m_deviceGib->setAccessibleName("Card memory in GiB");
    m_deviceGib->setToolTip("The card's memory in GiB, if it is not the listed size.\nFor each pipeline stage: 24,48");
    m_deviceGib->setFixedWidth(84);
    m_rank->hide();
    showCommand(*engineFamilies().front());

    m_firstLine->addWidget(m_title);
    m_firstLine->addWidget(m_badge, 0, Qt::AlignVCenter);
    m_firstLine->addWidget(m_model, 1);
    for (QWidget* box : QWidgetList{m_engine, m_accelerator, m_deviceGib, m_rank})
        m_firstLine->addWidget(box);
    m_firstLine->addSpacing(8);
    m_firstLine->setSpacing(6);
    m_prompt->setFont(m_flags->font());
    auto* secondLine = new QHBoxLayout;
    secondLine->addWidget(m_prompt, 0, Qt::AlignTop);
    secondLine->addWidget(m_flags, 1);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(12, 6, 12, 6);
    layout->setSpacing(6);
    setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Fixed);
    layout->addLayout(m_firstLine);
    layout->addLayout(secondLine);

    connect(m_deviceGib, &QLineEdit::editingFinished, this, [this] {
        if (m_deviceGib->isModified()) {
            m_deviceGib->setModified(false);
            m_workspace.setDeviceGib(m_deviceGib->text().remove("GiB").trimmed());
        }
    });
    connect(m_engine, &QComboBox::activated, this,
            [this] { m_workspace.setEngine(m_engine->currentData().toString().toStdString()); });
    connect(m_accelerator, &QComboBox::activated, this,
            [this] { m_workspace.setAccelerator(m_accelerator->currentData().toString().toStdString()); });
    connect(m_rank, &QComboBox::activated, this,
            [this](int index) { m_workspace.setRank(index == 0 ? std::nullopt : std::optional<Count>(index - 1)); });
    connect(&workspace, &Workspace::scenarioChanged, this, &HeaderBar::showScenario);
    connect(&workspace, &Workspace::resultChanged, this, &HeaderBar::showResult);
}

void HeaderBar::addButton(QWidget* button) {
    m_firstLine->addWidget(button);
}

void HeaderBar::addBeforeTitle(QWidget* button) {
    m_firstLine->insertWidget(m_firstLine->indexOf(m_title), button);
}

void HeaderBar::orderTabStops() {
    QWidgetList stops;
    for (int index = 0; index < m_firstLine->count(); ++index) {
        if (QWidget* stop = m_firstLine->itemAt(index)->widget(); stop != nullptr && stop->focusPolicy() != Qt::NoFocus)
            stops += stop;
    }
    QWidget* before = m_flags;
    for (QWidget* stop : stops + QWidgetList{m_flags})
        setTabOrder(std::exchange(before, stop), stop);
}

void HeaderBar::focusFlags() {
    m_flags->setFocus(Qt::OtherFocusReason);
    m_flags->moveCursor(QTextCursor::End);
}

bool HeaderBar::isCompleting() const {
    return m_flags->isCompleting();
}

void HeaderBar::markFlagsWrong(bool isWrong) {
    setStyleFlag(*m_flags, "wrong", isWrong);
}

void HeaderBar::showCommand(const EngineFamily& family) {
    m_prompt->setText(toQt(family.launcher().command()));
    m_flags->setPlaceholderText("type flags, such as " + toQt(family.flags().example()));
}

void HeaderBar::showScenario() {
    const Scenario& scenario = *m_workspace.scenario();
    showCommand(familyOf(scenario.engine));
    const std::string name = printable(scenario.modelName);
    m_title->setText(toQt(elided(name, boldFont, 220)));
    m_title->setToolTip(plainTooltip(name));
    // Nothing else could take back a rank that gives no result.
    if (scenario.rank.value_or(0) != 0)
        m_rank->show();
    // Until it changes, a bare name goes on showing as the release that it stands for.
    if (std::exchange(m_askedEngine, scenario.engine) != scenario.engine)
        pick(*m_engine, scenario.engine);
    pick(*m_accelerator, scenario.accelerator);
    m_deviceGib->setText(toQt(deviceGibText(scenario.deviceGib)));
    m_deviceGib->home(false);
    if (m_rank->count() == 0)
        m_rank->addItem("limiting rank");
}

void HeaderBar::showResult() {
    const Result& result = *m_workspace.result();
    const Scenario& scenario = *m_workspace.scenario();
    const PlanReport& plan = result.plan;
    m_badge->setText(toQt(titleOf(result.map.provenance())) + (isStandIn(result) ? " (stand-in)" : ""));
    m_model->setText(toQt(printable(plan.model)));
    m_title->setToolTip(plainTooltip(printable(scenario.modelName) + "\n" + printable(plan.model)));
    const Provenance origin = result.map.provenance();
    setStyleFlag(*m_badge, "real", origin == Provenance::Allocated || origin == Provenance::Captured);
    m_badge->show();

    pick(*m_engine, plan.engine.empty() ? "no engine" : plan.engine);
    const bool isUsual = scenario.accelerator.empty();
    m_accelerator->setItemText(0, !isUsual                   ? "usual card"
                                  : plan.accelerator.empty() ? "card unknown"
                                                             : toQt(plan.accelerator + " (auto)"));
    pick(*m_accelerator, isUsual ? "" : plan.accelerator);

    m_deviceGib->setPlaceholderText(
        plan.device.total.isZero() ? "GiB"
                                   : QString("%1 GiB").arg(plan.device.total.toDouble() / GiB.toDouble(), 0, 'g', 4));

    constexpr Count mostListed = 1024;
    m_rank->clear();
    m_rank->addItem(
        QString(plan.pipelineParallel > 1 ? "rank %1 (limiting)" : "rank %1 (auto)").arg(plan.limitingRank));
    for (Count rank = 0; rank < std::min(plan.tensorParallel * plan.pipelineParallel, mostListed); ++rank)
        m_rank->addItem(QString("rank %1").arg(rank));
    m_rank->setPlaceholderText(QString("rank %1").arg(plan.rank));
    m_rank->setCurrentIndex(scenario.rank ? m_rank->findText(m_rank->placeholderText()) : 0);
    m_rank->setVisible(scenario.rank.value_or(0) != 0 || plan.tensorParallel * plan.pipelineParallel > 1);
    for (QComboBox* box : {m_engine, m_accelerator, m_rank})
        fitPicker(*box);
}

} // namespace kvatlas
