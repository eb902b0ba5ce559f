#pragma once

#include "ui/views/scene_view.h"

#include <QScrollBar>
#include <QTest>
#include <algorithm>

// Finding and clicking what a view has drawn.
namespace kvatlas::test {

/// The middle of the first mark that passes, scrolled into sight.
template <typename Predicate>
QPoint pointOf(SceneView& view, const Predicate& passes) {
    const auto mark = std::ranges::find_if(view.scene().marks(), passes);
    if (mark == view.scene().marks().end())
        throw std::logic_error("no such mark");
    const Rect box = mark->box;
    view.reveal(box);
    return QPointF(box.x + box.width / 2, box.y + box.height / 2 - view.verticalScrollBar()->value()).toPoint();
}

inline std::ptrdiff_t outlinesIn(SceneView& view, Ink ink) {
    return std::ranges::count_if(view.scene().marks(),
                                 [&](const Mark& mark) { return mark.shape == Shape::Outline && mark.ink == ink; });
}

inline void clickWords(SceneView& view, std::string_view text) {
    const QPoint point = pointOf(view, [&](const Mark& mark) { return mark.text.starts_with(text); });
    QTest::mouseClick(view.viewport(), Qt::LeftButton, {}, point);
}

} // namespace kvatlas::test
