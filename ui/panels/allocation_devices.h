#pragma once

#include "memory/outcome.h"

#include <QScrollArea>
#include <functional>

class QButtonGroup;
class QLabel;
class QRadioButton;
class QVBoxLayout;

namespace kvatlas {

class WorkerClient;

/// The devices of this computer and those behind a command prefix, native ones and a framework's, to choose one from.
/// Its size is fixed, so that nothing moves under the pointer when a slow answer comes.
class DeviceList : public QScrollArea {
    Q_OBJECT

public:
    struct Entry {
        DeviceInfo device;
        QString prefix; ///< What it lies behind; empty if it is in this computer.
    };

    /// How the allocation would sit on a device.
    struct Fit {
        bool isTooLarge = false;
        std::string remark;
    };

    /// It starts to list this computer's at once.
    DeviceList(const QString& workerProgram, bool asksFrameworks, std::function<Fit(const Entry&)> fitOn);

    /// Lists those behind it, in place of those behind the last one.
    void listBehind(const QString& prefix);
    /// Null while there is none.
    [[nodiscard]] const Entry* chosen() const;

signals:
    void choiceChanged();
    /// The prefix works.
    void answeredBehind(const QString& prefix);

private:
    /// What one worker lists.
    struct Listing {
        WorkerClient* worker = nullptr;
        QVBoxLayout* rows = nullptr;
        bool hasAnswered = false;
    };

    struct Place {
        QLabel* heading = nullptr;
        QString prefix;
        Listing native;
        Listing frameworks;
        bool mayChoose = false; ///< Its first usable answer takes the choice, unless the user has made one since.
    };

    void addPlace(Place& place, const QString& workerProgram, QVBoxLayout& layout);
    void ask(Place& place, const QString& prefix);
    void showDevices(Place& place, Listing& listing, const std::vector<DeviceInfo>& devices);
    void showFailure(const Place& place, Listing& listing, const QString& message);
    QRadioButton* addRow(Listing& listing, const Entry& entry, const Fit& fit);
    void clear(Listing& listing);
    void scrollTo(const Place& place);

    bool m_asksFrameworks;
    std::function<Fit(const Entry&)> m_fitOn;
    std::vector<Entry> m_entries; ///< By the ids of their buttons.
    QButtonGroup* m_choices;
    Place m_here;
    Place m_elsewhere;
};

/// A paragraph of plain text, cut to a few lines.
[[nodiscard]] QLabel* remarkLabel(const QString& text, const char* name, bool isUnderButton = false);

} // namespace kvatlas
