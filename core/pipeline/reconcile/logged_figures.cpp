#include "pipeline/reconcile/logged_figures.h"

#include "base/text.h"

#include <cmath>
#include <fmt/core.h>
#include <map>
#include <set>
#include <utility>

namespace kvatlas {
namespace {

struct FigureWording {
    Logged name;
    std::string_view label;
    Quantity quantity;     ///< Of the plan's derivation, which has the working.
    std::string_view unit; ///< Only those with a unit have decimals.
};

constexpr std::array<FigureWording, namesOf(Logged()).size()> figureWordings = {{
    {Logged::Blocks, "Blocks", Quantity::Blocks, ""},
    {Logged::Tokens, "KV cache size in tokens", Quantity::LoggedTokens, ""},
    {Logged::Concurrency, "Maximum concurrency", Quantity::LoggedConcurrency, "x"},
    {Logged::LongestThatFits, "Longest that fits", Quantity::LongestThatFits, ""},
    {Logged::NeededGib, "Needed for one request", Quantity::NeededBytes, " GiB"},
    {Logged::MaxModelLen, "Longest request", Quantity::MaxModelLen, ""},
    {Logged::BlockSize, "Block size", Quantity::BlockSize, ""},
    {Logged::StatePadding, "State padding", Quantity::StatePadding, "%"},
    {Logged::PaddingLayers, "Padding layers", Quantity::PaddingLayers, ""},
    {Logged::RegisteredBytes, "Registered bytes", Quantity::TensorSize, ""},
    {Logged::WindowTokens, "Window pool's tokens", Quantity::Other, ""},
    {Logged::StateSlots, "State slots", Quantity::Other, ""},
    {Logged::RunningRequests, "Most running requests", Quantity::Other, ""},
    {Logged::KvGib, "KV pool", Quantity::Other, " GiB"},
    {Logged::WindowGib, "Window pool", Quantity::Other, " GiB"},
    {Logged::StateGib, "State pool", Quantity::Other, " GiB"},
}};

std::optional<double> inHundredths(std::optional<double> value) {
    return value ? parseFinite(fmt::format("{:.2f}", *value)) : std::nullopt;
}

std::optional<double> asReal(std::optional<Count> count) {
    return count ? std::optional(static_cast<double>(*count)) : std::nullopt;
}

/// The engine logs one line for each kind of layer. Of the kind that has the logged count, or else of all together.
Count paddingLayersLike(double logged, const Pool& pool) {
    std::size_t places = 0;
    for (const Group& group : pool.groups)
        places = std::max(places, group.layers.size());
    std::map<std::pair<GroupKind, std::optional<Count>>, Count> byKind;
    Count all = 0;
    for (const Group& group : pool.groups) {
        byKind[{group.kind, group.demand.tokenCap}] += places - group.layers.size();
        all += places - group.layers.size();
    }
    const auto same = std::ranges::find_if(byKind, [&](const auto& kind) { return asReal(kind.second) == logged; });
    return same == byKind.end() ? all : same->second;
}

/// The first group with a pool of its own that keeps states, or else that keeps tokens. Null if there is none.
const Group* groupApart(const Pool& pool, bool keepsStates) {
    const auto found = std::ranges::find_if(pool.groups, [&](const Group& group) {
        return group.space != mainSpace && (group.kind == GroupKind::Mamba) == keepsStates;
    });
    return found == pool.groups.end() ? nullptr : &*found;
}

/// The tokens or slots that can be handed out.
std::optional<double> roomOfGroup(const Group* group, const Pool& pool) {
    if (group == nullptr)
        return std::nullopt;
    return asReal(checkedProduct(pool.blocksIn(group->space) - 1,
                                 group->kind == GroupKind::Mamba ? 1 : group->demand.tokensPerBlock));
}

/// Of the model's own layers in an id space. A draft's are numbered on from those.
double gibOfLayers(IdSpace space, const PlanReport& report, const Pool& pool) {
    Count modelLayers = 0;
    for (const PipelineStage& stage : report.stages)
        modelLayers += stage.layers;
    std::set<int> layers;
    for (const Group& group : pool.groups) {
        if (group.space == space)
            layers.insert(group.layers.begin(), group.layers.end());
    }
    Bytes total;
    for (const PlannedTensor& tensor : pool.tensors) {
        if (!tensor.sharedBy.empty() && layers.contains(tensor.sharedBy.front()) &&
            std::cmp_less(tensor.sharedBy.front(), modelLayers))
            total += tensor.size;
    }
    return total.toDouble() / GiB.toDouble();
}

} // namespace

bool isPoolSize(Logged name) {
    return name == Logged::KvGib || name == Logged::WindowGib || name == Logged::StateGib;
}

bool agreesWith(const LoggedFigure& figure, std::optional<double> predicted) {
    // A pool's size is the sum of two, each rounded to 0.01 GiB.
    return predicted && std::abs(*predicted - figure.value) <= (isPoolSize(figure.name) ? 0.0101 : 0);
}

std::optional<double> predictedFigure(const LoggedFigure& figure, const CachePlan& plan) {
    const PlanReport& report = plan.report;
    const Pool& pool = plan.recipe.pool;
    switch (figure.name) {
    case Logged::Blocks:
        return asReal(pool.numBlocks);
    case Logged::Tokens:
        return asReal(report.kvCacheTokens);
    case Logged::Concurrency:
        return inHundredths(report.maxConcurrency);
    case Logged::LongestThatFits:
        return asReal(report.maxModelLenThatFits);
    case Logged::NeededGib:
        return report.neededBytes ? inHundredths(report.neededBytes->toDouble() / GiB.toDouble()) : std::nullopt;
    case Logged::MaxModelLen:
        return asReal(report.maxModelLen);
    case Logged::BlockSize:
        return asReal(report.blockSize);
    case Logged::StatePadding:
        return inHundredths(report.loggedPaddingPercent);
    case Logged::PaddingLayers:
        return asReal(paddingLayersLike(figure.value, pool));
    case Logged::RegisteredBytes:
        return pool.plannedBytes().toDouble();
    case Logged::WindowTokens:
        return roomOfGroup(groupApart(pool, false), pool);
    case Logged::StateSlots:
        return roomOfGroup(groupApart(pool, true), pool);
    case Logged::RunningRequests:
        return asReal(pool.requestSlots);
    case Logged::KvGib:
        return gibOfLayers(mainSpace, report, pool);
    case Logged::WindowGib:
        if (const Group* group = groupApart(pool, false))
            return gibOfLayers(group->space, report, pool);
        break;
    case Logged::StateGib:
        if (const Group* group = groupApart(pool, true))
            return (group->blockBytes() * pool.blocksIn(group->space)).toDouble() / GiB.toDouble();
        break;
    }
    return std::nullopt;
}

Check checkFigure(const LoggedFigure& figure, const CachePlan& plan) {
    const PlanReport& report = plan.report;
    const FigureWording& wording = *std::ranges::find(figureWordings, figure.name, &FigureWording::name);
    const auto text = [&](double value) {
        return wording.unit.empty() ? grouped(static_cast<Count>(std::clamp(value, 0.0, 0x1p63)))
                                    : fmt::format("{:.2f}{}", value, wording.unit);
    };
    const std::optional<double> predicted = predictedFigure(figure, plan);
    const auto derived = std::ranges::find(report.derivations, wording.quantity, &Derivation::quantity);
    std::string working =
        derived == report.derivations.end() || wording.quantity == Quantity::Other ? "" : derived->working;
    if (figure.name == Logged::RegisteredBytes)
        working = counted(plan.recipe.pool.tensors.size(), "tensor") + (working.empty() ? "" : " of " + working);
    return {std::string(nameOf(figure.name)),
            fmt::format("{}{}{}", wording.label, figure.rank ? fmt::format(", rank {}", *figure.rank) : "",
                        figure.line > 0 ? fmt::format(" (line {})", figure.line) : ""),
            text(figure.value),
            predicted ? text(*predicted) : "none",
            std::move(working),
            agreesWith(figure, predicted)};
}

} // namespace kvatlas
