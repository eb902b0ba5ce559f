#include "figure/wording/wording.h"

#include "base/text.h"
#include "figure/scene/typeset.h"

#include <cctype>
#include <fmt/core.h>
#include <map>
#include <set>

namespace kvatlas {
namespace {

template <typename Value, std::size_t size, typename Enum>
Value pick(const std::array<Value, size>& values, Enum key) {
    static_assert(size == namesOf(Enum{}).size());
    return values.at(static_cast<std::size_t>(key));
}

} // namespace

std::string Budgeted::operator()(std::optional<Bytes> size) const {
    if (!size)
        return std::string(unknownText);
    return size->isZero() ? toText(*size) : markedFigure(*m_pool, toText(*size));
}

std::string Budgeted::operator()(std::optional<Count> number) const {
    return number ? markedFigure(*m_pool, grouped(*number)) : std::string(unknownText);
}

std::string Budgeted::exact(std::optional<Bytes> size) const {
    return size && sizeMark(*m_pool).empty() ? toExactText(*size) : "";
}

std::string_view titleOf(Category category) {
    return pick(Names<11>{"Keys and values", "State", "Page padding", "Padding layers", "Head padding",
                          "Alignment padding", "Duplicate", "Unused", "Stranded", "Tables", "Use unknown"},
                category);
}

std::string_view titleOf(Role role) {
    return pick(Names<18>{"KV", "K", "V", "latent", "rope", "conv", "ssm", "indexer", "index merge", "window", "merge",
                          "scale", "replay", "K scale", "V scale", "workspace", "draft conv", "draft ssm"},
                role);
}

std::string_view titleOf(Provenance provenance) {
    return pick(Names<4>{"Predicted", "Allocated", "Captured", "Proposed"}, provenance);
}

std::string_view titleOf(Topic topic) {
    return pick(Names<7>{"Model", "Settings", "Budget", "Page", "Groups", "Blocks", "Capacity"}, topic);
}

std::string_view titleOf(Severity severity) {
    return pick(Names<3>{"Info", "Warning", "Error"}, severity);
}

std::string_view meaningOf(Category category) {
    return pick(
        Names<11>{
            "The keys and values of tokens that requests hold.",
            "The recurrent and convolution state of running requests.",
            "The tail of a page that is larger than what it holds, so that all pages are one size.",
            "Pages that lie idle because their KV cache group has fewer layers than the others.",
            "Elements added to heads to reach a size that the kernel accepts.",
            "Bytes allocated only so that a tensor can start on a boundary.",
            "Further copies of tensors that the plan counts once.",
            "Room that holds no token: what the engine sets aside, and the unfilled end of each request's last page.",
            "Room in a pool that no running request can take, because another pool or the cap on "
            "requests is reached first.",
            "What the engine keeps beside the cache to say which request holds which part of it.",
            "Bytes of the cache for which the source does not tell data from waste."},
        category);
}

Ink inkOf(Category category) {
    return pick(std::array{Ink::Packed, Ink::State, Ink::PagePad, Ink::LayerPad, Ink::HeadPad, Ink::AlignmentPad,
                           Ink::Duplicate, Ink::Unused, Ink::Stranded, Ink::Table, Ink::Cache},
                category);
}

Ink inkOf(Role role) {
    switch (role) {
    case Role::Key:
        return Ink::Key;
    case Role::Value:
        return Ink::Value;
    case Role::KeyValue:
    case Role::Latent:
    case Role::Window:
        return Ink::Packed;
    case Role::Ssm:
    case Role::DraftSsm:
    case Role::Compressor:
        return Ink::State;
    case Role::Conv:
    case Role::DraftConv:
    case Role::Replay:
    case Role::IndexerCompressor:
        return Ink::ConvState;
    default:
        return Ink::Auxiliary;
    }
}

Ink inkOf(Severity severity) {
    return pick(std::array{Ink::Muted, Ink::Warning, Ink::Error}, severity);
}

std::string capitalised(std::string_view text) {
    std::string result(text);
    if (!result.empty())
        result.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(result.front())));
    return result;
}

std::string layersText(std::vector<int> layers) {
    std::ranges::sort(layers);
    layers.erase(std::unique(layers.begin(), layers.end()), layers.end());
    if (layers.empty())
        return "no layer";
    return (layers.size() == 1 ? "layer " : "layers ") + rangesText(layers);
}

