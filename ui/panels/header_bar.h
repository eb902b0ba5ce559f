#pragma once

#include <QFrame>

class QComboBox;
class QHBoxLayout;
class QLabel;
class QLineEdit;

namespace kvatlas {

class CommandField;
class EngineFamily;
class Workspace;

/// The model's name, the pickers and the main buttons, over the command.
class HeaderBar : public QFrame {
    Q_OBJECT

public:
    explicit HeaderBar(Workspace& workspace);

    void addBeforeTitle(QWidget* button);
    void addButton(QWidget* button);
    /// Makes Tab go from left to right, once the buttons are there.
    void orderTabStops();
    void focusFlags();
    void markFlagsWrong(bool isWrong);
    /// Whether completions are on offer, so that the flag is only half typed.
    [[nodiscard]] bool isCompleting() const;

private:
    void showCommand(const EngineFamily& family);
    void showScenario();
    void showResult();

    Workspace& m_workspace;
    QHBoxLayout* m_firstLine;
    QLabel* m_title;
    QLabel* m_badge;
    QLabel* m_model;
    QComboBox* m_engine;
    QComboBox* m_accelerator;
    QLineEdit* m_deviceGib;
    QComboBox* m_rank;
    QLabel* m_prompt;
    CommandField* m_flags;
    std::string m_askedEngine;
};

} // namespace kvatlas
