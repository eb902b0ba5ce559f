#pragma once

#include <string>
#include <string_view>
#include <vector>

// Fitting UTF-8 text into a width, with no font at hand.
namespace kvatlas {

enum class TextSize { Small, Body, Large };

struct Font {
    TextSize size = TextSize::Body;
    bool bold = false;
    bool mono = false;

    [[nodiscard]] int pixels() const;
    [[nodiscard]] double lineHeight() const;
};

inline constexpr Font smallFont{TextSize::Small, false};
inline constexpr Font smallBoldFont{TextSize::Small, true};
inline constexpr Font bodyFont{TextSize::Body, false};
inline constexpr Font boldFont{TextSize::Body, true};
inline constexpr Font monoFont{TextSize::Body, false, true};
inline constexpr Font largeFont{TextSize::Large, true};

// For style sheets. The faces that stand in for ours are no wider.
inline constexpr std::string_view sansFamilies = "Inter,'Segoe UI','Helvetica Neue',Arial,'Liberation Sans',sans-serif";
inline constexpr std::string_view monoFamilies = "'JetBrains Mono',Menlo,Consolas,'DejaVu Sans Mono',monospace";

/// The text with each control character and each byte that is not UTF-8 replaced, so it is safe in a terminal or XML.
[[nodiscard]] std::string printable(std::string_view text);

/// In pixels, as Inter or JetBrains Mono sets it, and never less.
[[nodiscard]] double textWidth(std::string_view text, Font font);
/// In terminal cells.
[[nodiscard]] std::size_t textColumns(std::string_view text);

/// Cut short with an ellipsis if it is too wide.
[[nodiscard]] std::string elided(std::string_view text, Font font, double width);

/// These break at spaces, and inside a word only if it fills a line alone. The lines are printable.
[[nodiscard]] std::vector<std::string> wrapToWidth(std::string_view text, Font font, double width);
[[nodiscard]] std::vector<std::string> wrapToColumns(std::string_view text, std::size_t columns);

} // namespace kvatlas
