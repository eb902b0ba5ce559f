#include "ui/panels/allocate_dialog.h"

#include "base/text.h"
#include "figure/wording/wording.h"
#include "pipeline/inspect.h"
#include "pipeline/transfer/transfer_report.h"
#include "source/device_names.h"
#include "ui/preferences.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>

namespace kvatlas {

AllocateDialog::AllocateDialog(const Result& result, const Scenario& typed, std::optional<Fence> fence,
                               std::optional<HeldMemory> held, const QString& workerProgram, Preferences& preferences,
                               QWidget* parent)
    : QDialog(parent),
      m_preferences(preferences),
      m_request{
          .asked = basisOf(result), .fence = fence, .namesCard = typed.namesCard, .namesEngine = typed.namesEngine},
      m_needed(fence ? Bytes() : result.map.peakBytes()), // Two caches that do not fit are cut.
      m_held(std::move(held)),
      // Blocks are moved by our own kernels, which a framework does not have.
      m_devices(new DeviceList(workerProgram, !fence, [this](const DeviceList::Entry& entry) { return fitOn(entry); })),
      m_prefix(new QComboBox),
      m_verify(new QCheckBox("&Verify", this)),
      m_hold(new QCheckBox("&Hold", this)),
      m_start(pushButton(fence ? "Measure" : "Allocate", "start", true)) {
    m_request.asked.scenario.namesCard = typed.namesCard;
    m_request.asked.scenario.namesEngine = typed.namesEngine;
    m_verify->setObjectName("verify");
    m_hold->setObjectName("hold");
    m_hold->setVisible(!fence);
    setWindowTitle(m_start->text());
    QPushButton* close = pushButton("Cancel", "close");
    close->setAutoDefault(false);
    auto* buttons = new QHBoxLayout;
    buttons->addStretch();
    buttons->addWidget(close);
    buttons->addWidget(m_start);
    m_start->setEnabled(false);
    m_start->setDefault(true);
    m_verify->setChecked(preferences["verify"].isValid() ? preferences["verify"].toBool()
                                                         : result.scenario.proposal && !fence);

    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(20, 16, 20, 16);
    layout->setSizeConstraint(QLayout::SetFixedSize);
    if (fence) {
        m_request.decode = basisOf(result.transfer->decode);
        m_request.decode->scenario.namesCard = typed.namesCard;
        m_request.decode->scenario.namesEngine = typed.namesEngine;
        layout->addWidget(plainLabel("Move one request on real memory", "title"));
        layout->addWidget(
            remarkLabel("Allocates both caches, with fewer blocks if they do not fit, and frees them again.", "hint"));
    } else {
        layout->addWidget(
            plainLabel(toQt("Allocate " + Budgeted(result.map.pool())(m_needed) + " of real memory"), "title"));
        layout->addWidget(remarkLabel("Runs the layout's steps, and records what the device gives.", "hint"));
    }
    if (m_held)
        layout->addWidget(
            remarkLabel(toQt("The " + toText(m_held->size) + " that is held now is released first."), "hint"));
    layout->addWidget(m_devices);
    layout->addWidget(plainLabel("Behind a command", "heading"));
    layout->addLayout(makePrefixLine());
    layout->addWidget(remarkLabel(fence ? "It must run kvatlas there without asking for a password."
                                        : "It must ask for no password. PyTorch or JAX there is enough.",
                                  "hint"));
    layout->addSpacing(6);
    layout->addWidget(m_verify);
    layout->addWidget(
        remarkLabel("Writes and reads every view, to find blocks that overwrite each other.", "hint", true));
    if (!fence) {
        layout->addWidget(m_hold);
        layout->addWidget(
            remarkLabel("Keeps the memory until you release it. Otherwise it is freed at once.", "hint", true));
    }
    layout->addSpacing(8);
    layout->addLayout(buttons);
    connect(m_start, &QPushButton::clicked, this, &QDialog::accept);
    connect(close, &QPushButton::clicked, this, &QDialog::reject);
    connect(this, &QDialog::accepted, this, [this] { m_preferences.set("verify", m_verify->isChecked()); });
    connect(m_devices, &DeviceList::choiceChanged, this, [this] {
        m_start->setEnabled(m_devices->chosen() != nullptr);
        if (m_start->isEnabled() && !m_prefix->hasFocus())
            m_start->setDefault(true);
    });
    connect(m_devices, &DeviceList::answeredBehind, this,
            [this](const QString& prefix) { m_preferences.noteUse("prefixes", prefix); });
}

QLayout* AllocateDialog::makePrefixLine() {
    m_prefix->setObjectName("prefix");
    m_prefix->setAccessibleName("Command prefix");
    m_prefix->setEditable(true);
    m_prefix->setInsertPolicy(QComboBox::NoInsert);
    m_prefix->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    m_prefix->addItems(m_preferences["prefixes"].toStringList());
    m_prefix->lineEdit()->setPlaceholderText("ssh gpu-box, docker exec -i NAME, srun …");
    // A remembered prefix is offered, but nothing runs until it is asked for.
    QPushButton* list = pushButton("List devices", "list");
    connect(list, &QPushButton::clicked, this, [this] {
        if (const QString prefix = m_prefix->currentText().trimmed(); !prefix.isEmpty())
            m_devices->listBehind(prefix);
    });
    connect(m_prefix->lineEdit(), &QLineEdit::textEdited, list, [list] { list->setDefault(true); });
    auto* line = new QHBoxLayout;
    line->addWidget(m_prefix, 1);
    line->addWidget(list);
    return line;
}

DeviceList::Fit AllocateDialog::fitOn(const DeviceList::Entry& entry) const {
    const DeviceInfo& device = entry.device;
    const Bytes needed = neededOn(device);
    const Bytes released =
        m_held && m_held->device == device.id && m_held->prefix == entry.prefix ? m_held->size : Bytes();
    const bool isTooLarge =
        device.knowsFree ? needed > device.free + released : !device.total.isZero() && needed > device.total;
    const std::string planned = needed == m_needed ? "" : "; planned for this card, it takes ~" + toText(needed);
    return {isTooLarge, planned + (isTooLarge ? ": too little" : "")};
}

Bytes AllocateDialog::neededOn(const DeviceInfo& device) const try {
    const ObservedScenario attached = onAttachedCard(m_request.asked, device);
    if (m_request.fence || setupOf(attached.scenario) == setupOf(m_request.asked.scenario))
        return m_needed;
    return inspect(attached.scenario, attached.observation).map.peakBytes();
} catch (const InputError&) { // The worker reports it.
    return m_needed;
}

AllocateRequest AllocateDialog::request() const {
    AllocateRequest chosen = m_request;
    chosen.device = device().id;
    chosen.asked = onAttachedCard(chosen.asked, device());
    if (chosen.decode)
        chosen.decode = onAttachedCard(*chosen.decode, device());
    chosen.verify = m_verify->isChecked();
    chosen.hold = m_hold->isChecked();
    return chosen;
}

} // namespace kvatlas
