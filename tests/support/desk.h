#pragma once

#include "base/files.h"
#include "support/printing.h"
#include "ui/command/command_field.h"
#include "ui/export/exporter.h"
#include "ui/main_window.h"

#include <QAbstractButton>
#include <QApplication>
#include <QComboBox>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QMessageBox>
#include <QMimeData>
#include <QPushButton>
#include <QTemporaryDir>
#include <QTimer>

namespace kvatlas::test {

inline constexpr auto workerProgram = KVATLAS_PROGRAM_DIR "/kvatlas";

/// 2,048 blocks: 4 GiB over 32 layers of 64 KiB pages.
inline const std::vector<std::string> denseWords = {"sample:dense", "--kv-cache-memory-bytes", "4294967296"};

inline const std::vector<std::string> smallWords = {"sample:dense", "--max-model-len", "256", "--kv-cache-memory-bytes",
                                                    "67108864"};

/// A window on screen, and the things that a user does to it. It reads and keeps no settings unless it is given some.
struct Desk {
    Workspace workspace{{}};
    MainWindow window;
    QTemporaryDir folder;

    explicit Desk(const std::vector<std::string>& words, QSettings* settings = nullptr,
                  const QString& program = workerProgram)
        : window(workspace, program, settings) {
        if (!words.empty())
            workspace.openArguments(words);
        // Whichever view and finding a sample leads with, the tests start alike.
        if (workspace.result() && !workspace.workload()) {
            workspace.select({});
            window.page().showView("overview");
            find<QWidget>("overview").setFocus();
        }
        window.show();
        focus();
    }

    void focus() {
        window.activateWindow();
        QVERIFY(QTest::qWaitForWindowActive(&window));
    }
    template <typename Widget>
    Widget& find(const QString& name = {}) {
        auto* widget = window.page().findChild<Widget*>(name);
        widget = widget != nullptr ? widget : window.findChild<Widget*>(name);
        if (widget == nullptr)
            throw std::logic_error("no widget named " + name.toStdString());
        return *widget;
    }
    [[nodiscard]] const Result& result() const { return *workspace.result(); }
    [[nodiscard]] const Subject& selection() const { return workspace.selection(); }
    void press(int key, Qt::KeyboardModifiers modifiers = {}) {
        QTest::keyClick(window.focusWidget(), static_cast<Qt::Key>(key), modifiers);
        QApplication::processEvents();
    }
    void pressControl(int key) { press(key, Qt::ControlModifier); }
    void type(const QString& text) { QTest::keyClicks(window.focusWidget(), text); }
    /// A new button is shown and laid out only by the event loop, and would shrink away between press and release.
    static void click(QAbstractButton& button) {
        QTRY_VERIFY2(button.isVisible(), qPrintable(button.objectName()));
        QCoreApplication::sendPostedEvents(nullptr, QEvent::LayoutRequest);
        QTest::mouseClick(&button, Qt::LeftButton);
    }
    void click(const QString& button) { click(find<QAbstractButton>(button)); }
    /// Chooses the entry of the menu bar that starts so.
    void choose(const QString& entry) {
        const QList<QAction*> actions = window.actions();
        const auto found = std::ranges::find_if(actions, [&](auto* each) { return each->text().startsWith(entry); });
        QVERIFY2(found != actions.end() && (*found)->isEnabled(), qPrintable(entry));
        (*found)->trigger();
        QApplication::processEvents();
    }
    void typeFlags(const QString& text) {
        pressControl(Qt::Key_L);
        type(text);
    }
    QString flags() { return find<CommandField>("flags").text(); }
    QString error() { return find<QLabel>("error").isVisible() ? find<QLabel>("error").text() : QString(); }

    QString write(const QString& name, std::string_view content) const {
        const std::filesystem::path path = folder.filePath(name).toStdString();
        std::filesystem::create_directories(path.parent_path());
        writeFile(path, content);
        QFile::setPermissions(folder.filePath(name), QFile::ReadOwner | QFile::WriteOwner | QFile::ExeOwner);
        return folder.filePath(name);
    }
    /// Does the deed, and waits for what it opens to be read.
    template <typename Deed>
    void awaitOpening(Deed deed) {
        bool isDone = false;
        const QObject watcher;
        QObject::connect(&workspace, &Workspace::errorChanged, &watcher, [&] { isDone = true; });
        deed();
        QTRY_VERIFY(isDone);
    }
    void startDrop(const QString& path) {
        QMimeData data;
        data.setUrls({QUrl::fromLocalFile(path)});
        startDrop(data);
    }
    void startDrop(const QMimeData& data) {
        QDragEnterEvent enter({200, 300}, Qt::CopyAction, &data, Qt::LeftButton, {});
        QApplication::sendEvent(&window, &enter);
        QDropEvent release({200, 300}, Qt::CopyAction, &data, Qt::LeftButton, {});
        QApplication::sendEvent(&window, &release);
    }
    void drop(const QString& path) {
        awaitOpening([&] { startDrop(path); });
    }
    /// Does the deed, which must make the window ask before it drops a measurement, and presses that button.
    template <typename Deed>
    void answering(const QString& button, Deed deed) {
        int asked = 0;
        QTimer watch;
        QObject::connect(&watch, &QTimer::timeout, [&] {
            if (auto* question = window.findChild<QMessageBox*>(); question != nullptr && question->isVisible()) {
                ++asked;
                const QList<QAbstractButton*> buttons = question->buttons();
                (*std::ranges::find_if(buttons, [&](auto* each) { return each->text().contains(button); }))->click();
            }
        });
        watch.start(5);
        deed();
        QCOMPARE(asked, 1);
    }
    void answerFileDialog(const QString& path) {
        auto& name = *find<QFileDialog>().findChild<QLineEdit*>("fileNameEdit");
        name.setText(path);
        QTest::keyClick(&name, Qt::Key_Return);
        QTRY_VERIFY(window.findChild<QFileDialog*>() == nullptr);
        QTRY_VERIFY_WITH_TIMEOUT(std::ranges::none_of(window.findChildren<Exporter*>(), &Exporter::isWriting), 60'000);
        QCoreApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
        if (window.findChild<QDialog*>("exportDialog") == nullptr)
            focus();
    }
    /// Picks the entry that starts so, in a list of the export dialog: "exportContent" or "exportFormat".
    void pick(const QString& list, const QString& entry) {
        auto& box = find<QComboBox>(list);
        const int index = box.findText(entry, Qt::MatchStartsWith);
        QVERIFY2(index >= 0, qPrintable(entry));
        box.setCurrentIndex(index);
    }
    /// With the export dialog open.
    void exportTo(const QString& path) {
        click("exportNow");
        answerFileDialog(path);
    }
};

} // namespace kvatlas::test
