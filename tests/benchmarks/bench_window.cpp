// The real window at 1920x1080, on 126 layers and a million blocks. A frame should take at most 16 ms, a flag edit
// or a keystroke in the editor 50 ms to reach the picture, and opening 300 ms.
#include "base/scan.h"
#include "deep_model.h"
#include "ui/main_window.h"
#include "ui/timeline/replayer.h"
#include "ui/timeline/timeline_view.h"
#include "ui/views/capacity_view.h"
#include "ui/views/map_view.h"

#include <QApplication>
#include <QKeyEvent>
#include <QPlainTextEdit>
#include <QProcess>
#include <QSlider>
#include <QStackedWidget>
#include <QVariantAnimation>
#include <benchmark/benchmark.h>
#include <sys/resource.h>

using namespace kvatlas;

namespace {

struct Bench {
    Workspace workspace{{}};
    MainWindow window{workspace, ""};
    MapView& map = *window.findChild<MapView*>();

    Bench(const std::string& sample, int view) {
        workspace.openArguments({"sample:" + sample, "--hf-overrides", test::deepModel(sample != "dense"),
                                 "--kv-cache-memory-bytes", "12000G", "--num-gpu-blocks-override", "1000000"});
        if (!workspace.result() || workspace.result()->map.pool().numBlocks < 900'000)
            throw std::logic_error("this is not a million blocks. " + workspace.error().toStdString());
        window.resize(1920, 1080);
        window.findChild<QStackedWidget*>("views")->setCurrentIndex(view);
        window.show();
        QApplication::processEvents();
    }
};

void press(QWidget& widget, int key, const QString& text = {}) {
    QKeyEvent event(QEvent::KeyPress, key, {}, text);
    QApplication::sendEvent(&widget, &event);
}

double cpuMilliseconds(int who) {
    rusage usage{};
    getrusage(who, &usage);
    return 1e3 * static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           1e-3 * static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

/// Each frame is at another scale and place, from the whole ruler down to a few bytes, with every buffer unfolded.
void mapFrame(benchmark::State& state, const char* sample) {
    Bench bench(sample, 1);
    press(bench.map, Qt::Key_Space);
    const Bytes extent = bench.map.visibleBytes().size();
    std::vector<Bytes> sizes;
    for (Bytes size = extent; size > Bytes(32); size = size / 3 * 2)
        sizes.push_back(size);
    std::vector<double> spent(sizes.size());
    auto* glide = bench.map.findChild<QVariantAnimation*>();
    std::size_t frame = 0;
    for ([[maybe_unused]] auto turn : state) {
        const double before = cpuMilliseconds(RUSAGE_SELF);
        bench.map.setZoom(rangeAround(extent / 3 + Bytes(frame), sizes[frame % sizes.size()], extent));
        glide->setCurrentTime(glide->duration());
        bench.map.viewport()->repaint();
        spent[frame++ % sizes.size()] += cpuMilliseconds(RUSAGE_SELF) - before;
    }
    state.counters["worst_scale_ms"] = std::ranges::max(spent) / static_cast<double>(ceilDiv(frame, sizes.size()));
}

/// Each frame is at the next stop of the held slider.
void sliderFrame(benchmark::State& state, const char* sample) {
    const Bench bench(sample, 4);
    auto& view = *bench.window.findChild<CapacityView*>();
    auto& slider = *view.findChild<QSlider*>();
    if (!view.isVisible() || slider.maximum() == 0)
        state.SkipWithError("the slider is not shown");
    slider.setSliderDown(true);
    for ([[maybe_unused]] auto turn : state) {
        slider.setValue((slider.value() + 1) % (slider.maximum() + 1));
        view.repaint();
    }
}

/// Each frame is at another step of a replay, with its pool. The wait for that pool, which another thread works out, is
/// counted apart.
void scrubFrame(benchmark::State& state, const char* sample, const char* blocks, const char* conversations) {
    Workspace workspace({});
    MainWindow window(workspace, "");
    window.resize(1920, 1080);
    workspace.openArguments({std::string("sample:") + sample, "--engine", "vllm", "--max-num-seqs", "16",
                             "--kv-cache-memory-bytes", "12000G", "--num-gpu-blocks-override", blocks,
                             "--conversations", conversations, "--concurrency", "16"});
    window.show();
    auto& view = *window.findChild<TimelineView*>();
    Playhead& playhead = view.playhead();
    Replayer& replayer = Replayer::of(workspace);
    // Nothing is painted while it waits, so that each frame is drawn whole in the part that is timed.
    const auto awaitPool = [&] {
        while ((playhead.pool() == nullptr || playhead.pool()->frame().step != playhead.step()) &&
               (replayer.player() || replayer.isBusy()))
            QCoreApplication::sendPostedEvents(nullptr, QEvent::MetaCall);
    };
    while (replayer.isBusy() && !replayer.player())
        QApplication::processEvents(QEventLoop::WaitForMoreEvents);
    if (!replayer.player()) {
        state.SkipWithError("the workload was not replayed");
        return;
    }
    replayer.cancel();
    QApplication::processEvents();
    double waited = 0;
    for ([[maybe_unused]] auto turn : state) {
        state.PauseTiming();
        QElapsedTimer wait;
        wait.start();
        playhead.moveTo(static_cast<double>((playhead.step() + playhead.steps() / 97 + 1) % playhead.steps()));
        awaitPool();
        waited += static_cast<double>(wait.nsecsElapsed()) / 1e6;
        state.ResumeTiming();
        view.viewport()->repaint();
    }
    state.counters["pool_wait_ms"] = {waited, benchmark::Counter::kAvgIterations};
}

/// From a keystroke in the flags field until everything on screen is painted again.
void flagEdit(benchmark::State& state, const char* sample, int view) {
    Bench bench(sample, view);
    auto& flags = *bench.window.findChild<QPlainTextEdit*>("flags");
    flags.moveCursor(QTextCursor::End);
    flags.insertPlainText(" --request-len 4000");
    int digit = 0;
    for ([[maybe_unused]] auto turn : state) {
        flags.moveCursor(QTextCursor::Left, QTextCursor::KeepAnchor);
        press(flags, Qt::Key_0, QString::number(++digit % 10));
        QApplication::processEvents();
    }
    if (bench.workspace.result()->map.pool().requestLength != 4000U + digit % 10)
        state.SkipWithError("the edits gave no result");
}

/// From a keystroke in the editor until it and the Map are painted again. Each one changes the size of buffers.
void layoutEdit(benchmark::State& state, const char* sample) {
    Bench bench(sample, 1);
    bench.window.page().editLayout();
    auto& code = *bench.window.findChild<QPlainTextEdit*>("code");
    if (!code.find("\"allocate\"") || !code.find("\"size\": \"")) {
        state.SkipWithError("the copy allocates nothing");
        return;
    }
    code.moveCursor(QTextCursor::Right);
    code.insertPlainText("4096 * 0 + ");
    code.find("0", QTextDocument::FindBackward);
    QApplication::processEvents();
    int digit = 0;
    for ([[maybe_unused]] auto turn : state) {
        press(code, Qt::Key_0, QString::number(++digit % 10));
        QApplication::processEvents();
        code.moveCursor(QTextCursor::Left, QTextCursor::KeepAnchor);
    }
    if (bench.workspace.isStale() ||
        !scan::holds(bench.workspace.result()->scenario.proposal->text, "4096 * " + std::to_string(digit % 10)))
        state.SkipWithError("the edits gave no result");
}

/// A whole process, from its start until its window is painted and it has ended.
void windowOpens(benchmark::State& state) {
    const double before = cpuMilliseconds(RUSAGE_CHILDREN);
    for ([[maybe_unused]] auto turn : state) {
        if (QProcess::execute(QApplication::applicationFilePath(), {"--open-once"}) != 0)
            state.SkipWithError("the window did not open");
    }
    state.counters["child_cpu_ms"] = {cpuMilliseconds(RUSAGE_CHILDREN) - before, benchmark::Counter::kAvgIterations};
}

} // namespace

BENCHMARK_CAPTURE(mapFrame, dense, "dense")->Iterations(500)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(mapFrame, colliding, "ascend-pr3404")->Iterations(500)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(mapFrame, duplicated, "ascend-pr3007")->Iterations(500)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(mapFrame, packed, "packed")->Iterations(500)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(sliderFrame, dense, "dense")->Iterations(300)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(sliderFrame, hybrid, "hybrid")->Iterations(300)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(scrubFrame, squares, "dense", "4000", "100")->Iterations(200)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(scrubFrame, hybrid, "hybrid", "1200", "100")->Iterations(200)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(scrubFrame, million, "dense", "1000000", "8000")->Iterations(100)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(flagEdit, dense_overview, "dense", 0)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(flagEdit, colliding_map, "ascend-pr3404", 1)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(flagEdit, packed_map, "packed", 1)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(layoutEdit, dense, "dense")->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(layoutEdit, colliding, "ascend-pr3404")->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(layoutEdit, duplicated, "ascend-pr3007")->Unit(benchmark::kMillisecond);
BENCHMARK(windowOpens)->UseRealTime()->Iterations(5)->Unit(benchmark::kMillisecond);

int main(int argc, char** argv) try {
    int none = 1;
    const QApplication application(none, argv);
    if (argc == 2 && std::string_view(argv[1]) == "--open-once") {
        const Bench bench("dense", 0);
        return 0;
    }
    benchmark::Initialize(&argc, argv);
    benchmark::RunSpecifiedBenchmarks();
    return 0;
} catch (const std::exception& error) {
    qCritical("%s", error.what());
    return 1;
}
