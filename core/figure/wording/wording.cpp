#include "figure/wording/wording.h"

#include "base/text.h"
#include "figure/overview/segments_figure.h"
#include "figure/scene/typeset.h"
#include "figure/wording/cache_use.h"
#include "figure/wording/partial_facts.h"
#include "map/occupancy.h"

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
    std::ranges::sort(layers);
    layers.erase(std::unique(layers.begin(), layers.end()), layers.end());
    std::string text = layersText(layers);
    return textWidth(text, smallFont) <= width || layers.size() < 2 ? text : counted(layers.size(), "layer");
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
    return map.pool().known.strides && !map.tableOf(buffer) ? layersText(layersIn(map, buffer))
                                                            : std::string(unknownText);
}

std::vector<int> layersIn(const MemoryMap& map, BufferId buffer) {
    std::vector<int> layers;
    for (const ViewId id : map.viewsOf(buffer))
        layers.push_back(map.view(id).layer);
    return layers;
}

namespace {

/// What the card lacks rests on the weights, which are an estimate whatever the budget is.
std::string shortfallText(const Result& result, Bytes shortfall) {
    return result.map.pool().refusal ? Budgeted(result.map.pool())(shortfall) : "~" + toText(shortfall);
}

} // namespace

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

Subject subjectOf(const MemoryMap& map, BlockRef block, Bytes offset) {
    const View& view = map.view(block.view);
    return {.group = view.group, .buffer = view.buffer, .view = block.view, .block = block.block, .offset = offset};
}

std::vector<Fact> headlineFacts(const Result& result) {
    if (result.snapshot)
        return snapshotTiles(result);
    if (!result.map.pool().known.use())
        return partialTiles(result);
    const Pool& pool = result.map.pool();
    const Budgeted budgeted(pool);
    const Ledger& ledger = result.ledger;
    const bool drawn = !result.map.buffers().empty();
    const auto size = [&](Bytes bytes) { return budgeted(drawn ? std::optional(bytes) : std::nullopt); };
    const auto share = [&](Bytes bytes) {
        return drawn ? budgeted(percentText(bytes, ledger.total())) + " of it" : "";
    };

    const std::optional<Count> requests = drawn && !result.refusal ? requestsThatFit(pool) : std::nullopt;
    Fact fitting{"Requests that fit", budgeted(requests)};
    Fact tokens{"Tokens in them", std::string(unknownText)};
    if (requests) {
        fitting.note = "of " + counted(pool.requestLength, "token");
        tokens.value = budgeted(checkedProduct(*requests, pool.requestLength));
    } else if (result.refusal) {
        fitting.note = "it does not start";
    }
    if (drawn)
        tokens.note = "pool: " + budgeted(roomText(pool));
    if (result.refusal && !result.refusal->shortfall.isZero())
        tokens = {"Short by", shortfallText(result, result.refusal->shortfall), "of memory, to start", Ink::Error};
    const bool isOver = pool.budget && ledger.total() - ledger[Category::AlignmentPadding] >
                                           *pool.budget + pool.reserve.value_or(Bytes());
    std::string allocated = pool.budget ? "budget " + budgeted(pool.budget) : "";
    if (!ledger[Category::Tables].isZero())
        allocated = "tables: " + budgeted(ledger[Category::Tables]);
    const CacheUse use = cacheUseOf(result);
    const bool isUnsafe = std::ranges::count(use.parts, Ink::Collision, &CachePart::ink) > 0;
    return {fitting,
            tokens,
            {"Allocated", size(result.map.allocatedBytes()), std::move(allocated), isOver ? Ink::Error : Ink::Text},
            {"Usable", size(use.usable()), share(use.usable()), isUnsafe ? Ink::Error : Ink::Text},
            {isUnsafe ? "Wasted or unsafe" : "Wasted", size(use.wasted()), share(use.wasted()),
             use.wasted() > (ledger.total() - ledger[Category::Tables]) / 10 ? Ink::Warning : Ink::Text}};
}

namespace {

Fact blocksFact(const Result& result) {
    const Pool& pool = result.map.pool();
    const std::optional<Count>& blockSize = result.plan.blockSize;
    if (pool.hasNamedPools())
        return {"Page size", blockSize ? counted(*blockSize, "token") : std::string(unknownText)};
    return {"Blocks", Budgeted(pool)(knownBlocks(pool)), blockSize ? "of " + counted(*blockSize, "token") : ""};
}

} // namespace

std::vector<Fact> byteFacts(const Result& result) {
    const MemoryMap& map = result.map;
    const Budgeted budgeted(map.pool());
    std::vector<Fact> facts;
    const auto addSize = [&](std::string label, std::optional<Bytes> size) {
        facts.push_back({std::move(label), budgeted(size), budgeted.exact(size)});
    };
    const auto addPlace = [&](const std::string& place) {
        facts.back().note += (facts.back().note.empty() ? "in " : " in ") + place;
    };
    addSize("Budget", map.pool().budget);
    if (const std::optional<Bytes>& reserve = map.pool().reserve)
        facts.push_back({"Kept free beside it", "~" + toText(*reserve), "for tables, activations and graphs"});
    if (const Knowledge& known = map.pool().known; !map.buffers().empty() || !known.tensors) {
        addSize("Planned", known.sharing ? std::optional(map.pool().plannedBytes()) : std::nullopt);
        addSize("Allocated", known.tensors ? std::optional(map.allocatedBytes()) : std::nullopt);
        if (known.tensors)
            addPlace(counted(map.buffers().size(), "buffer"));
        if (map.peakBytes() > map.allocatedBytes())
            addSize("Peak, with temporaries", map.peakBytes());
        if (result.torch) {
            addSize("PyTorch allocated", result.torch->allocated);
            addSize("PyTorch reserved", result.torch->reserved);
            if (result.torch->expandableSegments)
                addPlace("expandable segments");
        }
    }
    return facts;
}

