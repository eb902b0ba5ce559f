#include "figure/sample_card.h"

#include "figure/map_figure.h"
#include "figure/plane_drawing.h"

namespace kvatlas {
namespace {

void drawThumbnail(Scene& scene, Rect box, const Result& result) {
    constexpr std::size_t rows = 5;
    const MapFigure figure(result);
    const double pitch = (box.height + 2) / rows;
    ByteAxis axis{{Bytes(), figure.extent()}, {box.x, box.y, box.width, pitch - 2}};
    const auto hasRoom = [&] { return axis.box.bottom() <= box.bottom() + 1; };
    const bool isRepeated = figure.folds().size() == 1;
    for (const Fold& fold : figure.folds()) {
        for (const BufferRow& row : std::span(fold).first(isRepeated ? std::min(rows, fold.size()) : 1)) {
            const Rect whole = axis.boxOf({Bytes(), result.map.buffer(row.buffer).size});
            if ((row.isDuplicate || row.collision) && hasRoom()) {
                scene.fill(whole, row.collision ? Ink::Collision : Ink::Duplicate);
                axis.box.y += pitch;
            }
            for (const Lane& lane : row.lanes) {
                if (row.isDuplicate || !hasRoom())
                    break;
                scene.fill({whole.x, axis.box.y, whole.width, whole.height},
                           lane.layers.empty() ? Ink::LayerPad : Ink::Unused);
                drawLane(scene, axis, lane, result.map.pool());
                axis.box.y += pitch;
            }
        }
    }
}

} // namespace

Scene sampleCard(const Sample& sample, const Result& result, double width) {
    Scene scene(width);
    Rect box{12, 12, width - 24, 48};
    drawThumbnail(scene, box, result);
    box.y = box.bottom() + 6;
    box.y = scene.paragraph(box, sample.title, {boldFont});
    scene.setHeight(scene.paragraph(box, sample.lesson, {smallFont, Ink::Muted}) + 10);
    return scene;
}

} // namespace kvatlas
