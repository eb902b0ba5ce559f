#include "report/svg.h"

#include "figure/inspector/describe.h"

#include <fmt/core.h>
#include <set>

namespace kvatlas {
namespace {

std::string escapedLines(std::string_view text) {
    std::string escaped;
    for (std::size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
        escaped += escapedXml(text.substr(0, end)) + '\n';
        text.remove_prefix(end + 1);
    }
    return escaped + escapedXml(text);
}

std::string_view patternPath(Pattern pattern) {
    static_assert(patternPitch == 7, "the paths below draw one tile");
    switch (pattern) {
    case Pattern::Diagonal:
        return "M-1 8L8-1M-1 1L1-1M6 8L8 6";
    case Pattern::Cross:
        return "M0 7L7 0M0 0L7 7";
    case Pattern::Hazard:
        return "M-1-1L8 8M-1 6L1 8M6-1L8 1";
    case Pattern::Upright:
        return "M3.5 0V7";
    case Pattern::Level:
        return "M0 3.5H7";
    default:
        return "M3 3h1v1h-1z";
    }
}

class SvgWriter {
public:
    SvgWriter(const Result& result, Theme theme, std::string_view name)
        : m_result(result), m_theme(theme), m_name(name) {}

    std::string write(const Scene& scene) {
        for (const Mark& mark : scene.marks()) {
            // Neighbours often share a subject, and then they share its tooltip.
            if (mark.subject != m_open)
                open(mark.subject);
            m_body += element(mark);
        }
        open({});
        std::string patterns;
        for (const Ink ink : m_hatched) {
            const bool isHazard = patternOf(ink) == Pattern::Hazard;
            patterns += fmt::format(
                R"(<pattern id="{0}-{1}" width="{2}" height="{2}" patternUnits="userSpaceOnUse"><rect width="{2}" )"
                R"(height="{2}" fill="{3}"/><path d="{4}" stroke="{5}" stroke-width="{6}" )"
                R"(fill="none"/></pattern>)",
                m_name, static_cast<int>(ink), patternPitch, cssColour(m_theme[ink]), patternPath(patternOf(ink)),
                cssColour(isHazard ? hazardColour : patternColour), isHazard ? 1.6 : 1);
        }
        return fmt::format(
            R"(<svg xmlns="http://www.w3.org/2000/svg" id="{0}" width="{1:.0f}" height="{2:.0f}" viewBox="0 0 {1:.0f} {2:.0f}" )"
            R"(font-family="{5}" style="font-variant-ligatures:none" text-rendering="geometricPrecision"><defs>{3}</defs>{4}</svg>)",
            m_name, scene.width(), scene.height(), patterns, m_body, sansFamilies);
    }

private:
    void open(const Subject& subject) {
        if (!m_open.isEmpty())
            m_body += m_open.finding ? "</a>\n" : "</g>\n";
        m_open = subject;
        if (subject.isEmpty())
            return;
        m_body += subject.finding ? fmt::format(R"(<a href="#finding-{}">)", *subject.finding) : "<g>";
        m_body += "<title>" + escapedLines(tooltipText(m_result, subject)) + "</title>";
    }

    std::string paint(Ink ink) {
        if (patternOf(ink) == Pattern::Solid)
            return cssColour(m_theme[ink]);
        m_hatched.insert(ink);
        return fmt::format("url(#{}-{})", m_name, static_cast<int>(ink));
    }

    static std::string rect(Rect box, std::string_view attributes) {
        return fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.2f}" height="{:.2f}" {}/>)", box.x, box.y,
                           box.width, box.height, attributes);
    }

    [[nodiscard]] std::string text(const Mark& mark) const {
        constexpr std::array anchors = {"start", "middle", "end"};
        const TextStyle& style = mark.style;
        const auto place = static_cast<std::size_t>(style.align);
        std::string face = style.font.bold ? R"( font-weight="600")" : "";
        if (style.font.mono) {
            face += fmt::format(R"( font-family="{}" xml:space="preserve")", monoFamilies);
        }
        return fmt::format(
            R"(<text x="{:.1f}" y="{:.1f}" font-size="{}"{} text-anchor="{}" fill="{}" pointer-events="none">{}</text>)",
            mark.box.x + mark.box.width * static_cast<double>(place) / 2,
            mark.box.y + mark.box.height / 2 + 0.35 * style.font.pixels(), style.font.pixels(), face, anchors.at(place),
            cssColour(style.onInk ? m_theme.textOn(mark.ink) : m_theme[mark.ink]), escapedXml(mark.text));
    }