std::vector<Fact> sizingFacts(const Result& result) {
    const MemoryMap& map = result.map;
    const PlanReport& plan = result.plan;
    const Budgeted budgeted(map.pool());
    std::vector<Fact> facts;
    if (!map.buffers().empty() || !map.pool().known.tensors)
        facts.push_back(blocksFact(result));
    if (plan.neededBytes && plan.maxModelLen)
        facts.push_back({"One request needs", fmt::format("{}{}", pageMark(map.pool()), toText(*plan.neededBytes)),
                         "at " + counted(*plan.maxModelLen, "token")});
    if (plan.maxModelLenThatFits && plan.maxModelLenThatFits != plan.maxModelLen)
        facts.push_back({"Longest that fits", budgeted(plan.maxModelLenThatFits), "tokens"});
    if (plan.kvCacheTokens)
        facts.push_back({"Logged cache size", budgeted(plan.kvCacheTokens), "tokens, as the engine's log prints it"});
    if (plan.maxConcurrency)
        facts.push_back({"Logged concurrency", budgeted(fmt::format("{:.2f}x", *plan.maxConcurrency))});
    if (plan.kernelPageBytes && plan.slicesPerBlock)
        facts.push_back({"Kernel page", toText(*plan.kernelPageBytes),
                         counted(*plan.slicesPerBlock, "slice") + " per block of the update kernel"});
    return facts;
}

std::vector<Fact> totalFacts(const Result& result) {
    std::vector<Fact> facts = byteFacts(result);
    std::ranges::move(sizingFacts(result), std::back_inserter(facts));
    return facts;
}

std::vector<Fact> allocationFacts(const Result& result) {
    std::vector<Fact> facts;
    if (const auto& record = result.allocation) {
        facts.push_back({"Device", record->device.id,
                         fmt::format("{}, {} free of {}", record->device.name, toText(record->device.free),
                                     toText(record->device.total))});
        facts.push_back({"Predicted use", toText(record->predictedDrop), toExactText(record->predictedDrop)});
        facts.push_back({"Measured use", toText(record->measuredDrop),
                         fmt::format("{}, in {:.2f} s", toExactText(record->measuredDrop), record->seconds)});
        const auto addTally = [&](const char* label, const std::optional<Tally>& tally) {
            if (tally) {
                facts.push_back({label, toText(tally->measured),
                                 tally->measured == tally->predicted
                                     ? "as predicted"
                                     : fmt::format("{}, against {} predicted", toExactText(tally->measured),
                                                   toExactText(tally->predicted))});
            }
        };
        addTally("Measured peak", record->peak);
        addTally(record->deviceSizes.empty() ? "Measured allocated" : "Arrays, with padding", record->allocated);
        addTally("Measured reserved", record->reserved);
        if (!record->allocatorSettings.empty())
            facts.push_back({"Allocator settings", "in force", record->allocatorSettings});
    }
    if (const auto& check = result.verification) {
        facts.push_back({"Written and read back", toText(check->checked), fmt::format("in {:.2f} s", check->seconds)});
        facts.push_back({result.map.pool().hasNamedPools() ? "Corrupted pages" : "Corrupted blocks",
                         grouped(check->corruptedBlocks), "", check->corruptedBlocks > 0 ? Ink::Error : Ink::Good});
        for (const Corruption& corruption : check->first) {
            facts.push_back(
                {"Overwritten", toText(corruption.bytes.size()),
                 fmt::format("{} by {}, at offset {}", blockText(result.map, corruption.victim),
                             blockText(result.map, corruption.writer), grouped(corruption.bytes.begin.count())),
                 Ink::Text, subjectOf(result.map, corruption.victim, corruption.bytes.begin)});
        }
    }
    return facts;
}

std::vector<Fact> groupFacts(const Pool& pool) {
    std::vector<Fact> facts;
    if (!pool.known.plan)
        return facts;
    facts.reserve(pool.groups.size());
    for (const Group& group : pool.groups) {
        facts.push_back({fmt::format("{}: {}", facts.size(), groupText(pool, group)),
                         group.unequalPages
                             ? fmt::format("{}{} in {}", pageMark(pool), toText(*group.unequalPages),
                                           counted(group.layers.size(), "page"))
                             : fmt::format("{} x {}{}", group.layers.size(), pageMark(pool), toText(group.pageSize)),
                         fmt::format("{}; {} for a request", layersText(group.layers),
                                     roomText(pool, group.space, keptBy(pool, group, pool.requestLength).blocks))});
    }
    return facts;
}

Fact factOf(const Derivation& derivation) {
    const std::string group = derivation.group ? fmt::format(", group {}", derivation.group->index) : "";
    return {derivation.label + group, derivation.value, derivation.working};
}

} // namespace kvatlas
