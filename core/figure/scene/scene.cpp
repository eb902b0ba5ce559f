#include "figure/scene/scene.h"

#include <algorithm>

namespace kvatlas {

Subject Scene::subjectAt(double x, double y) const {
    const auto found = std::find_if(m_marks.rbegin(), m_marks.rend(), [&](const Mark& mark) {
        return mark.box.contains(x, y) && !mark.subject.isEmpty();
    });
    return found == m_marks.rend() ? Subject() : found->subject;
}

std::string_view Scene::hintAt(double x, double y) const {
    const auto found = std::find_if(m_marks.rbegin(), m_marks.rend(),
                                    [&](const Mark& mark) { return mark.box.contains(x, y) && !mark.hint.empty(); });
    return found == m_marks.rend() ? std::string_view() : found->hint;
}

void Scene::explain(Rect box, std::string_view hint) {
    if (!hint.empty())
        m_marks.push_back({.shape = Shape::Area, .box = box, .hint = std::string(hint)});
}

Scene Scene::strip(double top, double bottom) const {
    Scene part(m_width);
    part.m_height = bottom - top;
    for (Mark mark : m_marks) {
        const double from = std::max(mark.box.y, top);
        const double to = std::min(mark.box.bottom(), bottom);
        const double middle = mark.box.y + mark.box.height / 2;
        // Text and lines cannot be cut, so they go whole to the strip that has their middle.
        const bool isWhole = mark.shape == Shape::Label || !mark.points.empty();
        if (isWhole ? middle < top || middle >= bottom : to - from < 0.02)
            continue;
        if (!isWhole)
            mark.box = {mark.box.x, from, mark.box.width, to - from};
        mark.box.y -= top;
        part.m_marks.push_back(std::move(mark));
    }
    return part;
}

Scene Scene::withoutSubjects() && {
    for (Mark& mark : m_marks)
        mark.subject = {};
    return std::move(*this);
}

void Scene::tint(Rect box, Ink ink, double opacity) {
    if (box.width > 0 && box.height > 0 && opacity > 0)
        m_marks.push_back({.box = box, .ink = ink, .opacity = opacity});
}

void Scene::add(Shape shape, Rect box, Ink ink, const Subject& subject) {
    if (box.width > 0 && box.height > 0)
        m_marks.push_back({.shape = shape, .box = box, .ink = ink, .subject = subject});
}

void Scene::outline(Rect box, Ink ink, double weight) {
    if (box.width > 0 && box.height > 0)
        m_marks.push_back({.shape = Shape::Outline, .box = box, .ink = ink, .weight = weight});
}

void Scene::funnel(Rect box, double topWidth, double indent) {
    m_marks.push_back({.shape = Shape::Funnel, .box = box, .ink = Ink::Funnel, .weight = topWidth, .indent = indent});
}

void Scene::line(std::vector<Point> points, Ink ink, double weight, bool isDashed) {
    if (points.size() < 2)
        return;
    const auto [left, right] = std::ranges::minmax(points, {}, &Point::x);
    const auto [top, bottom] = std::ranges::minmax(points, {}, &Point::y);
    const Rect box = Rect{left.x, top.y, right.x - left.x, bottom.y - top.y}.inset(-weight / 2, -weight / 2);
    for (Point& point : points)
        point = {point.x - box.x, point.y - box.y};
    m_marks.push_back({.shape = Shape::Line,
                       .box = box,
                       .ink = ink,
                       .weight = weight,
                       .points = std::move(points),
                       .isDashed = isDashed});
}

void Scene::polygon(std::vector<Point> points, Ink ink) {
    if (points.size() < 3)
        return;
    line(std::move(points), ink, 0);
    m_marks.back().shape = Shape::Polygon;
}

void Scene::label(Rect box, std::string_view text, TextStyle style) {
    if (text.empty() || box.width < 4)
        return;
    std::string whole = printable(text);
    Mark& mark = m_marks.emplace_back(Mark{.shape = Shape::Label,
                                           .box = box,
                                           .ink = style.ink,
                                           .text = elided(whole, style.font, box.width),
                                           .style = style});
    if (mark.text != whole)
        mark.hint = std::move(whole);
}

void Scene::labelFill(Rect box, Ink fill, std::initializer_list<std::string_view> texts) {
    const double padding = patternOf(fill) == Pattern::Solid ? 2 : 4;
    if (box.height < 11)
        return;
    for (const std::string_view text : texts) {
        const double width = textWidth(text, smallFont) + 2 * padding;
        if (text.empty() || width > box.width)
            continue;
        Rect plate{box.x + (box.width - width) / 2, box.y, width, box.height};
        if (patternOf(fill) == Pattern::Solid) {
            label(plate, text, {smallFont, fill, Align::Centre, true});
            return;
        }
        // Text cannot be read over a hatch, and a plate must leave enough of the hatch to be seen.
        if (width + 16 > box.width)
            continue;
        plate = plate.inset(0, std::max(0.0, (box.height - 15) / 2));
        add(Shape::Card, plate, Ink::Background);
        label(plate, text, {smallFont, Ink::Text, Align::Centre});
        return;
    }
}

double Scene::paragraph(Rect box, std::string_view text, TextStyle style) {
    box.height = style.font.lineHeight();
    for (const std::string& line : wrapToWidth(text, style.font, box.width)) {
        label(box, line, style);
        box.y += box.height;
    }
    return box.y;
}

void Scene::append(const Scene& other, double top, double left) {
    for (const Mark& mark : other.m_marks)
        m_marks.emplace_back(mark).box = {mark.box.x + left, mark.box.y + top, mark.box.width, mark.box.height};
    m_height = std::max(m_height, top + other.m_height);
}

} // namespace kvatlas
