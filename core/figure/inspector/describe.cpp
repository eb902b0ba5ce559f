#include "figure/inspector/describe.h"

#include "base/text.h"
#include "figure/inspector/agreement_facts.h"
#include "figure/overview/segments_figure.h"
#include "figure/scene/typeset.h"
#include "figure/wording/cache_use.h"
#include "figure/wording/pool_facts.h"
#include "figure/wording/result_facts.h"
#include "figure/wording/server_facts.h"
#include "figure/wording/view_form.h"
#include "map/strides.h"
#include "pipeline/verdict/causes.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

Section describeFinding(const Result& result, const Finding& finding) {
    constexpr std::size_t mostPairs = 6;
    Section section{finding.title, {finding.message}};
    if (!finding.advice.empty())
        section.paragraphs.push_back(finding.advice);
    section.facts.push_back({std::string(titleOf(finding.severity)), finding.rule, "", inkOf(finding.severity)});
    if (!finding.bytes.isZero()) {
        section.facts.push_back(
            {"Size", sizeText(result, finding),
             finding.rule == "does-not-start" ? "" : Budgeted(result.map.pool()).exact(finding.bytes)});
    }
    if (!finding.buffers.empty())
        section.facts.push_back({"Buffers", grouped(finding.buffers.size())});
    for (std::size_t index = 0; index < std::min(mostPairs, finding.collisions.size()); ++index) {
        const Collision& pair = finding.collisions[index];
        section.facts.push_back({fmt::format("Pair {}", index + 1), toText(pair.bytes.size()),
                                 fmt::format("{} and {}, at offset {}", blockText(result.map, pair.first),
                                             blockText(result.map, pair.second), grouped(pair.bytes.begin.count())),
                                 Ink::Text, subjectOf(result.map, pair.first, pair.bytes.begin)});
    }
    return section;
}

Section describeCategory(const Result& result, Category category) {
    const Budgeted budgeted(result.map.pool());
    const Bytes size = result.ledger[category];
    Section section{std::string(titleOf(category)),
                    {std::string(meaningOf(category))},
                    {{"In the whole cache", budgeted(size), budgeted.exact(size)},
                     {"Share", budgeted(percentText(size, result.ledger.total())), ledgerBasis(result.map.pool())}}};
    const CacheUse use = cacheUseOf(result);
    const auto part = std::ranges::find(use.parts, Subject{.category = category}, &CachePart::subject);
    if (const Bytes own = part == use.parts.end() ? Bytes() : part->size; own != size)
        section.facts.push_back({"Counted apart", budgeted(size - own),
                                 category == Category::Tables ? "as empty" : "as copies of other ranks, or as unsafe"});
    return section;
}

std::string viewTitle(const View& view, Role role) {
    return fmt::format("Layer {}, {}", view.layer, titleOf(role));
}

Section describeByte(const MemoryMap& map, const Subject& subject) {
    const MappedBuffer& buffer = map.buffer(*subject.buffer);
    const Bytes offset = *subject.offset;
    Section section{subject.category ? std::string(titleOf(*subject.category))
                                     : fmt::format("Buffer {}", subject.buffer->index)};
    if (std::ranges::any_of(buffer.unmapped, [&](ByteRange range) { return range.contains(offset); }))
        section.paragraphs.emplace_back("This address is reserved, and has no memory behind it.");
    if (subject.block) {
        const std::string_view noun = idNoun(map.pool(), subject.group ? map.group(*subject.group).space : mainSpace);
        std::string note =
            *subject.block == 0 ? fmt::format("the null {}, never handed out", noun) : "the scheduler's id";
        section.facts.push_back({capitalised(noun), grouped(*subject.block), std::move(note)});
    }
    const View* view = subject.view ? &map.view(*subject.view) : nullptr;
    if (const auto element = view ? elementAt(*view, offset) : std::nullopt) {
        section.title = viewTitle(*view, view->role);
        for (std::size_t index = 0; index < view->axes.size(); ++index) {
            const Axis& axis = view->axes[index];
            const Count at = (*element)[index];
            const std::string note = at >= axis.count - axis.padding ? "padding" : "";
            if (axis.kind == AxisKind::KeyValue)
                section.title = viewTitle(*view, at == 0 ? Role::Key : Role::Value);
            else if (axis.kind == AxisKind::Block && view->rowsPerBlock > 1 && map.pool().hasNamedPools())
                section.facts.push_back({"Row", grouped(at), grouped(view->rowsPerBlock) + " to a page"});
            else if (axis.kind == AxisKind::Block && view->rowsPerBlock > 1)
                section.facts.push_back(
                    {"Kernel block", grouped(at), "the kernel's id; " + grouped(view->rowsPerBlock) + " to a block"});
            else if (axis.kind == AxisKind::Token || axis.kind == AxisKind::Head)
                section.facts.push_back({axis.kind == AxisKind::Token ? "Token" : "Head", grouped(at), note});
        }
    }
    section.facts.push_back(
        {"Offset", toExactText(offset), fmt::format("{} into buffer {}", toText(offset), subject.buffer->index)});
    if (buffer.address)
        section.facts.push_back({"Address", toText(*buffer.address + offset)});
    for (const ViewId id : map.viewsOf(*subject.buffer)) {
        const View& other = map.view(id);
        const auto element = id == subject.view ? std::nullopt : elementAt(other, offset);
        if (!element)
            continue;
        const Count block = (*element)[other.blockAxis()] / other.rowsPerBlock;
        const IdSpace space = map.group(other.group).space;
        const bool takesTurns = view != nullptr && map.pool().isInArena(space) && map.group(view->group).space != space;
        const bool collides = view != nullptr && !takesTurns && !other.borrowedFrom && !view->borrowedFrom &&
                              (block != subject.block || other.group == view->group);
        const std::string_view note = collides     ? "collides: both can be live at once"
                                      : takesTurns ? "when the arena gives these bytes to its pool"
                                                   : "";
        section.facts.push_back({fmt::format("Also layer {}, {}", other.layer, titleOf(other.role)),
                                 fmt::format("{} {}", idNoun(map.pool(), space), grouped(block)), std::string(note),
                                 collides ? Ink::Error : Ink::Text});
    }
    return section;
}

