#include "figure/timeline/replay_figures.h"

#include "figure/timeline/hit_curve.h"
#include "figure/timeline/prompt_spans.h"
#include "figure/timeline/timeline_page.h"
#include "figure/timeline/tracks.h"

namespace kvatlas {

Scene causesFigure(const Result& result, double width) {
    Scene scene(width);
    scene.setHeight(drawCauses(scene, 4, result) + 8);
    return std::move(scene).withoutSubjects();
}

Scene timelineFigure(const Result& result, double width) {
    return stepsPane(replayTracks(*result.replay, false), width).scene.withoutSubjects();
}

Scene hitCurveFigure(const Result& result, double width) {
    return result.replay->curve ? hitCurvePane(result, width, 200).scene : Scene(width);
}

} // namespace kvatlas
