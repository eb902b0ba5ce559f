#pragma once

#include "figure/scene/scene.h"
#include "figure/wording/wording.h"
#include "pipeline/compare/comparison.h"
#include "report/report_options.h"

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
    enum class Language { Shell, Python, Proposal };

    Language language = Language::Shell;
    std::vector<std::string> texts;
    std::string comment; ///< Above them.

    /// Broken so that they still run when pasted.
    [[nodiscard]] std::vector<std::string> lines(std::size_t columns) const;
};

struct ListedFinding {
    std::shared_ptr<const Finding> finding; ///< With what follows from it, so not the review's own.
    std::string status;                     ///< "Error", "Error (new)"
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
    bool isMap = false;     ///< It is the result's map, which HTML makes zoomable.
    bool isVerdict = false; ///< It holds the verdict and nothing else.
    std::function<Scene(double width, ByteRange zoom)> drawZoomed; ///< For --zoom, if it shows other maps.
};

struct Part {
    enum class Rank {
        Lead,  ///< On the first page, which stands alone. --one-page keeps only these, and text cuts them last.
        Main,  ///< In one picture too, and in text as far as its lines reach.
        Detail ///< In text only with --explain. Markdown folds it away.
    };

    std::string title;
    std::variant<TextTable, Bullets, Code, FindingList, LetterBars, Picture> content;
    Rank rank = Rank::Detail;
    bool isInPicture = false;             ///< A picture says the same, so formats that have pictures leave this out.
    std::optional<ReportSection> section; ///< With none, no choice of sections leaves it out.
    bool isOnRequest = false;             ///< Only with --explain, or if --sections names its section.
};

struct Outline {
    std::string title;
    std::string subtitle;
    std::string badge;              ///< "Predicted"
    Verdict verdict;                ///< The first picture holds it too.
    const Result* result = nullptr; ///< What the subjects of the pictures refer to.
    std::vector<Part> parts;
    bool isOnePage = false; ///< A PDF has exactly one page, drawn smaller if need be, and no format folds a part away.
    std::string heading;    ///< The author's title.
    std::vector<std::string> note; ///< The author's, by paragraph.
    /// The one thing to change and the largest waste, for formats that do not draw the overview. It plans again.
    std::function<std::vector<Fact>()> keyPoints;
    /// What `result` and the pictures refer to, where it is a copy that was made for this outline.
    std::shared_ptr<const void> owned;
};

/// Gives that section to every part so far that has none.
inline void fileUnder(Outline& outline, ReportSection section) {
    for (Part& part : outline.parts)
        part.section = part.section.value_or(section);
}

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

/// For a table that a picture shows too, unless it has no rows.
void addInWords(Outline& outline, std::string title, TextTable table, Part::Rank rank);
/// The text of a proposal, and the lines that build a layout which no engine has.
void addAdoption(Outline& outline, const Result& result, std::string_view layout);
/// With its workload, or its allocation.
[[nodiscard]] std::string commandOf(const Result& result);

/// The same, or those of its transfer.
[[nodiscard]] std::vector<std::string> commandsOf(const Result& result);
void addCommands(Outline& outline, std::vector<std::string> commands);
/// Those of the first page, and then the others.
[[nodiscard]] std::vector<const Part*> leadingFirst(const Outline& outline);

[[nodiscard]] Outline outlineOf(const Result& result);
[[nodiscard]] Outline outlineOf(const Comparison& comparison);

inline constexpr std::string_view reportFooter =
    "kvatlas " KVATLAS_VERSION ". It checks the cache's layout, not the engine's kernels.";

} // namespace kvatlas