/// Where the id lies in the first layer of each group.
Section describeBlock(const MemoryMap& map, Count block) {
    Section section{"Block " + grouped(block),
                    {block == 0
                         ? "The null block, which is never handed out."
                         : "One group holds this id at a time, and then it names a page in each of its layers."}};
    if (map.pool().hasNamedPools()) {
        section = {"Index " + grouped(block),
                   {block == 0
                        ? "Each pool keeps this index for padding, and never hands it out."
                        : "Each pool hands this index out by itself, and it names bytes in each of its layers."}};
    }
    for (std::size_t index = 0; index < map.views().size(); ++index) {
        const View& whole = map.views()[index];
        const std::vector<int>& layers = map.group(whole.group).layers;
        if (layers.empty() || whole.layer != layers.front() || block >= whole.blockCount())
            continue;
        for (const View& view : splitKeyValue(whole)) {
            const Bytes offset = view.offset + view.blockStride() * block;
            section.facts.push_back(
                {viewTitle(view, view.role), toText(view.bytesPerBlock()),
                 fmt::format("at offset {} of buffer {}", grouped(offset.count()), view.buffer.index), Ink::Text,
                 subjectOf(map, {ViewId{index}, block}, offset)});
        }
    }
    return section;
}

Section describeView(const MemoryMap& map, const View& view) {
    std::vector<std::string> factors;
    for (const Axis& axis : view.storedAxes()) {
        const bool isBlock = axis.kind == AxisKind::Block;
        if (!isBlock || view.rowsPerBlock > 1)
            factors.push_back(grouped(isBlock ? view.rowsPerBlock : axis.count));
    }
    factors.push_back(toText(sizeOf(view.dtype)));
    Section section{viewTitle(view, view.role) + " tensor"};
    if (view.overlapsItself)
        section.paragraphs.emplace_back(
            "It overlaps itself on purpose: each window is the last one, moved on by a token.");
    const std::optional<std::string> layout = layoutName(view);
    const std::string noun(idNoun(map.pool(), map.group(view.group).space));
    section.facts = {
        {"Shape", shapeText(map.pool(), view), axesText(map.pool(), view)},
        {"Strides", stridesText(map.pool(), view),
         map.pool().known.placement ? "in elements" + (layout ? "; " + *layout : "") : "JAX does not tell"},
        {"Type", std::string(nameOf(view.dtype))},
        {"One " + noun, toExactText(view.bytesPerBlock()), joined(factors, " x ")},
        {capitalised(noun) + " stride", toExactText(view.blockStride())},
        {"Longest run", toText(footprintOf(view).run)}};
    if (view.guaranteedAlignment)
        section.facts.push_back({"Guaranteed alignment", toText(*view.guaranteedAlignment)});
    if (view.borrowedFrom)
        section.facts.push_back({"Reads the cache of", fmt::format("layer {}", *view.borrowedFrom)});
    return section;
}

