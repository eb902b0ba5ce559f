#include "ui/widgets/painting.h"

#include <QPainter>
#include <QToolTip>
#include <QWidget>
#include <cmath>
#include <map>

namespace kvatlas {
namespace {

/// Edges land on device pixels, so neighbours meet without a seam. What is under a pixel keeps its true coverage.
QRectF snapped(Rect box, double ratio) {
    const auto snap = [ratio](double begin, double size) {
        if (size * ratio < 1)
            return std::pair(begin, begin + size);
        return std::pair(std::round(begin * ratio) / ratio, std::round((begin + size) * ratio) / ratio);
    };
    const auto [left, right] = snap(box.x, box.width);
    const auto [top, bottom] = snap(box.y, box.height);
    return {QPointF(left, top), QPointF(right, bottom)};
}

/// Lines keep one phase across the scene, so that hatched neighbours read as one area.
QList<QLineF> hatchLines(const QRectF& box, Pattern pattern) {
    const auto each = [](double from, double to, auto action) {
        for (auto step = static_cast<int>(std::floor(from / patternPitch)); step * patternPitch < to; ++step)
            action(step * patternPitch + 3.5);
    };
    const double top = box.top();
    const double bottom = box.bottom();
    QList<QLineF> lines;
    if (pattern == Pattern::Diagonal || pattern == Pattern::Cross)
        each(box.left() + top, box.right() + bottom,
             [&](double x) { lines.emplace_back(x - top, top, x - bottom, bottom); });
    if (pattern == Pattern::Cross || pattern == Pattern::Hazard)
        each(box.left() - bottom, box.right() - top,
             [&](double x) { lines.emplace_back(x + top, top, x + bottom, bottom); });
    if (pattern == Pattern::Upright)
        each(box.left(), box.right(), [&](double x) { lines.emplace_back(x, top, x, bottom); });
    if (pattern == Pattern::Level)
        each(top, bottom, [&](double y) { lines.emplace_back(box.left(), y, box.right(), y); });
    if (pattern == Pattern::Dots) {
        each(top, bottom, [&](double y) {
            each(box.left(), box.right(), [&](double x) { lines.emplace_back(x - 0.5, y + 0.5, x + 1.5, y + 0.5); });
        });
    }
    return lines;
}

void paintHatch(QPainter& painter, const QRectF& box, Pattern pattern) {
    painter.save();
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setClipRect(box, Qt::IntersectClip);
    const bool isHazard = pattern == Pattern::Hazard;
    painter.setPen(QPen(toQt(isHazard ? hazardColour : patternColour),
                        isHazard                   ? 1.6
                        : pattern == Pattern::Dots ? 2
                                                   : 1,
                        Qt::SolidLine, Qt::FlatCap));
    painter.drawLines(hatchLines(box.adjusted(-2, -2, 2, 2), pattern));
    painter.restore();
}

/// The same lines, drawn once at the screen's density. Repeating them is far quicker than drawing each.
QBrush hatchBrush(Pattern pattern, double ratio) {
    constexpr double side = 8 * patternPitch;
    static std::map<std::pair<Pattern, double>, QImage> tiles;
    const auto [tile, isNew] =
        tiles.try_emplace({pattern, ratio}, (QSizeF(side, side) * ratio).toSize(), QImage::Format_ARGB32_Premultiplied);
    if (isNew) {
        tile->second.setDevicePixelRatio(ratio);
        tile->second.fill(Qt::transparent);
        QPainter painter(&tile->second);
        paintHatch(painter, {0, 0, side, side}, pattern);
    }
    return tile->second;
}

void paintFill(QPainter& painter, const QRectF& box, const QColor& colour, Pattern pattern) {
    const double ratio = painter.device()->devicePixelRatio();
    const bool isOnScreen = painter.device()->devType() == QInternal::Widget;
    painter.setRenderHint(QPainter::Antialiasing, !isOnScreen || std::min(box.width(), box.height()) * ratio < 0.99);
    painter.fillRect(box, colour);
    if (pattern == Pattern::Solid || box.width() < 3 || box.height() < 3)
        return;
    if (isOnScreen)
        painter.fillRect(box, hatchBrush(pattern, ratio));
    else
        paintHatch(painter, box, pattern);
}

void paintOutline(QPainter& painter, const QRectF& box, const QColor& colour, double weight) {
    const double side = std::min(weight, box.width());
    painter.fillRect(QRectF(box.left(), box.top(), box.width(), weight), colour);
    painter.fillRect(QRectF(box.left(), box.bottom() - weight, box.width(), weight), colour);
    painter.fillRect(QRectF(box.left(), box.top(), side, box.height()), colour);
    painter.fillRect(QRectF(box.right() - side, box.top(), side, box.height()), colour);
}

QPolygonF placedPoints(const Mark& mark) {
    QPolygonF points;
    points.reserve(std::ssize(mark.points));
    for (const Point point : mark.points)
        points.emplace_back(mark.box.x + point.x, mark.box.y + point.y);
    return points;
}

/// Sets the painter's font only when it changes, which is the costly part of a label.
class Typesetter {
public:
    explicit Typesetter(QPainter& painter) : m_painter(painter), m_metrics(painter.font()) {}

