#include "report/sheets.h"

#include "base/scan.h"
#include "figure/charts/cards.h"

#include <cmath>
#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr double footerRoom = 32;

Scene setTable(const TextTable& table, double width) {
    Scene scene(width);
    const auto setRow = [&](const auto& cellAt, bool isHeader) {
        Rect cell{margin, scene.height() + 2};
        double bottom = cell.y;
        for (std::size_t index = 0; index < table.columns.size(); ++index) {
            const TextTable::Column& column = table.columns[index];
            cell.width = scene.innerWidth() * static_cast<double>(column.width) / 100;
            const TextStyle style{bodyFont, isHeader || column.isQuiet ? Ink::Muted : Ink::Text, column.align};
            bottom = std::max(bottom, scene.paragraph(cell.inset(8, 0), cellAt(index), style));
            cell.x += cell.width;
        }
        scene.add(Shape::Area, {margin, cell.y, scene.innerWidth(), bottom + 3 - cell.y}, Ink::Background);
        scene.fill({margin, bottom + 2, scene.innerWidth(), 1}, Ink::Panel);
        scene.setHeight(bottom + 3);
    };
    if (table.hasHeader())
        setRow([&](std::size_t index) { return table.columns[index].title; }, true);
    for (const std::vector<std::string>& row : table.rows)
        setRow([&](std::size_t index) { return row[index]; }, false);
    return scene;
}

/// Sets one part's content from y = 0.
struct Setter {
    double width = reportWidth;

    Scene operator()(const TextTable& table) const { return setTable(table, width); }

    Scene operator()(const Bullets& bullets) const {
        Scene scene(width);
        for (const std::string& item : bullets.items) {
            scene.label({margin + 8, scene.height(), 12, bodyFont.lineHeight()}, "•", {bodyFont, Ink::Muted});
            const Rect box{margin + 24, scene.height(), scene.innerWidth() - 24};
            scene.setHeight(scene.paragraph(box, item, {bodyFont}) + 4);
        }
        return scene;
    }

    Scene operator()(const Code& code) const {
        constexpr double padding = 8;
        Scene scene(width);
        const std::vector<std::string> lines = code.lines(120);
        const double height = monoFont.lineHeight() * static_cast<double>(lines.size()) + 2 * padding;
        scene.add(Shape::Card, {margin, 0, scene.innerWidth(), height}, Ink::Panel);
        Rect row{margin, padding, scene.innerWidth(), monoFont.lineHeight()};
        for (const std::string& line : lines) {
            scene.label(row.inset(12, 0), line, {monoFont, line.starts_with('#') ? Ink::Muted : Ink::Text});
            row.y = row.bottom();
        }
        scene.setHeight(height);
        return scene;
    }

    Scene operator()(const FindingList& findings) const {
        Scene scene(width);
        for (const ListedFinding& listed : findings) {
            const Finding& finding = *listed.finding;
            const Scene card =
                findingContent(finding, width, listed.status + ": " + finding.title, listed.size, listed.isGone);
            const Severity tone = listed.isGone ? Severity::Info : finding.severity;
            scene.setHeight(placeCard(scene, scene.height(), card, tone, {.finding = listed.index}) + 8);
        }
        return scene;
    }

    Scene operator()(const LetterBars& /*bars*/) const { return Scene(width); }
    Scene operator()(const Picture& picture) const { return picture.draw(width); }
};

void setAuthorsNote(Scene& scene, const std::vector<std::string>& paragraphs) {
    if (paragraphs.empty())
        return;
    const double top = scene.height() + 10;
    double y = top;
    for (const std::string& text : paragraphs)
        y = scene.paragraph({margin + 14, y, scene.innerWidth() - 14}, text, {bodyFont}) + 4;
    scene.fill({margin, top, 2, y - 4 - top}, Ink::Rule);
    scene.setHeight(y);
}

Scene setTitle(const Outline& outline, double width) {
    Scene scene(width);
    const double badgeWidth = textWidth(outline.badge, smallBoldFont) + 13;
    const Rect box{margin, margin, scene.innerWidth() - badgeWidth - 12};
    const double y = scene.paragraph(box, outline.heading.empty() ? outline.title : outline.heading, {largeFont});
    drawChip(scene, {box.right() + 12, margin + 4, badgeWidth, 18}, outline.badge, Ink::Muted);
    scene.setHeight(scene.paragraph({margin, y, scene.innerWidth()}, subtitleOf(outline), {bodyFont, Ink::Muted}));
    setAuthorsNote(scene, outline.note);
    return scene;
}

struct SheetRules {
    double width = reportWidth;
    Part::Rank lowest = Part::Rank::Detail;
    double tallestPart = std::numeric_limits<double>::infinity();
    std::optional<double> pageRoom; ///< Set if the sheet is to be cut into pages.
};

bool isFindingList(const Part& part) {
    return std::holds_alternative<FindingList>(part.content);
}

Scene setPart(const Part& part, const SheetRules& rules) {
    const Setter setter{rules.width};
    Scene content = std::visit(setter, part.content);
    if (content.height() > rules.tallestPart)
        content = setter(Bullets{{"This is too tall for one picture; the HTML and PDF reports have it."}});
    if (part.title.empty())
        return content;
    // No page breaks within an area. This one ties the heading to a short part, or else to the start of it.
    const bool isKeptWhole = content.height() <= rules.pageRoom.value_or(0) * 0.6 && !isFindingList(part);
    const double kept = isKeptWhole ? content.height() : std::min(content.height(), 96.0);
    Scene scene(rules.width);
    scene.add(Shape::Area, {margin, 16, scene.innerWidth(), 36 + kept}, Ink::Background);
    scene.label({margin, 16, scene.innerWidth(), 26}, part.title, {largeFont});
    scene.fill({margin, 44, scene.innerWidth(), 1}, Ink::Rule);
    scene.append(content, 52);
    return scene;
}

