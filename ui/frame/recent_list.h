#pragma once

#include <QObject>

class QTimer;

namespace kvatlas {

class Preferences;
class Workspace;

/// An entry of the list of what was recently open: a file, or a source with flags.
struct RecentEntry {
    QString name;
    QString detail;                 ///< The file's folder, or the flags.
    QString path;                   ///< Empty for a command.
    std::vector<std::string> words; ///< As `kvatlas open` takes them.
};

[[nodiscard]] std::vector<RecentEntry> recentEntries(const Preferences& preferences);

/// Lists the files that a workspace opens, and the commands that are pasted or typed into it. The edits of one source
/// take one entry between them.
class RecentKeeper : public QObject {
public:
    RecentKeeper(Workspace& workspace, Preferences& preferences, QObject* parent);

    /// Writes down now what would wait for the typing to pause.
    void flush();

private:
    void follow();

    Workspace& m_workspace;
    Preferences& m_preferences;
    QTimer* m_pause;
    bool m_isJustOpened = true;
    QString m_asOpened;
    QString m_waiting;
    QString m_edited; ///< The entry that the next edit replaces.
};

} // namespace kvatlas