Section describeTable(const MemoryMap& map, BufferId id) {
    const Budgeted budgeted(map.pool());
    const MappedBuffer& buffer = map.buffer(id);
    const Table& table = map.tableOf(id).value();
    constexpr Names<3> meanings = {"A row for each request, which lists where each of its tokens is stored.",
                                   "The indices of a pool that no request holds.",
                                   "What the engine looks up for each request, token or layer."};
    Section section{fmt::format("Buffer {}: {}", id.index, kindText(table.kind)),
                    {std::string(meanings.at(static_cast<std::size_t>(table.kind)))},
                    {{"Name", table.name},
                     {"Size", budgeted(buffer.size), budgeted.exact(buffer.size)},
                     {"Entries", budgeted(shapeText(table))}}};
    if (buffer.address)
        section.facts.push_back({"Starts at", toText(*buffer.address)});
    return section;
}

Section describeBuffer(const MemoryMap& map, BufferId id) {
    if (map.tableOf(id))
        return describeTable(map, id);
    const Budgeted budgeted(map.pool());
    const MappedBuffer& buffer = map.buffer(id);
    const PlannedTensor& tensor = map.pool().tensors.at(buffer.tensor.index);
    Section section{fmt::format("Buffer {}", id.index)};
    if (buffer.isConcatenation)
        section.paragraphs.emplace_back("A copy, made by concatenating other tensors.");
    section.facts = {{"Size", budgeted(buffer.memoryBytes()), budgeted.exact(buffer.memoryBytes())},
                     {"Holds", rolesText(map, id), map.pool().known.strides ? layersText(map, id) : ""},
                     {"Starts at", buffer.address ? toText(*buffer.address) : std::string(unknownText),
                      buffer.address                              ? ""
                      : map.provenance() == Provenance::Predicted ? "a prediction has no addresses"
                      : !map.pool().known.placement               ? "JAX does not tell"
                                                                  : ""}};
    if (const Knowledge& known = map.pool().known; known.sharing && known.strides) {
        section.facts.push_back({fmt::format("Planned tensor {}", buffer.tensor.index), budgeted(tensor.size),
                                 "for " + layersText(tensor.sharedBy)});
    }
    if (buffer.isReservation()) {
        section.facts.push_back({"Addresses", budgeted(buffer.size),
                                 fmt::format("reserved; memory is mapped only for {} of blocks",
                                             counted(buffer.segments.size(), "segment"))});
    }
    if (buffer.requested)
        section.facts.push_back({"Asked for", toText(*buffer.requested), toExactText(*buffer.requested)});
    const std::vector<ViewId>& views = map.viewsOf(id);
    const IdSpace space = views.empty() ? mainSpace : map.group(map.view(views.front()).group).space;
    const Count blocks = space == mainSpace ? map.pool().plannedBlocks : map.pool().blocksIn(space);
    const Bytes payload = buffer.bodyBytes();
    if (blocks > 0 && payload.count() % blocks == 0 && !buffer.requested) {
        section.facts.front().note +=
            fmt::format("{}{} x {}", section.facts.front().note.empty() ? "" : " = ",
                        budgeted(counted(blocks, idNoun(map.pool(), space))), toExactText(payload / blocks));
        if (!buffer.slack.empty())
            section.facts.front().note += fmt::format(" + {} of slack", toText(buffer.slackBytes()));
        if (!buffer.uncovered.empty())
            section.facts.front().note += fmt::format(" + {} in no view", toText(buffer.uncoveredBytes()));
    }
    if (!buffer.slack.empty())
        section.facts.push_back({"Slack", toText(buffer.slackBytes()), budgeted.exact(buffer.slackBytes())});
    return section;
}

Section describeGroup(const Result& result, GroupId id) {
    const Group& group = result.map.group(id);
    const Count length = result.map.pool().requestLength;
    Section section{fmt::format("Group {}: {}", id.index, groupText(result.map.pool(), group))};
    const std::string noun(idNoun(result.map.pool(), group.space));
    section.facts = {{"Layers", grouped(layerCount(group)), layersText(group.layers)}};
    for (const Derivation& derivation : result.plan.derivations) {
        if (derivation.group == id)
            section.facts.push_back({derivation.label, derivation.value, derivation.working});
    }
    if (!result.map.pool().known.plan) {
        section.paragraphs.emplace_back("The source has no plan, so this group is a guess from the shapes.");
        return section;
    }
    // The plan's arithmetic, where there is any, has the page and the longest request.
    const bool isDerived = section.facts.size() > 1;
    if (!isDerived)
        section.facts.push_back(
            {"Page", toText(group.pageSize), toExactText(group.pageSize) + " for one " + noun + " of one layer"});
    if (!isDerived || length != result.plan.maxModelLen)
        section.facts.push_back({capitalised(noun) + "s for a request", grouped(group.demand.blocksFor(length)),
                                 "of " + counted(length, "token") + ", at its peak"});
    return section;
}

