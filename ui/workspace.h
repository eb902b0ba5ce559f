#pragma once

#include "figure/subject.h"
#include "figure/theme.h"
#include "pipeline/result.h"

#include <QObject>
#include <memory>

namespace kvatlas {

struct OpenedSource;

/// What every part of a window shares: the scenario being edited, the last good result, the selection and the theme.
class Workspace : public QObject {
    Q_OBJECT

public:
    /// `environment` is what a model opened from disk starts with.
    explicit Workspace(Environment environment, QObject* parent = nullptr);

    /// As the user set it, with what they left open still open.
    [[nodiscard]] const std::optional<Scenario>& scenario() const { return m_scenario; }
    [[nodiscard]] const std::shared_ptr<const Result>& result() const { return m_result; }
    /// What Compare sets the result against; null if nothing is. It outlasts edits and opening another source.
    [[nodiscard]] const std::shared_ptr<const Result>& pinned() const { return m_pinned; }
    /// Why the last open or edit gave no result; empty if it gave one.
    [[nodiscard]] const QString& error() const { return m_error; }
    /// Whether the result no longer answers what the controls say.
    [[nodiscard]] bool isStale() const { return m_isStale; }
    [[nodiscard]] const QString& flags() const { return m_flags; }
    [[nodiscard]] const Subject& selection() const { return m_selection; }
    [[nodiscard]] Theme theme() const { return m_theme; }

    // None of these throws for bad input: it becomes error(), and the last good result stays.
    /// A model opened in place of another keeps its flags and pickers. Samples and saved files bring their own.
    void open(const std::string& source);
    /// The program's arguments: a source, serve flags and options.
    void openArguments(const std::vector<std::string>& words);
    void setFlags(const QString& text);
    void setEngine(const std::string& name);
    void setAccelerator(const std::string& name);
    void setRank(std::optional<Count> rank);
    void dismissError();

    /// Puts what a device showed for the present scenario in place of its prediction.
    void showAllocation(Result result);
    /// Pins the present result.
    void pin();
    void unpin();
    void select(const Subject& subject);
    /// Selects it, and asks the views to go there.
    void activate(const Subject& subject);
    void setTheme(Theme theme);

signals:
    void opened();
    void scenarioChanged();
    void resultChanged();
    void pinnedChanged();
    void errorChanged();
    void selectionChanged();
    void activated();
    void themeChanged();

private:
    template <typename Action>
    void attempt(Action action);
    void load(OpenedSource opening);
    void recompute();
    void show(Result result);

    Environment m_environment;
    std::optional<Scenario> m_scenario;
    bool m_isFromModel = false;
    QString m_flags;
    std::shared_ptr<const Result> m_result;
    std::shared_ptr<const Result> m_pinned;
    QString m_error;
    bool m_isStale = false;
    Subject m_selection;
    Theme m_theme;
};

} // namespace kvatlas
