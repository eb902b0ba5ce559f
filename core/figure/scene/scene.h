#pragma once

#include "figure/scene/subject.h"
#include "figure/scene/theme.h"
#include "figure/scene/typeset.h"

#include <initializer_list>

namespace kvatlas {

struct Point {
    double x = 0;
    double y = 0;
};

struct Rect {
    double x = 0;
    double y = 0;
    double width = 0;
    double height = 0;

    [[nodiscard]] double right() const { return x + width; }
    [[nodiscard]] double bottom() const { return y + height; }
    [[nodiscard]] bool contains(double atX, double atY) const {
        return x <= atX && atX < right() && y <= atY && atY < bottom();
    }
    /// Negative amounts grow it.
    [[nodiscard]] Rect inset(double across, double down) const {
        return {x + across, y + down, width - 2 * across, height - 2 * down};
    }
    /// Gives up a pixel at its right to the background, where there is one to spare.
    [[nodiscard]] Rect parted() const { return {x, y, width > 4 ? width - 1 : width, height}; }
    /// Part of its height, both given as fractions.
    [[nodiscard]] Rect slice(double top, double share) const { return {x, y + top * height, width, share * height}; }
};

enum class Shape {
    Fill,
    Card,    ///< A fill with round corners.
    Outline, ///< Just inside its box, `weight` pixels thick.
    Pin,     ///< A triangle that points down.
    Chevron, ///< A triangle that points right.
    Funnel,  ///< Widens from `weight` pixels of its top edge, `indent` from the left, to its whole bottom edge.
    Line,    ///< Through its points, `weight` pixels thick.
    Polygon, ///< Filled, within its points. Its edges are upright or level.
    Label,   ///< One line, centred in its box's height, and known to fit its width.
    Area,    ///< Unseen; it only carries a subject.
};

enum class Align { Left, Centre, Right };

struct TextStyle {
    Font font;
    Ink ink = Ink::Text;
    Align align = Align::Left;
    bool onInk = false; ///< The ink is what the text lies on; the text takes black or white.
};

struct Mark {
    Shape shape = Shape::Fill;
    Rect box;
    Ink ink = Ink::Text;
    double weight = 1;
    std::string text;
    TextStyle style;
    Subject subject;
    double opacity = 1;
    double indent = 0;
    std::vector<Point> points; ///< From the box's top left corner.
    bool isDashed = false;
    std::string hint; ///< Shown on hover: the whole of a label that was cut short, or what an area explains.
};

inline constexpr double margin = 16;
inline constexpr double barHeight = 24;

/// A display list, in pixels. The window and PNG replay it; SVG serialises it.
class Scene {
public:
    Scene() = default;
    explicit Scene(double width) : m_width(width) {}

    [[nodiscard]] double width() const { return m_width; }
    /// Between the margins.
    [[nodiscard]] double innerWidth() const { return m_width - 2 * margin; }
    [[nodiscard]] double height() const { return m_height; }
    [[nodiscard]] const std::vector<Mark>& marks() const { return m_marks; }
    /// That of the topmost mark there that has one.
    [[nodiscard]] Subject subjectAt(double x, double y) const;

    /// That of the topmost mark there that has one.
    [[nodiscard]] std::string_view hintAt(double x, double y) const;

    /// The marks that show between two heights, moved up by the first.
    [[nodiscard]] Scene strip(double top, double bottom) const;
    [[nodiscard]] Scene withoutSubjects() &&;

    /// Puts what `change` returns in place of each label and hint.
    void reword(const auto& change) {
        for (Mark& mark : m_marks) {
            mark.text = change(mark.text);
            mark.hint = change(mark.hint);
        }
    }

    void setHeight(double height) { m_height = height; }
    void add(Shape shape, Rect box, Ink ink, const Subject& subject = {});
    void fill(Rect box, Ink ink, const Subject& subject = {}) { add(Shape::Fill, box, ink, subject); }
    void area(Rect box, const Subject& subject) { add(Shape::Area, box, Ink::Background, subject); }
    /// Words to show while the pointer is in the box.
    void explain(Rect box, std::string_view hint);
    /// A translucent wash over what lies there.
    void tint(Rect box, Ink ink, double opacity);
    void outline(Rect box, Ink ink, double weight = 1);
    void funnel(Rect box, double topWidth, double indent = 0);
    void line(std::vector<Point> points, Ink ink, double weight, bool isDashed = false);
    void polygon(std::vector<Point> points, Ink ink);
    /// Cut short if it is too wide.
    void label(Rect box, std::string_view text, TextStyle style);
    /// Centres on a fill the first of the texts that fits, if any does.
    void labelFill(Rect box, Ink fill, std::initializer_list<std::string_view> texts);
    /// Wraps the text from the box's top, whatever its height. Returns the y below the last line.
    double paragraph(Rect box, std::string_view text, TextStyle style);
    /// Adds the other's marks, moved down by `top` and right by `left`, and grows down to hold them.
    void append(const Scene& other, double top, double left = 0);

private:
    double m_width = 0;
    double m_height = 0;
    std::vector<Mark> m_marks;
};

} // namespace kvatlas
