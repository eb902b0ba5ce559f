#pragma once

#include "figure/scene/subject.h"
#include "figure/scene/theme.h"
#include "map/pool_wording.h"
#include "map/wording.h"
#include "pipeline/result.h"

// The words and inks for things, so that the window and every report agree.
namespace kvatlas {

/// In place of a figure that is not known.
inline constexpr std::string_view unknownText = "–";

/// Writes the figures that follow from the budget, with "~" before each that is an estimate.
class Budgeted {
public:
    explicit Budgeted(const Pool& pool) : m_pool(&pool) {}

    [[nodiscard]] std::string operator()(std::string_view figure) const {
        return figure.starts_with('<') ? std::string(figure) : markedFigure(*m_pool, figure);
    }
    [[nodiscard]] std::string operator()(std::optional<Bytes> size) const;
    [[nodiscard]] std::string operator()(std::optional<Count> number) const;
    /// Every digit, or nothing if the size is an estimate or not known.
    [[nodiscard]] std::string exact(std::optional<Bytes> size) const;

private:
    const Pool* m_pool;
};

[[nodiscard]] std::string_view titleOf(Category category);
[[nodiscard]] std::string_view titleOf(Role role);
[[nodiscard]] std::string_view titleOf(Provenance provenance);
[[nodiscard]] std::string_view titleOf(Topic topic);
[[nodiscard]] std::string_view titleOf(Severity severity);
/// One sentence on which bytes the category counts.
[[nodiscard]] std::string_view meaningOf(Category category);

[[nodiscard]] Ink inkOf(Category category);
[[nodiscard]] Ink inkOf(Role role);
[[nodiscard]] Ink inkOf(Severity severity);

[[nodiscard]] std::string capitalised(std::string_view text);

/// "layer 3", "layers 0-2, 4". They may come in any order, and more than once.
[[nodiscard]] std::string layersText(std::vector<int> layers);
/// The same, or "36 layers" if that is wider than `width` pixels of small type.
[[nodiscard]] std::string layersText(std::vector<int> layers, double width);
/// A group lists a layer once for each of its caches.
[[nodiscard]] Count layerCount(const Group& group);
/// "K, V": the roles of the views in a buffer, or the name of the table that it is.
[[nodiscard]] std::string rolesText(const MemoryMap& map, BufferId buffer);
/// Those of one buffer, or a dash for a table, or if the source has no views.
[[nodiscard]] std::string layersText(const MemoryMap& map, BufferId buffer);
/// What the card lacks rests on the weights, which are an estimate whatever the budget is.
[[nodiscard]] std::string shortfallText(const Result& result, Bytes shortfall);
/// Empty for a fault that has no size.
[[nodiscard]] std::string sizeText(const Result& result, const Finding& finding);
/// What the ledger assumes: "filled with requests of 32,768 tokens".
[[nodiscard]] std::string ledgerBasis(const Pool& pool);
/// Why a result has no buffers, or no views.
[[nodiscard]] std::string_view whyNoBuffers(const Result& result);

/// A heading in place of the findings, which never passes what is unknown as fine.
[[nodiscard]] std::string noFindingsText(const Result& result);

/// The planner's remarks, the flags that it skipped and the rules that could not run.
[[nodiscard]] std::vector<std::string> remarksOn(const Result& result);

/// A labelled value, and how it came about or what it means.
struct Fact {
    std::string label;
    std::string value;
    std::string note;
    Ink ink = Ink::Text; ///< Of the value.
    Subject place;       ///< Bytes to go to, if it is about some.
};

/// The first finding of that rule; empty if there is none.
[[nodiscard]] Subject subjectOfRule(const Result& result, std::string_view rule);
/// One of a finding's figures; 0 without either.
[[nodiscard]] Count figureOf(const Finding* finding, const char* name);
[[nodiscard]] bool wasSkipped(const Result& result, std::string_view rule);
/// One byte of the block, at that offset in its buffer.
[[nodiscard]] Subject subjectOf(const MemoryMap& map, BlockRef block, Bytes offset);

} // namespace kvatlas