    [[nodiscard]] double widthOf(const QString& text, Font font) {
        if (const auto key = std::tuple(font.size, font.bold, font.mono); std::exchange(m_font, key) != key) {
            m_painter.setFont(toQt(font));
            m_metrics = QFontMetricsF(m_painter.font());
        }
        return m_metrics.horizontalAdvance(text);
    }

private:
    QPainter& m_painter;
    QFontMetricsF m_metrics;
    std::optional<std::tuple<TextSize, bool, bool>> m_font;
};

void paintLabel(QPainter& painter, Typesetter& typesetter, const Mark& mark, Theme theme) {
    const TextStyle& style = mark.style;
    painter.setPen(toQt(style.onInk ? theme.textOn(mark.ink) : theme[mark.ink]));
    const QString text = toQt(mark.text);
    const double width = typesetter.widthOf(text, style.font);
    // The figure fitted the text by estimate. A face wider than that is squeezed, never cut.
    const double squeeze = std::min(1.0, mark.box.width / width);
    const double x = mark.box.x + (mark.box.width - width * squeeze) * static_cast<double>(style.align) / 2;
    const double y = baselineOf(mark);
    if (squeeze >= 0.98) {
        painter.drawText(QPointF(std::round(x), y), text);
        return;
    }
    const QTransform transform = painter.transform();
    painter.translate(std::round(x), y);
    painter.scale(squeeze, 1);
    painter.drawText(0, 0, text);
    painter.setTransform(transform);
}

} // namespace

QColor toQt(Colour colour) {
    return {colour.red, colour.green, colour.blue, colour.alpha};
}

QRectF toQt(Rect box) {
    return {box.x, box.y, box.width, box.height};
}

QFont toQt(Font font) {
    QFont face(font.mono ? QStringList{"JetBrains Mono", "DejaVu Sans Mono"} : QStringList{"Inter", "Liberation Sans"});
    // Shaped, Inter sets the x of 0x7f or 8x7B as a multiplication sign, and JetBrains Mono joins a flag's hyphens.
    face.setStyleHint(font.mono ? QFont::Monospace : QFont::SansSerif, QFont::PreferNoShaping);
    // Full hinting rounds each advance to a pixel, and a line would be wider on screen than in a PDF.
    face.setHintingPreference(QFont::PreferVerticalHinting);
    face.setPixelSize(font.pixels());
    face.setWeight(font.bold ? QFont::DemiBold : QFont::Normal);
    return face;
}

QString toQt(std::string_view text) {
    return QString::fromUtf8(text.data(), static_cast<qsizetype>(text.size()));
}

QString clippedText(const QString& text, double width) {
    return toQt(elided(printable(text.toStdString()), bodyFont, width));
}

QPen linePen(const QColor& colour, double weight, bool isDashed) {
    QPen pen(colour, weight, Qt::SolidLine, Qt::FlatCap);
    if (isDashed)
        pen.setDashPattern({6 / weight, 3 / weight});
    return pen;
}

double baselineOf(const Mark& label) {
    return std::round(label.box.y + label.box.height / 2 + 0.35 * label.style.font.pixels());
}

void paintScene(QPainter& painter, const Scene& scene, Theme theme) {
    const double ratio = painter.device()->devicePixelRatio();
    painter.save();
    Typesetter typesetter(painter);
    const QRectF shown = painter.hasClipping() ? painter.clipBoundingRect().adjusted(-4, -4, 4, 4) : QRectF();
    for (const Mark& mark : scene.marks()) {
        const QRectF box = snapped(mark.box, ratio);
        if (!shown.isNull() && !shown.intersects(box))
            continue;
        if (mark.shape != Shape::Fill && mark.shape != Shape::Label)
            painter.setRenderHint(QPainter::Antialiasing);
        QColor colour = toQt(theme[mark.ink]);
        colour.setAlphaF(colour.alphaF() * static_cast<float>(mark.opacity));
        const auto polygon = [&](const QList<QPointF>& corners) {
            painter.setPen(Qt::NoPen);
            painter.setBrush(colour);
            painter.drawConvexPolygon(QPolygonF(corners));
        };
        switch (mark.shape) {
        case Shape::Fill:
            paintFill(painter, box, colour, patternOf(mark.ink));
            break;
        case Shape::Card:
            painter.setPen(Qt::NoPen);
            painter.setBrush(colour);
            painter.drawRoundedRect(box, 4, 4);
            break;
        case Shape::Outline:
            paintOutline(painter, box, colour, mark.weight);
            break;
        case Shape::Pin:
            polygon({box.topLeft(), box.topRight(), {box.center().x(), box.bottom()}});
            break;
        case Shape::Chevron:
            polygon({box.topLeft(), {box.right(), box.center().y()}, box.bottomLeft()});
            break;
        case Shape::Funnel:
            polygon({{box.left() + mark.indent, box.top()},
                     {box.left() + mark.indent + mark.weight, box.top()},
                     box.bottomRight(),
                     box.bottomLeft()});
            break;
        case Shape::Line:
            painter.setPen(linePen(colour, mark.weight, mark.isDashed));
            painter.drawPolyline(placedPoints(mark));
            break;
        case Shape::Polygon:
            painter.setRenderHint(QPainter::Antialiasing, false);
            painter.setPen(Qt::NoPen);
            painter.setBrush(colour);
            painter.drawPolygon(placedPoints(mark));
            break;
        case Shape::Label:
            paintLabel(painter, typesetter, mark, theme);
            break;
        case Shape::Area:
            break;
        }
    }
    painter.restore();
}

QImage sceneImage(const Scene& scene, Theme theme, double density) {
    QImage image((QSizeF(scene.width(), scene.height()) * density).toSize(), QImage::Format_RGB32);
    if (image.isNull())
        return image;
    image.fill(toQt(theme[Ink::Background]));
    QPainter painter(&image);
    painter.scale(density, density);
    paintScene(painter, scene, theme);
    painter.end();
    return image;
}

QString plainTooltip(std::string_view text) {
    return "<p style='white-space:pre'>" + toQt(text).toHtmlEscaped() + "</p>";
}

void showTooltip(QWidget& over, QPointF position, std::string_view text) {
    if (text.empty())
        QToolTip::hideText();
    else
        QToolTip::showText(over.mapToGlobal(position.toPoint()), plainTooltip(text), &over);
}

} // namespace kvatlas