std::vector<Section> describeParts(const Result& result, const Subject& subject) {
    const MemoryMap& map = result.map;
    std::vector<Section> sections;
    if (subject.finding)
        sections.push_back(describeFinding(result, withConsequences(result, *subject.finding).finding));
    if (subject.buffer && subject.offset)
        sections.push_back(describeByte(map, subject));
    else if (subject.block && !subject.view && !subject.category)
        sections.push_back(describeBlock(map, *subject.block));
    if (subject.category)
        sections.push_back(describeCategory(result, *subject.category));
    if (subject.view)
        sections.push_back(describeView(map, map.view(*subject.view)));
    if (subject.group)
        sections.push_back(describeGroup(result, *subject.group));
    if (subject.buffer)
        sections.push_back(describeBuffer(map, *subject.buffer));
    if (subject.buffer && result.allocation && subject.buffer->index < result.allocation->deviceSizes.size()) {
        const Bytes size = result.allocation->deviceSizes[subject.buffer->index];
        sections.back().facts.push_back({"On the device", toText(size), toExactText(size) + ", padding included"});
    }
    return sections;
}

} // namespace

std::vector<Section> describe(const Result& result, const Subject& subject) {
    // A request has no bytes of its own; the Timeline tells of it.
    if (!subject.isEmpty() && !subject.request)
        return describeParts(result, subject);
    std::vector<Section> sections;
    if (result.allocation) {
        constexpr std::size_t mostFacts = 12;
        std::vector<Fact> facts = allocationFacts(result);
        facts.resize(std::min(facts.size(), mostFacts));
        sections.push_back({"On real memory", {}, std::move(facts)});
    }
    if (const std::optional<ServerState>& server = result.observation.server)
        sections.push_back({std::string(serverTitle), {capitalised(readingText(*server)) + '.'}, serverFacts(*server)});
    if (Section checks = describeAgreement(result); !checks.facts.empty())
        sections.push_back(std::move(checks));
    if (std::vector<Fact> sizing = sizingFacts(result); !sizing.empty())
        sections.push_back({"The cache", {}, std::move(sizing)});
    if (std::vector<Fact> pools = poolFacts(result.map.pool()); !pools.empty())
        sections.push_back({"Pools", {}, std::move(pools)});
    if (std::vector<Fact> tables = tableFacts(result.map); !tables.empty())
        sections.push_back({"Tables", {}, std::move(tables)});
    if (result.snapshot)
        sections.push_back({"PyTorch's allocator", {}, snapshotFacts(*result.snapshot)});
    for (Section& section : describeDerivations(result))
        sections.push_back(std::move(section));
    sections.push_back({"Totals", {}, byteFacts(result)});
    if (!result.plan.adoptionTerms.empty())
        sections.push_back({"What an engine must accept", result.plan.adoptionTerms});
    if (std::vector<std::string> notes = remarksOn(result); !notes.empty())
        sections.push_back({"Notes", std::move(notes)});
    return sections;
}

std::vector<Section> describeDerivations(const Result& result) {
    std::vector<Section> sections(namesOf(Topic()).size());
    for (const Derivation& derivation : result.plan.derivations) {
        Section& section = sections.at(static_cast<std::size_t>(derivation.topic));
        section.title = derivation.topic == Topic::Blocks && result.map.pool().hasNamedPools()
                            ? "Pools"
                            : titleOf(derivation.topic);
        const std::string group = derivation.group ? fmt::format(", group {}", derivation.group->index) : "";
        section.facts.push_back({derivation.label + group, derivation.value, derivation.working});
    }
    std::erase_if(sections, [](const Section& section) { return section.facts.empty(); });
    return sections;
}

std::string plainText(const Section& section) {
    constexpr std::size_t columns = 72;
    std::vector<std::string> lines{printable(section.title)};
    for (const std::string& paragraph : section.paragraphs)
        lines.push_back(joined(wrapToColumns(paragraph, columns), "\n"));
    for (const Fact& fact : section.facts)
        lines.push_back(printable(fact.label + ": " + fact.value + (fact.note.empty() ? "" : "  · " + fact.note)));
    return joined(lines, "\n");
}

std::string tooltipText(const Result& result, const Subject& subject) {
    constexpr std::size_t mostFacts = 9;
    std::vector<Section> sections = describeParts(result, subject);
    if (sections.empty())
        return "";
    Section& section = sections.front();
    section.paragraphs.resize(std::min<std::size_t>(section.paragraphs.size(), 1));
    section.facts.resize(subject.finding ? 0 : std::min(section.facts.size(), mostFacts));
    return plainText(section);
}

} // namespace kvatlas
