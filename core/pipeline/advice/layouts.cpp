// The ways to split a model over cards.
#include "base/text.h"
#include "pipeline/advice/search.h"

#include <algorithm>
#include <cmath>
#include <fmt/format.h>

namespace kvatlas::advising {
namespace {

/// With more cards, spreading the cache only in part would triple the plans and add nothing.
constexpr Count mostCardsForEverySpread = 16;

std::string priceOf(ParallelSplit from, ParallelSplit to) {
    std::vector<std::string> parts;
    if (to.context > from.context)
        parts.emplace_back("Each decoding step gathers attention results from several ranks, which adds latency.");
    if (to.attentionData > from.attentionData) {
        parts.emplace_back("Each attention rank has its own queue, prefix cache and copy of attention's weights, and a "
                           "request must fit in one of them.");
    }
    if (to.pipeline > from.pipeline)
        parts.emplace_back("A token passes the pipeline stages in turn, so one request is slower.");
    if (to.data > from.data)
        parts.emplace_back("Each data-parallel engine has its own queue and prefix cache.");
    if (to.tensor > from.tensor)
        parts.emplace_back(to.tensor > cardsInNode
                               ? "Every layer's all-reduce spans more cards than most nodes have."
                               : "Every layer's all-reduce spans more cards, which needs a fast link.");
    if (to.tensor < from.tensor && to.pipeline <= from.pipeline)
        parts.emplace_back("Fewer cards work on each request.");
    if (parts.empty())
        parts.emplace_back("Speed changes with the layout; measure it.");
    return joined(parts, " ");
}

/// Splitting the context leaves the weights where they are, and each doubling of the stages adds to the latency.
double upheavalOf(ParallelSplit from, ParallelSplit to) {
    if (to.cards() > from.cards())
        return 12;
    if (to.tensor == from.tensor && to.pipeline == from.pipeline && to.data == from.data)
        return to.attentionData == from.attentionData ? 3 : 4;
    const double moreStages = static_cast<double>(to.pipeline) / static_cast<double>(from.pipeline);
    return 5 + 2 * std::log2(std::max(moreStages, 1.0)) + (to.tensor > std::max(from.tensor, cardsInNode) ? 3 : 0);
}

} // namespace

Move moveTo(const Search& search, ParallelSplit split) {
    const ParallelSplit present = search.split();
    Move move{split.cards() == present.cards() ? fmt::format("split the cards as {}", toText(split))
                                               : fmt::format("use {}{}", counted(split.cards(), "card"),
                                                             split.cards() > 1 ? " as " + toText(split) : ""),
              priceOf(present, split), upheavalOf(present, split)};
    move.split = split;
    if (split == ParallelSplit{present.tensor, present.pipeline, present.data} && present.context > 1)
        move.title = "turn decode context parallelism off";
    move.settings = search.levers().settingsFor(split);
    // The sizes that are given for each stage cannot follow a change in their number.
    if (const auto& sizes = search.scenario().deviceGib;
        sizes && sizes->size() > 1 && split.pipeline != present.pipeline)
        move.settings.push_back({"--device-gib", fmt::to_string(std::ranges::min(*sizes))});
    if (search.scenario().rank >= split.tensor * split.pipeline)
        move.settings.push_back({"--rank", "0"});

    split.context = present.context;
    if (split != present && search.unfixed()) {
        std::ranges::copy(search.levers().unfixBudget().settings, std::back_inserter(move.settings));
        move.price += " Each card gets other weights, so the cache's size is left to the engine.";
    }
    return move;
}

Count copiesIn(const Result& result) {
    Count copies = 1;
    for (const Group& group : result.map.pool().groups)
        copies = std::max(copies, group.copies);
    return copies;
}

std::vector<std::pair<ParallelSplit, Trial>> tryLayouts(Search& search, Count cards, const Trial& from) {
    std::vector<std::pair<ParallelSplit, Trial>> layouts;
    const auto add = [&](ParallelSplit split) {
        std::optional<Trial> trial = split == search.split() ? from : search.attempt(from.with(moveTo(search, split)));
        const bool isAccepted = trial && trial->hangsOnMemory();
        if (isAccepted)
            layouts.emplace_back(split, std::move(*trial));
        return isAccepted;
    };
    for (Count tensor = cards; tensor > 0 && cards <= mostCardsTried; --tensor) {
        if (cards % tensor != 0 || search.model().queryHeads % tensor != 0)
            continue;
        for (Count stages = 1; stages <= std::min(cards / tensor, mostPipelineStages); ++stages) {
            const ParallelSplit split{tensor, stages, cards / tensor / stages};
            if (split.cards() != cards || !add(split))
                continue;
            const Count copies = copiesIn(*layouts.back().second.result);
            for (Count parts = copies; parts > 1; --parts) {
                const auto spread = copies % parts == 0 ? search.levers().spread(split, parts) : std::nullopt;
                if (spread && add(*spread) && cards > mostCardsForEverySpread)
                    break;
            }
        }
    }
    const auto isPresent = [&](const auto& layout) { return layout.first == search.split(); };
    if (cards == search.split().cards() && std::ranges::none_of(layouts, isPresent))
        add(search.split());
    return layouts;
}

Bytes duplicatedBytes(const Result& result) {
    const PlanReport& plan = result.plan;
    const std::vector<GroupUse> uses = groupUses(result.map);
    Bytes onRank;
    for (std::size_t index = 0; index < uses.size(); ++index) {
        const Bytes held = uses[index].payload * uses[index].heldBlocks;
        onRank += held - held / result.map.pool().groups[index].copies;
    }
    // Every stage has the same blocks, so the others are taken to follow the one shown by their layers.
    Count layers = 0;
    for (const PipelineStage& stage : plan.stages)
        layers += stage.layers;
    if (onRank.isZero() || layers == 0)
        return {};
    const Bytes onStage = onRank * (cardsOf(plan) / plan.pipelineParallel);
    return Bytes(scale(onStage.count(), layers, plan.stages.at(plan.rank / plan.tensorParallel).layers));
}

} // namespace kvatlas::advising
