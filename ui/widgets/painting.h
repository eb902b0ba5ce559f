#pragma once

#include "figure/scene/scene.h"

#include <QColor>
#include <QFont>
#include <QImage>
#include <QPen>
#include <QRectF>

class QPainter;
class QWidget;

namespace kvatlas {

[[nodiscard]] QColor toQt(Colour colour);
[[nodiscard]] QRectF toQt(Rect box);
[[nodiscard]] QFont toQt(Font font);
[[nodiscard]] QString toQt(std::string_view text);
/// A text from outside, with no control characters, and cut short at that many pixels.
[[nodiscard]] QString clippedText(const QString& text, double width = 4000);
[[nodiscard]] QPen linePen(const QColor& colour, double weight, bool isDashed);

/// The y on which a label's letters stand.
[[nodiscard]] double baselineOf(const Mark& label);
void paintScene(QPainter& painter, const Scene& scene, Theme theme);
/// Null if the scene is empty, or too large. Any thread may draw one.
[[nodiscard]] QImage sceneImage(const Scene& scene, Theme theme, double density);

/// Qt takes text that looks like markup for markup; this is markup that shows the text as it is.
[[nodiscard]] QString plainTooltip(std::string_view text);
/// Beside the pointer, or hides it if the text is empty.
void showTooltip(QWidget& over, QPointF position, std::string_view text);

} // namespace kvatlas
