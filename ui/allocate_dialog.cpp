#include "ui/allocate_dialog.h"

#include "base/text.h"
#include "figure/wording.h"
#include "ui/painting.h"
#include "ui/widgets.h"
#include "ui/worker_client.h"

#include <QBoxLayout>
#include <QButtonGroup>
#include <QCheckBox>
#include <QLabel>
#include <QPushButton>
#include <QRadioButton>

namespace kvatlas {
namespace {

QLabel* remark(const QString& text, const char* name, int indent) {
    QLabel* label = plainLabel(text, name);
    label->setWordWrap(true);
    label->setIndent(indent);
    label->setFixedWidth(460);
    return label;
}

constexpr int underButton = 22;

} // namespace

AllocateDialog::AllocateDialog(const Result& result, const QString& workerProgram, QWidget* parent)
    : QDialog(parent),
      m_scenario(result.scenario),
      m_needed(result.map.peakBytes()),
      m_list(new QVBoxLayout),
      m_choices(new QButtonGroup(this)),
      m_status(remark("Looking for devices…", "hint", 0)),
      m_verify(new QCheckBox("&Verify")),
      m_start(pushButton("Allocate", "start", true)) {
    setWindowTitle("Allocate");
    QPushButton* close = pushButton("Cancel", "close");
    auto* buttons = new QHBoxLayout;
    buttons->addStretch();
    buttons->addWidget(close);
    buttons->addWidget(m_start);
    m_start->setEnabled(false);
    m_start->setDefault(true);
    m_list->setSpacing(2);

    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(20, 16, 20, 16);
    layout->setSizeConstraint(QLayout::SetFixedSize);
    layout->addWidget(
        plainLabel(toQt("Allocate " + Budgeted(result.map.pool())(m_needed) + " of real memory"), "title"));
    layout->addWidget(remark("Runs the engine's steps, records the addresses, and frees it all again.", "hint", 0));
    layout->addSpacing(8);
    layout->addWidget(m_status);
    layout->addLayout(m_list);
    layout->addWidget(m_verify);
    layout->addWidget(remark("Writes through every view and reads back, to find blocks that overwrite each other.",
                             "hint", underButton));
    layout->addSpacing(8);
    layout->addLayout(buttons);
    connect(m_start, &QPushButton::clicked, this, &QDialog::accept);
    connect(close, &QPushButton::clicked, this, &QDialog::reject);

    auto* worker = new WorkerClient(workerProgram, this);
    connect(worker, &WorkerClient::devicesListed, this, &AllocateDialog::showDevices);
    connect(worker, &WorkerClient::failed, this, [this](const QString& message) {
        m_status->hide();
        m_list->addWidget(remark(message, "failure", 0));
    });
    worker->start(ListDevicesRequest());
}

void AllocateDialog::showDevices(const std::vector<DeviceInfo>& devices) {
    m_devices = devices;
    m_status->hide();
    for (const DeviceInfo& device : devices) {
        const bool isUsable = device.unavailable.empty();
        const bool fits = device.free >= m_needed;
        auto* choice = new QRadioButton(toQt(device.name + " (" + device.id + ")").replace("&", "&&"));
        choice->setEnabled(isUsable);
        m_choices->addButton(choice, static_cast<int>(m_choices->buttons().size()));
        const std::string room =
            toText(device.free) + " free of " + toText(device.total) + (fits ? "" : ": too little");
        m_list->addWidget(choice);
        m_list->addWidget(
            remark(toQt(isUsable ? room : device.unavailable), isUsable && !fits ? "failure" : "hint", underButton));
        m_list->addSpacing(8);
        if (isUsable && m_choices->checkedId() < 0) {
            choice->setChecked(true);
            choice->setFocus();
        }
    }
    m_start->setEnabled(m_choices->checkedId() >= 0);
}

AllocateRequest AllocateDialog::request() const {
    return {m_scenario, m_devices.at(static_cast<std::size_t>(m_choices->checkedId())).id, m_verify->isChecked()};
}

} // namespace kvatlas