    [[nodiscard]] std::string line(const Mark& mark) const {
        std::string points;
        for (const Point point : mark.points)
            points += fmt::format("{:.1f},{:.1f} ", mark.box.x + point.x, mark.box.y + point.y);
        if (mark.shape == Shape::Polygon)
            return fmt::format(R"(<polygon points="{}" fill="{}"/>)", points, cssColour(m_theme[mark.ink]));
        return fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="{}"{}/>)", points,
                           cssColour(m_theme[mark.ink]), mark.weight,
                           mark.isDashed ? R"( stroke-dasharray="6 3")" : "");
    }

    std::string element(const Mark& mark) {
        const Rect& box = mark.box;
        const std::string_view passive = mark.subject.isEmpty() ? R"( pointer-events="none")" : "";
        switch (mark.shape) {
        case Shape::Fill:
            return rect(box, fmt::format(R"(fill="{}"{}{})", paint(mark.ink), passive,
                                         mark.opacity < 1 ? fmt::format(R"( opacity="{:.2f}")", mark.opacity) : ""));
        case Shape::Card:
            return rect(box, fmt::format(R"(rx="4" fill="{}"{})", cssColour(m_theme[mark.ink]), passive));
        case Shape::Outline:
            return rect(
                box.inset(std::min(mark.weight, box.width) / 2, mark.weight / 2),
                fmt::format(R"(fill="none" stroke="{}" stroke-width="{}")", cssColour(m_theme[mark.ink]), mark.weight));
        case Shape::Pin:
            return fmt::format(R"(<path d="M{:.1f} {:.1f}h{}l{} {}z" fill="{}"/>)", box.x, box.y, box.width,
                               -box.width / 2, box.height, cssColour(m_theme[mark.ink]));
        case Shape::Chevron:
            return fmt::format(R"(<path d="M{:.1f} {:.1f}v{}l{} {}z" fill="{}"/>)", box.x, box.y, box.height, box.width,
                               -box.height / 2, cssColour(m_theme[mark.ink]));
        case Shape::Funnel:
            return fmt::format(R"(<path d="M{:.1f} {:.1f}h{:.1f}L{:.1f} {:.1f}H{:.1f}z" fill="{}"/>)",
                               box.x + mark.indent, box.y, mark.weight, box.right(), box.bottom(), box.x,
                               cssColour(m_theme[mark.ink]));
        case Shape::Line:
        case Shape::Polygon:
            return line(mark);
        case Shape::Label:
            return text(mark);
        case Shape::Area:
            if (!mark.hint.empty()) {
                return fmt::format("<g><title>{}</title>{}</g>", escapedLines(mark.hint),
                                   rect(box, R"(fill="none" pointer-events="all")"));
            }
            return mark.subject.isEmpty() ? "" : rect(box, R"(fill="none" pointer-events="all")");
        }
        return "";
    }

    const Result& m_result;
    Theme m_theme;
    std::string_view m_name;
    std::string m_body;
    Subject m_open;
    std::set<Ink> m_hatched;
};

} // namespace

std::string escapedXml(std::string_view text) {
    std::string escaped;
    for (const char character : printable(text)) {
        if (std::string_view("&<>\"'").find(character) == std::string_view::npos)
            escaped += character;
        else
            escaped += fmt::format("&#{};", static_cast<int>(character));
    }
    return escaped;
}

std::string svgElement(const Scene& scene, const Result& result, Theme theme, std::string_view name) {
    return SvgWriter(result, theme, name).write(scene);
}

std::string svgFile(const Scene& scene, const Result& result, Theme theme, std::string_view name) {
    Scene grounded(scene.width());
    grounded.fill({0, 0, scene.width(), scene.height()}, Ink::Background);
    grounded.append(scene, 0);
    return svgElement(grounded, result, theme, name) + '\n';
}

std::string cssColour(Colour colour) {
    const std::string rgb = fmt::format("#{:02x}{:02x}{:02x}", colour.red, colour.green, colour.blue);
    return colour.alpha == 255 ? rgb : fmt::format("{}{:02x}", rgb, colour.alpha);
}

} // namespace kvatlas