Scene setParts(const Outline& outline, const SheetRules& rules) {
    using SetPart = std::pair<const Part*, Scene>;
    Scene scene = setTitle(outline, rules.width);
    std::vector<SetPart> parts;
    double leadHeight = scene.height();
    for (const Part* part : leadingFirst(outline)) {
        if (part->rank > rules.lowest || part->isInPicture || std::holds_alternative<LetterBars>(part->content))
            continue;
        parts.emplace_back(part, setPart(*part, rules));
        leadHeight += part->rank == Part::Rank::Lead ? parts.back().second.height() : 0;
    }
    // The first page stands alone, so findings that would push the command off it come after the command.
    if (rules.pageRoom && leadHeight > *rules.pageRoom) {
        std::stable_partition(
            std::ranges::find_if(parts, [](const SetPart& each) { return isFindingList(*each.first); }), parts.end(),
            [](const SetPart& each) { return each.first->section == ReportSection::Command; });
    }
    for (const auto& [part, content] : parts)
        scene.append(content, scene.height());
    return scene;
}

void setFooter(Scene& page, double height, std::string_view number) {
    const Rect foot{margin, height - 16, page.innerWidth(), 16};
    page.label(foot, reportFooter, {smallFont, Ink::Muted});
    page.label(foot, number, {smallFont, Ink::Muted, Align::Right});
    page.setHeight(height);
}

/// On a wider sheet everything is smaller once it is printed.
Scene onePageOf(const Outline& outline, double pageHeight) {
    const double proportion = pageHeight / reportWidth;
    Scene content = setParts(outline, {});
    const auto widthNeeded = [&] { return std::max(content.width(), (content.height() + footerRoom) / proportion); };
    if (widthNeeded() > content.width())
        content = setParts(outline, {.width = std::ceil(widthNeeded())});
    Scene page(widthNeeded());
    page.append(content, 0, (page.width() - content.width()) / 2);
    setFooter(page, page.width() * proportion, "");
    return page;
}

/// The lowest y in (top, limit] that no mark straddles; the limit if the page would be left too empty.
double pageBreak(const Scene& scene, double top, double limit) {
    std::vector<Rect> boxes;
    for (const Mark& mark : scene.marks()) {
        if (mark.box.y < limit && mark.box.bottom() > top && mark.box.height < (limit - top) * 0.7)
            boxes.push_back(mark.box);
    }
    std::ranges::sort(boxes, std::greater{}, &Rect::bottom);
    double cut = limit;
    for (const Rect& box : boxes) {
        if (box.bottom() > cut + 0.01)
            cut = std::min(cut, box.y);
    }
    return cut - top < (limit - top) * 0.25 ? limit : cut;
}

} // namespace

void appendTable(Scene& scene, std::string_view title, const TextTable& table) {
    if (table.rows.empty())
        return;
    const double top = drawHeading(scene, scene.height() + 12, title, "");
    // Any wider, and the eye loses the row between its cells.
    scene.append(setTable(table, std::min(scene.width(), reportWidth)), top);
}

std::string documentTitle(const Outline& outline) {
    return printable(outline.heading.empty() ? "KV cache of " + outline.title : outline.heading);
}

std::string subtitleOf(const Outline& outline) {
    return outline.heading.empty() ? outline.subtitle : fmt::format("{} ({})", outline.title, outline.subtitle);
}

Scene captioned(const Scene& view, std::string_view title, std::string_view note) {
    Scene scene(view.width());
    if (!title.empty())
        scene.setHeight(scene.paragraph({margin, margin, scene.innerWidth()}, title, {largeFont}));
    const std::vector<std::string_view> lines = scan::split(note, '\n');
    setAuthorsNote(scene, {lines.begin(), lines.end()});
    scene.append(view, scene.height());
    return scene;
}

Scene posterOf(const Outline& outline) {
    // A picture has no scroll bar, and an image's height is bounded.
    Scene scene =
        setParts(outline, {.lowest = outline.isOnePage ? Part::Rank::Detail : Part::Rank::Main, .tallestPart = 6000});
    const Rect foot{margin, scene.height() + 12, scene.innerWidth()};
    scene.setHeight(scene.paragraph(foot, reportFooter, {smallFont, Ink::Muted}) + margin);
    return scene;
}

std::vector<Scene> pagesOf(const Outline& outline, double pageHeight) {
    if (outline.isOnePage)
        return {onePageOf(outline, pageHeight)};
    const double room = pageHeight - footerRoom;
    const Scene whole = setParts(outline, {.pageRoom = room});
    std::vector<Scene> pages;
    for (double top = 0; top < whole.height();) {
        const double bottom = top + room >= whole.height() ? whole.height() : pageBreak(whole, top, top + room);
        pages.push_back(whole.strip(top, bottom));
        top = bottom;
    }
    for (std::size_t index = 0; index < pages.size(); ++index)
        setFooter(pages[index], pageHeight, fmt::format("{} of {}", index + 1, pages.size()));
    return pages;
}

} // namespace kvatlas
