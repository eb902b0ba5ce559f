#pragma once

#include "figure/scene/scene.h"
#include "figure/wording/wording.h"
#include "pipeline/verdict/verdict.h"

// The headings, cards and chips that every figure sets its words in.
namespace kvatlas {

/// Says why there is no figure.
[[nodiscard]] Scene noticeFigure(std::string_view text, double width);

/// A view's main point, as its first line: large, or wrapped in bold where that is too wide. Returns the y below it.
double drawHeadline(Scene& scene, double y, std::string_view text, Ink ink = Ink::Text);
/// Sets the first of the texts that is not empty and fits the box. Returns whether one did.
bool labelFirstThatFits(Scene& scene, Rect box, std::initializer_list<std::string_view> texts, TextStyle style);
/// A title, and a remark after it in a quieter voice. Returns the y below it.
double drawHeading(Scene& scene, double y, std::string_view title, std::string_view remark);
/// Sets `content`, whose height is known only once it is drawn, on a card with a coloured edge. Returns the y below.
double placeCard(Scene& scene, double y, const Scene& content, Severity severity, const Subject& subject = {});
/// A tile for each, in one row or, where it is narrow, in two. Returns the y below them.
double drawFactTiles(Scene& scene, double y, const std::vector<Fact>& facts);
/// Words to click, at the right of the line. Returns their box.
Rect drawLink(Scene& scene, Rect line, std::string_view text);
/// A small coloured plate at the left of the room. Returns its right end.
double drawChip(Scene& scene, Rect room, std::string_view text, Ink ink, const Subject& subject = {});

/// The first line of a card's text, short enough to read on a wide screen.
[[nodiscard]] Rect cardText(const Scene& scene, double y);
/// Returns the y below it.
double drawVerdictCard(Scene& scene, double y, const Verdict& verdict);
/// What goes on the card of a finding in full. One that is gone has only its title and size.
[[nodiscard]] Scene findingContent(const Finding& finding, double width, std::string_view title,
                                   std::string_view size = {}, bool isGone = false);

} // namespace kvatlas
