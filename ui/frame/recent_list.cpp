#include "ui/frame/recent_list.h"

#include "base/secrets.h"
#include "source/arguments.h"
#include "source/options/option_table.h"
#include "source/samples.h"
#include "source/shell_words.h"
#include "ui/preferences.h"
#include "ui/widgets/painting.h"
#include "ui/workspace.h"

#include <QRegularExpression>
#include <QTimer>

namespace kvatlas {
namespace {

/// Every other entry is an absolute path.
constexpr std::string_view recentCommandLead = "kvatlas open ";

/// Empty if words cannot bring it back, as for a pasted config or a proposal. An address is not kept either.
QString recentCommandOf(const Workspace& workspace) {
    Scenario scenario = *workspace.scenario();
    const QFileInfo file(toQt(scenario.source));
    static const QRegularExpression hubId(R"(^[\w.-]+/[\w.-]+$)");
    const bool isNamed = scenario.source.starts_with(samplePrefix) || hubId.match(toQt(scenario.source)).hasMatch();
    if (scenario.proposal || (!isNamed && !file.exists()))
        return {};
    const std::string source = file.exists() ? file.absoluteFilePath().toStdString() : scenario.source;
    // The line is "VARIABLES kvatlas open SOURCE FLAGS", and variables may as well follow the source.
    std::vector<std::string> words = splitWords(commandLine(scenario, workspace.observation(), "open"));
    const auto program = std::ranges::find(words, "kvatlas");
    words.erase(program, program + 3);
    words.insert(words.begin(), source);
    QStringList quoted;
    for (const std::string& word : withoutSecrets(std::move(words))) {
        if (!word.ends_with("=" + std::string(hiddenSecret)))
            quoted += toQt(quoteWord(word));
    }
    return toQt(recentCommandLead) + quoted.join(' ');
}

/// Every model's file has the same name, so its folder tells them apart.
QFileInfo namedPlaceOf(const QString& path) {
    return QFileInfo(QDir::cleanPath(path).remove(QRegularExpression("/config\\.json$|^sample:")));
}

} // namespace

std::vector<RecentEntry> recentEntries(const Preferences& preferences) {
    std::vector<RecentEntry> entries;
    for (const QString& entry : preferences["recent"].toStringList()) {
        if (!entry.startsWith(toQt(recentCommandLead))) {
            entries.push_back({namedPlaceOf(entry).fileName(), namedPlaceOf(entry).path(), entry, {}});
            continue;
        }
        try {
            const std::vector<std::string> words = splitWords(entry.toStdString().substr(recentCommandLead.size()));
            QStringList flags;
            for (const std::string& word : words)
                flags += toQt(word);
            if (!flags.empty()) {
                const QString source = flags.takeFirst();
                // Every command ends in its engine, which would hide the flags.
                const qsizetype engine = flags.indexOf(toQt(rowOf(Option::Engine).name));
                const QString name = namedPlaceOf(source).fileName() + " · " + flags.value(engine + 1);
                if (engine >= 0 && engine + 1 < flags.size())
                    flags.remove(engine, 2);
                entries.push_back({name, flags.empty() ? "no flags" : flags.join(' '), {}, words});
            }
        } catch (const InputError&) {
            continue; // The settings were edited by hand.
        }
    }
    return entries;
}

RecentKeeper::RecentKeeper(Workspace& workspace, Preferences& preferences, QObject* parent)
    : QObject(parent), m_workspace(workspace), m_preferences(preferences), m_pause(new QTimer(this)) {
    m_pause->setSingleShot(true);
    connect(m_pause, &QTimer::timeout, this, &RecentKeeper::flush);
    connect(&workspace, &Workspace::resultChanged, this, &RecentKeeper::follow);
    connect(&workspace, &Workspace::opened, this, [this] {
        flush();
        m_isJustOpened = true;
        m_edited.clear();
        if (const QFileInfo file(toQt(m_workspace.openedFrom())); file.exists())
            m_preferences.noteUse("recent", file.absoluteFilePath());
    });
}

void RecentKeeper::follow() {
    const QString command = recentCommandOf(m_workspace);
    if (!std::exchange(m_isJustOpened, false)) {
        m_waiting = command == m_asOpened ? QString() : command;
        m_pause->start(2000);
        return;
    }
    m_asOpened = command;
    const bool isFileAlone = QFileInfo::exists(toQt(m_workspace.openedFrom())) && m_workspace.flags().isEmpty();
    if (m_workspace.state().isFromModel && !isFileAlone && !command.isEmpty())
        m_preferences.noteUse("recent", command);
}

void RecentKeeper::flush() {
    m_pause->stop();
    if (m_waiting.isEmpty())
        return;
    QStringList entries = m_preferences["recent"].toStringList();
    // Going back can lead to another source with no opening.
    if (m_edited.section(' ', 0, 2) == m_waiting.section(' ', 0, 2))
        entries.removeAll(m_edited);
    // One that was listed before these edits is not theirs to replace.
    m_edited = entries.contains(m_waiting) ? QString() : m_waiting;
    m_preferences.set("recent", entries);
    m_preferences.noteUse("recent", std::exchange(m_waiting, {}));
}

} // namespace kvatlas
