#pragma once

#include "figure/scene/scene.h"
#include "figure/wording/wording.h"
#include "pipeline/compare/comparison.h"

#include <functional>
#include <variant>

// What a report says, in order, apart from any format. It refers to its results, which must outlive it.
namespace kvatlas {

struct TextTable {
    struct Column {
        std::string title;     ///< If the first is empty, the table has no header.
        std::size_t width = 0; ///< In hundredths of the page.
        Align align = Align::Left;
        bool isQuiet = false;
    };

    std::vector<Column> columns;
    std::vector<std::vector<std::string>> rows;

    [[nodiscard]] bool hasHeader() const { return !columns.front().title.empty(); }
};

struct Bullets {
    std::vector<std::string> items;
};

struct Code {
    enum class Language { Shell, Python };

    Language language = Language::Shell;
    std::vector<std::string> texts;

    /// Broken so that they still run when pasted.
    [[nodiscard]] std::vector<std::string> lines(std::size_t columns) const;
};

struct ListedFinding {
    const Finding* finding = nullptr;
    std::string status; ///< "Error", "Error (new)"
    std::string size;
    std::optional<std::size_t> index; ///< In the review of the report's result.
    bool isGone = false;
};

using FindingList = std::vector<ListedFinding>;

/// Ledgers on one scale, for formats that have only letters to draw with.
struct LetterBars {
    std::vector<std::pair<std::string, const Result*>> bars;
};

/// Drawn only if the format shows it, since text must answer at once.
struct Picture {
    std::function<Scene(double width)> draw;
    bool isMap = false; ///< It is the result's map, which HTML makes zoomable.
};

struct Part {
    /// Those of a lower rank are in more formats: one picture holds only the main parts.
    enum class Rank { Main, Detail };

    std::string title;
    std::variant<TextTable, Bullets, Code, FindingList, LetterBars, Picture> content;
    Rank rank = Rank::Detail;
    bool isInPicture = false; ///< A picture says the same, so formats that have pictures leave this out.
};

struct Outline {
    std::string title;
    std::string subtitle;
    std::string badge;              ///< "Predicted"
    Verdict verdict;                ///< The first picture holds it too.
    const Result* result = nullptr; ///< What the subjects of the pictures refer to.
    std::vector<Part> parts;
};

[[nodiscard]] TextTable factsTable(const std::vector<Fact>& facts);
/// As a table, unless there are none.
void addFacts(Outline& outline, std::string title, const std::vector<Fact>& facts,
              Part::Rank rank = Part::Rank::Detail);

[[nodiscard]] FindingList findingsOf(const Result& result);
void addFindings(Outline& outline, FindingList list);
/// Unless there are none.
void addBullets(Outline& outline, std::string title, std::vector<std::string> items);
/// For a report that has no overview to hold it.
void addVerdictPicture(Outline& outline);

[[nodiscard]] Outline outlineOf(const Result& result);
[[nodiscard]] Outline outlineOf(const Comparison& comparison);

inline constexpr std::string_view reportFooter =
    "kvatlas " KVATLAS_VERSION ". It checks the cache's layout, not the engine's kernels.";

} // namespace kvatlas
