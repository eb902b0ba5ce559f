#pragma once

#include "source/observation.h"

#include <QObject>

class QFileSystemWatcher;
class QTextDocument;

namespace kvatlas {

class SyntaxColours;

/// A proposal that is being edited: its text with its undo history, and its file.
class Draft : public QObject {
    Q_OBJECT

public:
    /// The scenario must have a proposal. `path` is empty if that came from no file.
    Draft(ObservedScenario opened, const QString& path, QObject* parent);

    [[nodiscard]] QTextDocument* document() const { return m_text; }
    [[nodiscard]] SyntaxColours& colours() const { return *m_colours; }
    [[nodiscard]] std::string text() const;
    [[nodiscard]] const QString& path() const { return m_path; }
    /// The file's name, even before there is one.
    [[nodiscard]] QString title() const;
    /// With the present text.
    [[nodiscard]] Scenario scenario() const;

    /// Whether the text differs from the one that was opened or last saved.
    [[nodiscard]] bool isModified() const { return text() != m_saved; }
    /// The same, or Back has gone past edits that were never saved; unless the user has let them go.
    [[nodiscard]] bool hasUnsavedWork() const { return !m_isLetGo && (isModified() || m_typed != m_saved); }
    void letGo() { m_isLetGo = true; }
    /// Brings back the edits that Back has gone past.
    void restoreTyped() { replaceText(m_typed); }

    /// Takes the scenario's settings and text. A change of text is one step for Undo.
    void follow(const Scenario& scenario);

    /// Whether the file holds something else than when it was last read or written here.
    [[nodiscard]] bool isFileChanged() const;
    /// Takes the file's text, and its settings too if those have changed there. Returns whether they have.
    /// Throws InputError, and then changes nothing.
    [[nodiscard]] bool reload();
    /// Throws InputError if the text is no JSON.
    [[nodiscard]] std::string fileContent() const;
    /// Throws OutputError or InputError, and then changes nothing.
    void saveAs(const QString& path);

signals:
    /// By the user, and not by follow() or reload().
    void edited();
    /// Another program has changed, replaced or removed the file.
    void fileChanged();

private:
    void replaceText(const std::string& text);
    [[nodiscard]] Scenario scenarioInFile() const;
    void noteFileSetting();
    void noteChange();
    void watchFile();
    void checkFile();

    QTextDocument* m_text;
    SyntaxColours* m_colours;
    QFileSystemWatcher* m_watcher;
    Scenario m_scenario;
    Observation m_observation;
    QString m_path;
    std::string m_name;
    std::string m_known; ///< The text when it last changed; new colours count as a change to Qt.
    std::string m_saved;
    std::string m_typed;                      ///< As the user's last edit left it.
    std::string m_savedSetting;               ///< The model, flags and budget that the file had.
    std::optional<QByteArray> m_fileBytes;    ///< As last read or written.
    std::optional<QByteArray> m_noticedBytes; ///< As last announced.
    bool m_isReplacing = false;
    bool m_isLetGo = false;
};

} // namespace kvatlas
