#include "pipeline/compare/comparison.h"

#include "analysis/unknowns.h"
#include "base/scan.h"
#include "engines/engines.h"
#include "map/strides.h"
#include "map/wording.h"
#include "pipeline/replay/replay_findings.h"

#include <algorithm>
#include <tuple>

namespace kvatlas {
namespace {

std::vector<ChangeEffect> changesBetween(const Scenario& before, const Scenario& after) try {
    return findEngine(before.engine)->changesTo(*findEngine(after.engine), before);
} catch (const InputError&) { // A saved file can name an engine that this version does not know.
    return {};
}

Trend trendOf(const FindingChange& change) {
    if (!change.before || !change.after)
        return change.after ? Trend::New : Trend::Gone;
    const auto weight = [](const FindingChange::Side& side) {
        return std::tie(side.severity, side.bytes, side.regions);
    };
    const auto order = weight(*change.after) <=> weight(*change.before);
    return std::is_gt(order) ? Trend::Worse : std::is_lt(order) ? Trend::Better : Trend::Same;
}

std::vector<FindingChange> findingChanges(const Result& before, const Result& after) {
    std::vector<FindingChange> changes;
    const auto collect = [&](const Result& result, std::optional<FindingChange::Side> FindingChange::* member) {
        for (std::size_t index = 0; index < result.review.findings.size(); ++index) {
            const Finding& finding = result.review.findings[index];
            const auto known = std::ranges::find(changes, finding.rule, &FindingChange::rule);
            auto& side = (known == changes.end() ? changes.emplace_back(FindingChange{finding.rule}) : *known).*member;
            side = side.value_or(FindingChange::Side{index, finding.severity});
            side->bytes += finding.bytes;
            if (const auto regions = finding.figures.find("regions"); regions != finding.figures.end())
                side->regions += regions->second;
        }
    };
    collect(after, &FindingChange::after);
    collect(before, &FindingChange::before);
    // What the later side cannot be checked for has not gone. What the earlier cannot is new only if it is a fault.
    const auto isUnchecked = [](const Result& side, std::string_view rule) {
        return unknownFact(side.map, rule) || (isReplayRule(rule) && !side.replay) ||
               (rule == shortestHitRule && !side.scheduler);
    };
    std::erase_if(changes, [&](const FindingChange& change) {
        return change.after
                   ? !change.before && change.after->severity == Severity::Info && isUnchecked(before, change.rule)
                   : isUnchecked(after, change.rule);
    });
    const bool refusesAnew = before.refusal && after.refusal && before.refusal->name != after.refusal->name;
    for (FindingChange& change : changes)
        change.trend = refusesAnew && change.rule == "does-not-start" ? Trend::New : trendOf(change);
    std::ranges::stable_sort(changes, {}, [](const FindingChange& change) {
        return std::pair((change.after ? change.after : change.before)->severity == Severity::Info, change.trend);
    });
    return changes;
}

/// The stride of an axis of length 1 means nothing.
bool haveSameForm(const std::optional<TensorChange::Side>& left, const std::optional<TensorChange::Side>& right) {
    if (!left || !right)
        return !left && !right;
    const auto sameAxis = [](const Axis& one, const Axis& other) {
        return one == other || (one.kind == other.kind && one.count == 1 && other.count == 1);
    };
    return left->view.dtype == right->view.dtype && left->view.rowsPerBlock == right->view.rowsPerBlock &&
           std::ranges::equal(left->view.axes, right->view.axes, sameAxis);
}

void matchTensors(Comparison& comparison) {
    if (!comparison.knowsTensors())
        return;
    // Self- and cross-attention can share a layer number.
    std::map<std::tuple<int, bool, Role>, TensorChange> matched;
    const auto collect = [&](const MemoryMap& map, std::optional<TensorChange::Side> TensorChange::* member) {
        for (std::size_t index = 0; index < map.views().size(); ++index) {
            for (View& part : splitKeyValue(map.views()[index])) {
                TensorChange& change = matched[{part.layer, map.group(part.group).kind == GroupKind::Cross, part.role}];
                change.layers = {part.layer};
                change.role = part.role;
                change.*member = {ViewId{index}, std::move(part)};
            }
        }
    };
    collect(comparison.before->map, &TensorChange::before);
    collect(comparison.after->map, &TensorChange::after);
    for (const auto& entry : matched) {
        const TensorChange& change = entry.second;
        const auto alike = std::ranges::find_if(comparison.tensors, [&](const TensorChange& other) {
            return other.role == change.role && haveSameForm(other.before, change.before) &&
                   haveSameForm(other.after, change.after);
        });
        if (haveSameForm(change.before, change.after))
            ++comparison.equalTensors;
        else if (alike == comparison.tensors.end())
            comparison.tensors.push_back(change);
        else if (alike->layers.back() != change.layers.front())
            alike->layers.push_back(change.layers.front());
    }
}

Comparison comparePair(const NamedLayout& earlier, const NamedLayout& later, SideNames names) {
    const Result& before = *earlier.result;
    const Result& after = *later.result;
    Comparison comparison{.before = earlier.result,
                          .after = later.result,
                          .names = std::move(names),
                          .givenNames = {earlier.name, later.name},
                          .inputs = inputChanges(before.scenario, after.scenario),
                          .across = settingsAcross(before.scenario, after.scenario),
                          .rules = changesBetween(before.scenario, after.scenario),
                          .allocated = allocatedWaterfall(before.map, after.map),
                          .needed = neededWaterfall(before.map, after.map),
                          .findings = findingChanges(before, after)};
    matchTensors(comparison);
    const bool hasPools = before.map.pool().hasNamedPools() || after.map.pool().hasNamedPools();
    if (hasPools && !sideCountedAtPeak(comparison))
        comparison.requests = requestWaterfall(before, after);
    comparison.runs = comparedRuns(before, after, comparison.strideOrders().has_value());
    return comparison;
}

} // namespace

std::string_view Comparison::estimateMark() const {
    return std::max(sizeMark(before->map.pool()), sizeMark(after->map.pool()));
}

Severity Comparison::worstRegression() const {
    Severity worst = Severity::Info;
    for (const FindingChange& change : findings) {
        if (change.isRegression())
            worst = std::max(worst, change.after->severity);
    }
    return worst;
}

const Finding& Comparison::findingOf(const FindingChange& change) const {
    return change.after ? after->review.findings.at(change.after->first)
                        : before->review.findings.at(change.before->first);
}

std::optional<Count> Comparison::requestsOf(const Result& side, std::optional<Count> length) const {
    Pool pool = side.map.pool();
    pool.requestLength = length.value_or(pool.requestLength);
    if (sideCountedAtPeak(*this))
        pool.scheduling.reset();
    const std::optional<Count> each = requestsThatFit(pool);
    return each ? std::optional(checkedProduct(*each, side.plan.dataParallel.value_or(1))) : std::nullopt;
}

std::optional<SideNames> Comparison::strideOrders() const {
    for (const TensorChange& change : tensors) {
        if (!change.before || !change.after)
            continue;
        const auto old = layoutName(change.before->view);
        const auto now = layoutName(change.after->view);
        if (old && now && old != now)
            return SideNames{*old, *now};
    }
    return std::nullopt;
}

Comparison compare(std::shared_ptr<const Result> before, std::shared_ptr<const Result> after, const SideNames& names) {
    return compare({NamedLayout{names.before, std::move(before)}, NamedLayout{names.after, std::move(after)}}, 1);
}

Comparison compare(std::vector<NamedLayout> layouts, std::size_t picked) {
    const std::vector<std::string> names = layoutNames(layouts);
    Comparison comparison = comparePair(layouts.at(0), layouts.at(picked), {names[0], names[picked]});
    if (layouts.size() > 2)
        comparison.lineup = std::move(layouts);
    return comparison;
}

bool corruptsBlocks(const Result& result) {
    return (result.verification && result.verification->corruptedBlocks > 0) ||
           std::ranges::any_of(result.review.findings, [](const Finding& finding) {
               return finding.severity == Severity::Error &&
                      scan::isAmong(finding.rule, {"block-collision", "block-out-of-range"});
           });
}

bool countsOnlyPeaks(const Result& result) {
    const Pool& pool = result.map.pool();
    return !pool.scheduling && std::ranges::any_of(pool.groups, [&](const Group& group) {
        return group.demand.blocksWhileDecoding(pool.requestLength) < group.demand.blocksFor(pool.requestLength);
    });
}

std::optional<std::string> sideCountedAtPeak(const Comparison& comparison) {
    if (comparison.before->map.pool().scheduling && countsOnlyPeaks(*comparison.after))
        return comparison.names.after;
    if (comparison.after->map.pool().scheduling && countsOnlyPeaks(*comparison.before))
        return comparison.names.before;
    return std::nullopt;
}

} // namespace kvatlas