std::string layersText(std::vector<int> layers, double width) {
    const std::size_t count = std::set(layers.begin(), layers.end()).size();
    std::string text = layersText(std::move(layers));
    return textWidth(text, smallFont) <= width || count < 2 ? text : counted(count, "layer");
}

Count layerCount(const Group& group) {
    return std::set(group.layers.begin(), group.layers.end()).size();
}

std::string rolesText(const MemoryMap& map, BufferId buffer) {
    if (const std::optional<Table>& table = map.tableOf(buffer))
        return table->name;
    std::vector<std::string> roles;
    for (const ViewId id : map.viewsOf(buffer)) {
        const std::string_view role = titleOf(map.view(id).role);
        if (std::ranges::find(roles, role) == roles.end())
            roles.emplace_back(role);
    }
    return map.pool().known.strides ? joined(roles, ", ") : std::string(unknownText);
}

std::string layersText(const MemoryMap& map, BufferId buffer) {
    if (!map.pool().known.strides || map.tableOf(buffer))
        return std::string(unknownText);
    std::vector<int> layers;
    for (const ViewId id : map.viewsOf(buffer))
        layers.push_back(map.view(id).layer);
    return layersText(std::move(layers));
}

std::string shortfallText(const Result& result, Bytes shortfall) {
    return result.map.pool().refusal ? Budgeted(result.map.pool())(shortfall) : "~" + toText(shortfall);
}

std::string sizeText(const Result& result, const Finding& finding) {
    if (finding.bytes.isZero())
        return "";
    return finding.rule == "does-not-start" ? shortfallText(result, finding.bytes)
                                            : Budgeted(result.map.pool())(finding.bytes);
}

std::string ledgerBasis(const Pool& pool) {
    if (!pool.known.use())
        return pool.known.strides ? "with no plan to tell their use" : "with no shapes to tell their use";
    return "filled with requests of " + counted(pool.requestLength, "token");
}

std::string_view whyNoBuffers(const Result& result) {
    if (const Knowledge& known = result.map.pool().known; !known.tensors || !known.strides) {
        return known.tensors ? "The source has no shapes, strides or layers, so there are no tensors to draw."
                             : "The source does not tell which tensors were allocated, so there are none to draw.";
    }
    return result.refusal ? "The engine stops before it lays out a cache, so there are no bytes to draw."
                          : "This model keeps no cache between steps, so there are no bytes to draw.";
}

std::string noFindingsText(const Result& result) {
    if (result.map.pool().known.use())
        return "No findings";
    return fmt::format("No findings, but {} could not run", counted(result.review.skipped.size(), "rule"));
}

std::vector<std::string> remarksOn(const Result& result) {
    std::vector<std::string> remarks;
    for (const Note& note : result.plan.notes) {
        if (note.kind == NoteKind::Remark)
            remarks.push_back(note.text);
    }
    if (!result.plan.skippedFlags.empty())
        remarks.push_back("Skipped, as they do not touch the cache: " + joined(result.plan.skippedFlags, " "));
    std::map<std::string, std::vector<std::string>> rulesByReason;
    for (const SkippedRule& rule : result.review.skipped)
        rulesByReason[rule.reason].push_back(rule.rule);
    for (const auto& [reason, rules] : rulesByReason)
        remarks.push_back(
            fmt::format("Rule{} {} did not run: {}", rules.size() > 1 ? "s" : "", joined(rules, ", "), reason));
    return remarks;
}

Subject subjectOfRule(const Result& result, std::string_view rule) {
    const std::vector<Finding>& findings = result.review.findings;
    const auto found = std::ranges::find(findings, rule, &Finding::rule);
    return found == findings.end() ? Subject() : Subject{.finding = static_cast<std::size_t>(found - findings.begin())};
}

Count figureOf(const Finding* finding, const char* name) {
    return finding != nullptr && finding->figures.contains(name) ? finding->figures.at(name) : 0;
}

bool wasSkipped(const Result& result, std::string_view rule) {
    return std::ranges::count(result.review.skipped, rule, &SkippedRule::rule) > 0;
}

Subject subjectOf(const MemoryMap& map, BlockRef block, Bytes offset) {
    const View& view = map.view(block.view);
    return {.group = view.group, .buffer = view.buffer, .view = block.view, .block = block.block, .offset = offset};
}

} // namespace kvatlas
