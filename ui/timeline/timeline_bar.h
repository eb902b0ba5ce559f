#pragma once

#include "source/workload/workload_settings.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QLineEdit;
class QProgressBar;
class QPushButton;

namespace kvatlas {

class Playhead;
class Replayer;
class ServerWatcher;
class Workspace;

/// Above the Timeline: the workload and its settings or a server's address, the progress, and the play button.
class TimelineBar : public QWidget {
    Q_OBJECT

public:
    TimelineBar(Workspace& workspace, Playhead& playhead, ServerWatcher& watcher, QWidget* parent);

    [[nodiscard]] bool showsServer() const { return m_showsServer; }
    /// Why what was typed in a setting was not taken; else empty.
    [[nodiscard]] const QString& mistake() const { return m_mistake; }

    void choosePreset(WorkloadPreset preset);
    void chooseTrace();
    void chooseServer();

signals:
    /// Its height, its mistake, or whether it shows a server.
    void changed();

private:
    struct Field {
        QWidget* box = nullptr; ///< With its title.
        QLineEdit* edit = nullptr;
        std::optional<Count> WorkloadSettings::* count = nullptr; ///< One of these two is set.
        std::optional<std::string> WorkloadSettings::* mix = nullptr;
    };

    [[nodiscard]] QWidget* makeWorkloadPart();
    [[nodiscard]] QWidget* makeServerPart();
    [[nodiscard]] QWidget* makeSettings();
    void choose(int item);
    void leaveServer();
    void take(const Field& field);
    void takeTarget();
    void setMistake(const QString& mistake);
    void showWorkload();
    void showState();

    Workspace& m_workspace;
    Replayer& m_replayer;
    Playhead& m_playhead;
    ServerWatcher& m_watcher;
    QComboBox* m_choice;
    QWidget* m_workloadPart = nullptr;
    QWidget* m_serverPart = nullptr;
    QWidget* m_settings = nullptr;
    QPushButton* m_showSettings;
    QLabel* m_phase;
    QProgressBar* m_progress;
    QPushButton* m_stop;
    QPushButton* m_play;
    QLineEdit* m_address;
    QPushButton* m_watch;
    QLineEdit* m_target = nullptr;
    std::vector<Field> m_fields;
    QString m_mistake;
    bool m_showsServer = false;
};

} // namespace kvatlas
