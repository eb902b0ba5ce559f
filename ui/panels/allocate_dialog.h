#pragma once

#include "document/worker_protocol.h"
#include "ui/panels/allocation_devices.h"

#include <QDialog>

class QCheckBox;
class QComboBox;

namespace kvatlas {

class Preferences;

/// Memory that a worker keeps allocated.
struct HeldMemory {
    std::string device;
    QString prefix;
    Bytes size;
};

/// Asks the user for a device, here or behind a command prefix, and what to do on it.
class AllocateDialog : public QDialog {
    Q_OBJECT

public:
    /// With a fence it is for moving blocks, and the result must have a transfer. A device gets a plan of its own,
    /// as far as `typed` names no card and no engine.
    AllocateDialog(const Result& result, const Scenario& typed, std::optional<Fence> fence,
                   std::optional<HeldMemory> held, const QString& workerProgram, Preferences& preferences,
                   QWidget* parent);

    /// What was chosen, once the dialog is accepted.
    [[nodiscard]] AllocateRequest request() const;
    [[nodiscard]] const DeviceInfo& device() const { return m_devices->chosen()->device; }
    /// What the chosen device lies behind; empty if it is in this computer.
    [[nodiscard]] QString prefix() const { return m_devices->chosen()->prefix; }

private:
    [[nodiscard]] QLayout* makePrefixLine();
    [[nodiscard]] DeviceList::Fit fitOn(const DeviceList::Entry& entry) const;
    [[nodiscard]] Bytes neededOn(const DeviceInfo& device) const;

    Preferences& m_preferences;
    AllocateRequest m_request;
    Bytes m_needed;
    std::optional<HeldMemory> m_held;
    DeviceList* m_devices;
    QComboBox* m_prefix;
    QCheckBox* m_verify;
    QCheckBox* m_hold;
    QPushButton* m_start;
};

} // namespace kvatlas
