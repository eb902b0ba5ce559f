#pragma once

#include "document/worker_protocol.h"

#include <QDialog>

class QButtonGroup;
class QCheckBox;
class QLabel;
class QVBoxLayout;

namespace kvatlas {

/// Asks a worker for the devices, and the user for one of them.
class AllocateDialog : public QDialog {
    Q_OBJECT

public:
    AllocateDialog(const Result& result, const QString& workerProgram, QWidget* parent);

    /// What was chosen, once the dialog is accepted.
    [[nodiscard]] AllocateRequest request() const;

private:
    void showDevices(const std::vector<DeviceInfo>& devices);

    Scenario m_scenario;
    Bytes m_needed;
    std::vector<DeviceInfo> m_devices;
    QVBoxLayout* m_list;
    QButtonGroup* m_choices;
    QLabel* m_status;
    QCheckBox* m_verify;
    QPushButton* m_start;
};

} // namespace kvatlas
