#include "ui/panels/allocation_devices.h"

#include "base/text.h"
#include "ui/widgets/painting.h"
#include "ui/widgets/widgets.h"
#include "ui/worker_client.h"

#include <QBoxLayout>
#include <QButtonGroup>
#include <QLabel>
#include <QRadioButton>
#include <QScrollBar>
#include <QTimer>

namespace kvatlas {
namespace {

std::string roomTextOf(const DeviceInfo& device) {
    std::vector<std::string> parts;
    if (!device.framework.empty())
        parts.push_back(device.framework);
    if (device.knowsFree)
        parts.push_back(toText(device.free) + " free of " + toText(device.total));
    else if (!device.total.isZero())
        parts.push_back(toText(device.total) + "; what is free is checked on allocating");
    return joined(parts, ", ");
}

} // namespace

QLabel* remarkLabel(const QString& text, const char* name, bool isUnderButton) {
    QLabel* label = wrappedLabel(clippedText(text, 3000), name);
    label->setIndent(isUnderButton ? 22 : 0);
    label->setFixedWidth(520);
    return label;
}

DeviceList::DeviceList(const QString& workerProgram, bool asksFrameworks, std::function<Fit(const Entry&)> fitOn)
    : m_asksFrameworks(asksFrameworks), m_fitOn(std::move(fitOn)), m_choices(new QButtonGroup(this)) {
    setObjectName("devices");
    setAccessibleName("Devices");
    setFocusPolicy(Qt::NoFocus);
    setFixedSize(560, 280);
    setWidgetResizable(true);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    auto* page = new QWidget;
    page->setObjectName("page");
    auto* layout = new QVBoxLayout(page);
    layout->setContentsMargins(12, 0, 12, 8);
    layout->setSpacing(4);
    addPlace(m_here, workerProgram, *layout);
    addPlace(m_elsewhere, workerProgram, *layout);
    layout->addStretch();
    setWidget(page);
    connect(m_choices, &QButtonGroup::idToggled, this, &DeviceList::choiceChanged);
    connect(m_choices, &QButtonGroup::idClicked, this, [this] { m_here.mayChoose = m_elsewhere.mayChoose = false; });
    m_elsewhere.heading->hide();
    ask(m_here, "");
}

void DeviceList::addPlace(Place& place, const QString& workerProgram, QVBoxLayout& layout) {
    place.heading = remarkLabel("This computer", "heading");
    layout.addWidget(place.heading);
    for (Listing* listing : {&place.native, &place.frameworks}) {
        listing->worker = new WorkerClient(workerProgram, this);
        listing->rows = new QVBoxLayout;
        listing->rows->setSpacing(2);
        layout.addLayout(listing->rows);
        connect(listing->worker, &WorkerClient::devicesListed, this,
                [this, &place, listing](const std::vector<DeviceInfo>& found) { showDevices(place, *listing, found); });
        connect(listing->worker, &WorkerClient::failed, this,
                [this, &place, listing](const QString& message) { showFailure(place, *listing, message); });
    }
}

void DeviceList::listBehind(const QString& prefix) {
    m_elsewhere.heading->setText("Behind " + clippedText(prefix, 400));
    m_elsewhere.heading->show();
    m_here.mayChoose = false;
    ask(m_elsewhere, prefix);
    scrollTo(m_elsewhere);
}

const DeviceList::Entry* DeviceList::chosen() const {
    const int id = m_choices->checkedId();
    return id < 0 ? nullptr : &m_entries.at(static_cast<std::size_t>(id));
}

void DeviceList::ask(Place& place, const QString& prefix) {
    place.prefix = prefix;
    place.mayChoose = true;
    clear(place.native);
    clear(place.frameworks);
    place.native.rows->addWidget(remarkLabel("Looking for devices…", "hint"));
    if (m_asksFrameworks) {
        place.frameworks.rows->addWidget(remarkLabel("Asking PyTorch and JAX for theirs…", "hint"));
        place.frameworks.worker->start(ListDevicesRequest{.frameworks = true}, prefix);
    }
    place.native.worker->start(ListDevicesRequest(), prefix);
}

void DeviceList::clear(Listing& listing) {
    while (QLayoutItem* item = listing.rows->takeAt(0)) {
        delete item->widget();
        delete item;
    }
    listing.hasAnswered = false;
    emit choiceChanged();
}

void DeviceList::showDevices(Place& place, Listing& listing, const std::vector<DeviceInfo>& devices) {
    clear(listing);
    listing.hasAnswered = true;
    QRadioButton* best = nullptr;
    bool bestFits = false;
    for (const DeviceInfo& device : devices) {
        const Entry entry{device, place.prefix};
        const Fit fit = device.unavailable.empty() ? m_fitOn(entry) : Fit();
        QRadioButton* choice = addRow(listing, entry, fit);
        if (device.unavailable.empty() && (best == nullptr || (!fit.isTooLarge && !bestFits))) {
            best = choice;
            bestFits = !fit.isTooLarge;
        }
    }
    if (best != nullptr && std::exchange(place.mayChoose, false)) {
        best->setFocus();
        best->setChecked(true);
    }
    if (!place.prefix.isEmpty()) {
        scrollTo(place);
        emit answeredBehind(place.prefix);
    }
}

QRadioButton* DeviceList::addRow(Listing& listing, const Entry& entry, const Fit& fit) {
    const DeviceInfo& device = entry.device;
    const bool isUsable = device.unavailable.empty();
    auto* choice = new QRadioButton(toQt(printable(device.name + " (" + device.id + ")")).replace("&", "&&"));
    choice->setObjectName(toQt(device.id));
    choice->setEnabled(isUsable);
    m_choices->addButton(choice, static_cast<int>(m_entries.size()));
    m_entries.push_back(entry);
    const QString room = toQt(isUsable ? roomTextOf(device) + fit.remark : device.unavailable);
    choice->setAccessibleDescription(room);
    listing.rows->addWidget(choice);
    listing.rows->addWidget(remarkLabel(room, fit.isTooLarge ? "failure" : "hint", true));
    listing.rows->addSpacing(4);
    return choice;
}

void DeviceList::showFailure(const Place& place, Listing& listing, const QString& message) {
    clear(listing);
    const bool isNative = &listing == &place.native;
    const Listing& other = isNative ? place.frameworks : place.native;
    // Many a machine has a framework and no kvatlas, so behind a prefix one of the two is expected to fail.
    const bool isGrave = place.prefix.isEmpty() || !(other.hasAnswered || other.worker->isBusy());
    listing.rows->addWidget(
        remarkLabel((isNative ? "Native devices: " : "PyTorch and JAX: ") + message, isGrave ? "failure" : "hint"));
    if (!place.prefix.isEmpty())
        scrollTo(place);
}

void DeviceList::scrollTo(const Place& place) {
    // New rows are shown, and then laid out, only by the event loop.
    QTimer::singleShot(50, this, [this, &place] { verticalScrollBar()->setValue(place.heading->y()); });
}

} // namespace kvatlas
