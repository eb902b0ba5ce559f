#include "ui/timeline/timeline_bar.h"

#include "base/text.h"
#include "figure/wording/wording.h"
#include "source/options/option_table.h"
#include "ui/timeline/playhead.h"
#include "ui/timeline/replayer.h"
#include "ui/timeline/server_watcher.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"
#include "ui/workspace.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QProgressBar>
#include <QPushButton>

namespace kvatlas {
namespace {

// The items of the choice. The presets follow the first, and a trace that is open comes last.
constexpr int noWorkloadItem = 0;
constexpr int traceItem = 1 + static_cast<int>(namesOf(WorkloadPreset()).size());
constexpr int serverItem = traceItem + 1;
constexpr int openTraceItem = serverItem + 1;

QLineEdit* settingEdit(Option option, const QString& title) {
    const OptionRow& row = rowOf(option);
    auto* edit = new QLineEdit;
    edit->setObjectName(toQt(row.name.substr(2)));
    edit->setProperty("setting", true);
    edit->setAccessibleName(title);
    edit->setToolTip(plainTooltip(std::string(row.name) + "\n" + joined(wrapToColumns(row.help, 60), "\n")));
    edit->setMinimumWidth(44);
    return edit;
}

QWidget* underTitle(QLineEdit* edit) {
    auto* box = new QWidget;
    auto* layout = new QVBoxLayout(box);
    layout->setContentsMargins({});
    layout->setSpacing(2);
    QLabel* title = elidedLabel("price");
    title->setText(edit->accessibleName());
    layout->addWidget(title);
    layout->addWidget(edit);
    return box;
}

QHBoxLayout* tightRow(QWidget* part) {
    auto* layout = new QHBoxLayout(part);
    layout->setContentsMargins({});
    layout->setSpacing(8);
    return layout;
}

} // namespace

TimelineBar::TimelineBar(Workspace& workspace, Playhead& playhead, ServerWatcher& watcher, QWidget* parent)
    : QWidget(parent),
      m_workspace(workspace),
      m_replayer(Replayer::of(workspace)),
      m_playhead(playhead),
      m_watcher(watcher),
      m_choice(new QComboBox),
      m_showSettings(pushButton("", "showSettings")),
      m_phase(wrappedLabel("", "price")),
      m_progress(new QProgressBar),
      m_stop(pushButton("", "stopReplay")),
      m_play(pushButton("", "play")),
      m_address(new QLineEdit),
      m_watch(pushButton("", "watch")) {
    setObjectName("timelineBar");
    setAttribute(Qt::WA_StyledBackground);
    m_choice->setObjectName("workload");
    m_choice->setAccessibleName("Workload");
    m_choice->setFixedWidth(168);
    m_choice->addItem("No workload");
    for (const std::string_view name : namesOf(WorkloadPreset()))
        m_choice->addItem(toQt(capitalised(name)));
    m_choice->addItems({"A trace file…", "A running server"});
    auto* row = new QHBoxLayout;
    row->setSpacing(16);
    row->addWidget(m_choice);
    row->addWidget(m_workloadPart = makeWorkloadPart(), 1);
    row->addWidget(m_serverPart = makeServerPart(), 1);
    row->addStretch();
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(16, 6, 16, 6);
    layout->setSpacing(4);
    layout->addLayout(row);
    m_phase->setAccessibleName("The workload in words");
    layout->addWidget(m_phase);
    layout->addWidget(m_settings = makeSettings());

    connect(m_choice, &QComboBox::activated, this, &TimelineBar::choose);
    for (const Field& field : m_fields)
        connect(field.edit, &QLineEdit::editingFinished, this, [this, field] { take(field); });
    for (const auto chosen : {&Workspace::workloadChanged, &Workspace::workloadOpened}) {
        connect(&workspace, chosen, this, [this] {
            leaveServer();
            showWorkload();
        });
    }
    connect(&workspace, &Workspace::resultChanged, this, &TimelineBar::showWorkload);
    connect(&m_replayer, &Replayer::changed, this, &TimelineBar::showState);
    connect(&playhead, &Playhead::playingChanged, this, &TimelineBar::showState);
    connect(&watcher, &ServerWatcher::changed, this, &TimelineBar::showState);
    showWorkload();
}

QWidget* TimelineBar::makeWorkloadPart() {
    auto* part = new QWidget;
    QLineEdit* concurrency = settingEdit(Option::Concurrency, "Requests at once");
    concurrency->setFixedWidth(60);
    m_fields.push_back({concurrency, concurrency, &WorkloadSettings::concurrency});
    m_showSettings->setCheckable(true);
    m_progress->setObjectName("replayProgress");
    m_progress->setAccessibleName("Replay progress");
    m_progress->setTextVisible(false);
    m_progress->setFixedWidth(120);
    m_play->setFixedWidth(72);
    m_play->setToolTip("Play or pause (Space). Zoom in to slow it down.");
    QHBoxLayout* layout = tightRow(part);
    layout->addWidget(concurrency);
    layout->addWidget(plainLabel("at once", "hint"));
    layout->addSpacing(8);
    layout->addWidget(m_showSettings);
    layout->addSpacing(8);
    layout->addStretch();
    for (QWidget* widget : std::initializer_list<QWidget*>{m_progress, m_stop, m_play})
        layout->addWidget(widget);

    connect(m_showSettings, &QPushButton::toggled, this, &TimelineBar::showWorkload);
    connect(m_play, &QPushButton::clicked, this, [this] { m_playhead.setPlaying(!m_playhead.isPlaying()); });
    connect(m_stop, &QPushButton::clicked, this,
            [this] { m_replayer.isBusy() ? m_replayer.cancel() : m_replayer.repeat(); });
    connect(&m_replayer, &Replayer::progressed, this, [this](const QString& phase, int done) {
        m_phase->setText(toQt(capitalised(printable(phase.toStdString()))) + "…");
        m_progress->setRange(0, done < 0 ? 0 : Job::progressSteps);
        m_progress->setValue(std::max(done, 0));
    });
    return part;
}

QWidget* TimelineBar::makeServerPart() {
    auto* part = new QWidget;
    m_address->setObjectName("serverAddress");
    m_address->setProperty("setting", true);
    m_address->setAccessibleName("The server's address");
    m_address->setPlaceholderText("http://localhost:8000");
    m_address->setMaximumWidth(420);
    m_watch->setFixedWidth(72);
    QHBoxLayout* layout = tightRow(part);
    layout->addWidget(m_address, 1);
    layout->addWidget(m_watch);
    layout->addStretch();
    connect(m_address, &QLineEdit::returnPressed, this, [this] { m_watcher.start(m_address->text()); });
    connect(m_watch, &QPushButton::clicked, this,
            [this] { m_watcher.isWatching() ? m_watcher.stop() : m_watcher.start(m_address->text()); });
    return part;
}

QWidget* TimelineBar::makeSettings() {
    using Settings = WorkloadSettings;
    auto* part = new QWidget;
    QHBoxLayout* layout = tightRow(part);
    const auto add = [&](Option option, const char* title, int stretch, Field field) {
        field.edit = settingEdit(option, title);
        field.box = underTitle(field.edit);
        field.box->setMaximumWidth(50 * stretch);
        layout->addWidget(field.box, stretch);
        m_fields.push_back(field);
    };
    add(Option::TraceBlock, "Tokens for each id", 3, {.count = &Settings::traceBlock});
    add(Option::Conversations, "Conversations", 3, {.count = &Settings::conversations});
    add(Option::Turns, "Turns", 3, {.mix = &Settings::turns});
    add(Option::Prefixes, "Prefixes", 2, {.count = &Settings::prefixes});
    add(Option::SharedPrefix, "Shared prefix", 4, {.mix = &Settings::sharedPrefix});
    add(Option::TurnLen, "Turn length", 6, {.mix = &Settings::turnLength});
    add(Option::OutputLen, "Output length", 4, {.mix = &Settings::outputLength});
    add(Option::WorkloadSeed, "Seed", 2, {.count = &Settings::seed});
    m_target = settingEdit(Option::TargetHitRate, "Target, in %");
    m_target->setPlaceholderText(QString::number(HitCurve().targetPercent));
    QWidget* target = underTitle(m_target);
    target->setFixedWidth(76);
    layout->addWidget(target);
    layout->addStretch();
    connect(m_target, &QLineEdit::editingFinished, this, &TimelineBar::takeTarget);
    return part;
}

void TimelineBar::choose(int item) {
    if (item == traceItem) {
        chooseTrace();
    } else if (item == serverItem) {
        chooseServer();
    } else if (item == noWorkloadItem || item == openTraceItem) {
        leaveServer();
        if (item == noWorkloadItem)
            m_workspace.setWorkload(std::nullopt);
    } else {
        choosePreset(static_cast<WorkloadPreset>(item - 1));
    }
    showWorkload();
}

void TimelineBar::choosePreset(WorkloadPreset preset) {
    leaveServer();
    const std::optional<WorkloadSettings>& now = m_workspace.workload();
    if (!now || now->trace || now->preset.value_or(WorkloadPreset::Chat) != preset)
        m_workspace.setWorkload(WorkloadSettings{.preset = preset});
    showWorkload();
}

void TimelineBar::chooseTrace() {
    auto* dialog = new QFileDialog(this, "Open a trace");
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setFileMode(QFileDialog::ExistingFile);
    connect(dialog, &QFileDialog::fileSelected, this,
            [this](const QString& name) { m_workspace.openTrace(name.toStdString()); });
    dialog->open();
}

void TimelineBar::chooseServer() {
    m_showsServer = true;
    m_playhead.setPlaying(false);
    const std::optional<ServerState>& opened = m_workspace.observation().server;
    if (opened && opened->address && !m_watcher.isWatching())
        m_address->setText(toQt(*opened->address));
    showWorkload();
    m_address->setFocus();
}

void TimelineBar::leaveServer() {
    m_showsServer = false;
    m_watcher.stop();
}

void TimelineBar::take(const Field& field) {
    if (!m_workspace.workload() || !field.edit->isModified())
        return;
    WorkloadSettings settings = *m_workspace.workload();
    const std::string text = field.edit->text().trimmed().toStdString();
    try {
        if (field.mix != nullptr)
            (settings.*field.mix).reset();
        else
            (settings.*field.count).reset();
        // The field is named for its option, which reads and checks it.
        std::vector<std::string> words{"--" + field.edit->objectName().toStdString() + "=" + text};
        if (!text.empty())
            settings = takeWorkload(words, settings).value();
        field.edit->setModified(false);
        setStyleFlag(*field.edit, "wrong", false);
        setMistake({});
        m_workspace.setWorkload(std::move(settings));
    } catch (const InputError& error) {
        setStyleFlag(*field.edit, "wrong", true);
        setMistake(QString::fromUtf8(error.what()));
    }
}

void TimelineBar::takeTarget() try {
    const std::string text = m_target->text().trimmed().toStdString();
    std::vector<std::string> words{std::string(rowOf(Option::TargetHitRate).name) + "=" + text};
    m_replayer.setTargetPercent(text.empty() ? std::nullopt : takeReplayExtras(words).targetPercent);
    if (m_target->property("wrong").toBool())
        setMistake({});
    setStyleFlag(*m_target, "wrong", false);
} catch (const InputError& error) {
    setStyleFlag(*m_target, "wrong", true);
    setMistake(QString::fromUtf8(error.what()));
}

void TimelineBar::setMistake(const QString& mistake) {
    if (std::exchange(m_mistake, mistake) != mistake)
        emit changed();
}

void TimelineBar::showWorkload() {
    const std::optional<WorkloadSettings>& workload = m_workspace.workload();
    const WorkloadSettings settings = workload.value_or(WorkloadSettings());
    m_choice->removeItem(openTraceItem);
    if (settings.trace)
        m_choice->addItem(
            toQt(printable((std::filesystem::path(*settings.trace) / "").parent_path().filename().string())));
    m_choice->setCurrentIndex(m_showsServer    ? serverItem
                              : !workload      ? noWorkloadItem
                              : settings.trace ? openTraceItem
                                               : 1 + static_cast<int>(settings.preset.value_or(WorkloadPreset::Chat)));
    WorkloadSettings usual{.trace = settings.trace, .preset = settings.preset};
    try {
        const Result* result = m_workspace.result().get();
        usual = withPresetValues(usual, result != nullptr ? result->plan.maxModelLen.value_or(maxRequestTokens)
                                                          : maxRequestTokens);
    } catch (const InputError&) { // The model is too short for the preset, as the replay will say.
        usual = {};
    }
    for (const Field& field : m_fields) {
        const auto textIn = [&](const WorkloadSettings& each) {
            if (field.mix != nullptr)
                return toQt((each.*field.mix).value_or(""));
            return each.*field.count ? QString::number(*(each.*field.count)) : QString();
        };
        if (field.edit->text() != textIn(settings))
            field.edit->setText(textIn(settings));
        field.edit->setPlaceholderText(textIn(usual));
        setStyleFlag(*field.edit, "wrong", false);
        if (field.count != &WorkloadSettings::concurrency)
            field.box->setVisible((field.count == &WorkloadSettings::traceBlock) == settings.trace.has_value());
    }
    m_mistake.clear();
    m_serverPart->setVisible(m_showsServer);
    m_workloadPart->setVisible(!m_showsServer && workload);
    m_phase->setVisible(!m_showsServer && workload);
    m_settings->setVisible(!m_showsServer && workload && m_showSettings->isChecked());
    m_showSettings->setText(m_showSettings->isChecked() ? "Settings ▴" : "Settings ▾");
    showState();
    emit changed();
}

void TimelineBar::showState() {
    const bool isBusy = m_replayer.isBusy();
    const ReplayReport* report = m_replayer.isCurrent() ? m_replayer.shown()->replay.get() : nullptr;
    if (!isBusy) {
        // Without a replay, the view itself says why.
        const QString& failure = m_replayer.failure();
        const std::string text =
            report == nullptr ? "" : printable(failure.isEmpty() ? report->source.description : failure.toStdString());
        if (const QString said = toQt(capitalised(text)); said != m_phase->text()) {
            m_phase->setText(said);
            emit changed(); // It may now take more lines.
        }
    }
    if (report != nullptr && !report->source.settings.concurrency)
        m_fields.front().edit->setPlaceholderText(QString::number(report->source.concurrency));
    m_progress->setVisible(isBusy);
    m_stop->setVisible(isBusy || !m_replayer.failure().isEmpty());
    m_stop->setText(isBusy ? "Cancel" : "Try again");
    m_play->setEnabled(report != nullptr);
    m_play->setText(m_playhead.isPlaying() ? "Pause" : "Play");
    m_watch->setText(m_watcher.isWatching() ? "Stop" : "Watch");
}

} // namespace kvatlas
