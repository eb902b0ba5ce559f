#include "pipeline/compare/change_headline.h"

#include "base/scan.h"
#include "base/text.h"
#include "map/wording.h"
#include "pipeline/advice/advice.h"

#include <array>
#include <fmt/core.h>

namespace kvatlas {
namespace {

/// What is said of the later side. The verbs have it for their subject, and the faults have their own.
struct ChangeClauses {
    std::vector<std::string> gains;
    std::vector<std::string> losses;
    std::vector<std::string> faults;

    void add(bool isGain, std::string text) { (isGain ? gains : losses).push_back(std::move(text)); }
    [[nodiscard]] bool isEmpty() const { return gains.empty() && losses.empty() && faults.empty(); }
};

struct FaultWords {
    std::string_view rule;
    std::string_view has;
    std::string_view keeps;
    std::string_view cures;
};

constexpr std::array<FaultWords, 9> faultWords = {{
    {"block-collision", "its blocks overwrite each other", "its blocks still overwrite each other",
     "stops blocks from overwriting each other"},
    {"block-out-of-range", "its block ids point outside the cache", "its block ids still point outside the cache",
     "keeps every block inside the cache"},
    {"duplicate-allocation", "it duplicates shared tensors", "it still duplicates shared tensors",
     "allocates each shared tensor once"},
    {"over-budget", "its cache is over the budget", "its cache is still over the budget", "stays within the budget"},
    {"transfer-misaligned", "its transfer regions are not aligned", "its transfer regions are still not aligned",
     "aligns its transfer regions"},
    {"too-many-regions", "it has too many regions to register", "it still has too many regions to register",
     "has few enough regions to register"},
    {"stale-blocks", "it saves blocks before they are written", "it still saves blocks before they are written",
     "saves blocks only once they are written"},
    {"too-close-to-call", "it may not start", "it still may not start", "is sure to start"},
    {"no-request-fits", "no request fits", "still no request fits", "has room for a request"},
}};

std::optional<Trend> trendOfRule(const Comparison& comparison, std::string_view rule) {
    const auto change = std::ranges::find(comparison.findings, rule, &FindingChange::rule);
    return change == comparison.findings.end() ? std::nullopt : std::optional(change->trend);
}

std::string heldText(const Comparison& comparison, const Result& result, bool withLength) {
    const Pool& pool = result.map.pool();
    const Count engines = result.plan.dataParallel.value_or(1);
    return fmt::format("{}{}{}{}", estimateMark(pool), counted(comparison.requestsOf(result).value_or(0), "request"),
                       withLength ? " of " + counted(pool.requestLength, "token") : "",
                       engines > 1 ? fmt::format(" over its {} engines", engines) : "");
}

void sayCapacity(ChangeClauses& clauses, const Comparison& comparison) {
    const Result& before = *comparison.before;
    const Result& after = *comparison.after;
    const Pool& old = before.map.pool();
    const Pool& now = after.map.pool();
    if (after.refusal) {
        clauses.add(false, before.refusal    ? "still does not start"
                           : old.known.start ? "does not start, unlike " + spokenNames(comparison).before
                                             : "does not start");
        return;
    }
    if (before.refusal && now.known.start)
        clauses.add(true, "starts");
    // Requests whose blocks are overwritten are not held.
    if (!now.known.plan || corruptsBlocks(after))
        return;
    if (!requestsThatFit(now)) {
        if (requestsThatFit(old))
            clauses.add(false, "keeps no cache");
        return;
    }
    if (before.refusal || !requestsThatFit(old) || corruptsBlocks(before)) {
        clauses.add(true, "holds " + heldText(comparison, after, true));
        return;
    }
    const bool sameLength = old.requestLength == now.requestLength;
    const Count had = comparison.requestsOf(before).value_or(0);
    const Count has = comparison.requestsOf(after).value_or(0);
    if (!sameLength || had != has) {
        clauses.add(has > had || !sameLength,
                    fmt::format("holds {} in place of {}", heldText(comparison, after, true),
                                sameLength ? fmt::format("{}{}", estimateMark(old), grouped(had))
                                           : heldText(comparison, before, true)));
    }
}

/// A lower cap frees memory, so more requests fit although fewer run.
void sayCap(ChangeClauses& clauses, const Comparison& comparison) {
    const std::optional<Load> old = loadOf(*comparison.before);
    const std::optional<Load> now = loadOf(*comparison.after);
    if (old && now && now->scheduled &&
        now->scheduled->requests < (old->scheduled ? old->scheduled->requests : old->requests))
        clauses.add(false,
                    fmt::format("runs only {} at once ({})", grouped(now->scheduled->requests), now->scheduled->flag));
}

/// Fewer bytes are a saving only if as much is held in them.
bool savesBytes(const Comparison& comparison) {
    const std::optional<Count> had = comparison.requestsOf(*comparison.before);
    const Count length = comparison.before->map.pool().requestLength;
    return had && comparison.allocated.after < comparison.allocated.before && !comparison.after->refusal &&
           length == comparison.after->map.pool().requestLength && comparison.requestsOf(*comparison.after) >= had;
}

/// A budget that was set otherwise must not pass for the work of another change.
std::string budgetAside(const Comparison& comparison) {
    const Pool& old = comparison.before->map.pool();
    const Pool& now = comparison.after->map.pool();
    if (!old.budget || !now.budget || old.budgetIsEstimate || now.budgetIsEstimate || comparison.inputs.size() < 2 ||
        now.budget->distanceTo(*old.budget) <= *old.budget / 100)
        return "";
    return fmt::format(" (its budget is {} {})", toText(now.budget->distanceTo(*old.budget)),
                       *now.budget > *old.budget ? "larger" : "smaller");
}

/// Unless it is less than one part in `leastShare`. Returns whether it said a fall.
bool saySize(ChangeClauses& clauses, const Comparison& comparison, Count leastShare) {
    const Waterfall& sizes = comparison.allocated;
    const Bytes change = sizes.after.distanceTo(sizes.before);
    if (change.isZero() || sizes.before.isZero() || sizes.after.isZero() || change < sizes.before / leastShare)
        return false;
    const std::string size = fmt::format("{}{}", comparison.estimateMark(), toText(change));
    if (savesBytes(comparison)) {
        clauses.add(true, "saves " + size + budgetAside(comparison));
        return true;
    }
    // Memory that buys requests is no loss, and memory that is given up with them no gain.
    const bool isMore = sizes.after > sizes.before;
    const bool hasMoreRoom = comparison.requestsOf(*comparison.after) > comparison.requestsOf(*comparison.before);
    clauses.add(isMore ? hasMoreRoom && clauses.losses.empty() : clauses.losses.empty(),
                fmt::format("{} {} {}{}", comparison.sizeBasis() == SizeBasis::Planned ? "plans" : "allocates", size,
                            isMore ? "more" : "less", budgetAside(comparison)));
    return !isMore;
}

void sayRuns(ChangeClauses& clauses, const Comparison& comparison) {
    const std::optional<SideNames> orders = comparison.strideOrders();
    const std::optional<ComparedRuns>& runs = comparison.runs;
    const bool runsDiffer = runs && runs->before.runs != runs->after.runs;
    const bool isGain = !runsDiffer || runs->after.runs < runs->before.runs;
    if (orders && (!runsDiffer || orders->after != comparison.names.after))
        clauses.add(isGain, orders->after == comparison.names.after
                                ? "stores tokens and heads in the other order"
                                : fmt::format("stores {} in place of {}", orders->after, orders->before));
    if (runsDiffer && (orders || !runs->isDecodeAssumed))
        clauses.add(isGain, fmt::format("moves a request in {} in place of {}", counted(runs->after.runs, "run"),
                                        grouped(runs->before.runs)));
}

/// Returns whether it spoke of the limit.
bool sayScratch(ChangeClauses& clauses, const Comparison& comparison) {
    const EngineLimits& old = comparison.before->map.pool().limits;
    const EngineLimits& now = comparison.after->map.pool().limits;
    const std::optional<Count> had = comparison.before->plan.slicesPerBlock;
    const std::optional<Count> has = comparison.after->plan.slicesPerBlock;
    if (!has || !now.scratchNeeded || !now.scratchLimit)
        return false;
    const bool fits = *now.scratchNeeded <= *now.scratchLimit;
    const bool fitted = old.scratchNeeded <= old.scratchLimit;
    if (fits && fitted && (!had || had == has))
        return false;
    clauses.add(fits, fmt::format("copies {} at a time{} ({}{} the scratch limit of {})", counted(*has, "slice"),
                                  had && had != has ? " in place of " + grouped(*had) : "", toText(*now.scratchNeeded),
                                  fits ? ", within" : ", over", toText(*now.scratchLimit)));
    return true;
}

void sayFault(ChangeClauses& clauses, const Comparison& comparison, const FindingChange& change) {
    const Finding& finding = comparison.findingOf(change);
    const auto words = std::ranges::find(faultWords, change.rule, &FaultWords::rule);
    // A collision that could not be decided has the rule's name, but is no error.
    const bool hasWords =
        words != faultWords.end() && (change.rule != "block-collision" || finding.severity == Severity::Error);
    const std::string title = scan::lowered(finding.title.substr(0, 1)) + std::string(scan::from(finding.title, 1));
    if (change.trend == Trend::Gone)
        clauses.add(true, hasWords ? std::string(words->cures) : fmt::format("ends the fault that {}", title));
    else if (change.trend == Trend::New)
        clauses.faults.push_back(hasWords ? std::string(words->has) : title);
    else if (change.trend == Trend::Worse || finding.severity == Severity::Error)
        clauses.faults.push_back(hasWords ? std::string(words->keeps) : title + " as before");
}

void sayFaults(ChangeClauses& clauses, const Comparison& comparison, bool saidFall, bool saidScratch) {
    constexpr std::size_t mostClauses = 2;
    ChangeClauses said;
    for (const FindingChange& change : comparison.findings) {
        // The caveats say what is not modelled. Duplicates are why their cache is over its budget, and beside a new
        // fault the saving stands for their end.
        const bool isSaid = scan::isAmong(change.rule, {"does-not-start", "not-modelled"}) ||
                            (change.rule == "scratch-over-limit" && saidScratch) ||
                            (change.rule == "fragmented-transfer" && change.trend == Trend::Gone && comparison.runs) ||
                            (change.rule == "duplicate-allocation" && change.trend == Trend::Gone && saidFall &&
                             comparison.worstRegression() > Severity::Info) ||
                            (change.rule == "over-budget" && trendOfRule(comparison, "duplicate-allocation"));
        // A side without a layout has no faults to find, and has cured none.
        const bool isUntold = change.trend == Trend::Gone &&
                              (comparison.after->map.buffers().empty() ||
                               (comparison.after->refusal && comparison.findingOf(change).severity < Severity::Error));
        if (!isSaid && !isUntold && comparison.findingOf(change).severity > Severity::Info)
            sayFault(said, comparison, change);
    }
    // Corruption outweighs every other fault, new or old.
    std::ranges::stable_partition(said.faults, [](const std::string& text) { return text.starts_with("its block"); });
    if (const std::optional<Verification>& check = comparison.after->verification;
        check && check->corruptedBlocks > 0 && said.faults.empty())
        said.faults.push_back(counted(check->corruptedBlocks, "block") + " read back corrupted");
    said.gains.resize(std::min(said.gains.size(), mostClauses));
    said.faults.resize(std::min(said.faults.size(), mostClauses));
    const bool starts = !clauses.gains.empty() && clauses.gains.front() == "starts";
    clauses.gains.insert(clauses.gains.begin() + (starts ? 1 : 0), said.gains.begin(), said.gains.end());
    clauses.faults = std::move(said.faults);
}

bool knowsUseOfBoth(const Comparison& comparison) {
    return comparison.before->map.pool().known.use() && comparison.after->map.pool().known.use();
}

std::string_view aboutUnlessEqual(const Waterfall& sizes) {
    return sizes.before == sizes.after ? "" : "about ";
}

/// Where neither side gains anything.
std::string sameText(const Comparison& comparison) {
    const auto [before, after] = spokenNames(comparison);
    const std::optional<Count> old = comparison.before->plan.kvCacheTokens;
    const std::optional<Count> now = comparison.after->plan.kvCacheTokens;
    if (old && now && old != now && !comparison.rules.empty() &&
        std::ranges::all_of(comparison.rules, &ChangeEffect::touchesOnlyLog) && comparison.tensors.empty()) {
        return fmt::format("Only the log line changed: {} logs {} in place of {}, and holds as many requests.", after,
                           counted(*now, "token"), grouped(*old));
    }
    if (!knowsUseOfBoth(comparison)) {
        return comparison.sizeBasis() == SizeBasis::Unknown
                   ? "The sources tell too little to compare their sizes."
                   : fmt::format("{} does not differ from {} in size, as far as they tell.", after, before);
    }
    const bool isPlacedAlike = placesTensorsAlike(comparison.before->map, comparison.after->map);
    if (comparison.tensors.empty() && isPlacedAlike)
        return fmt::format("{} has the same tensors as {}, and holds as many requests.", after, before);
    return fmt::format("{} holds as many requests in {}as many bytes as {}, {}.", after,
                       aboutUnlessEqual(comparison.allocated), before,
                       comparison.tensors.empty() ? "with its tensors in other places"
                                                  : "with tensors of other shapes or strides");
}

std::string sentenceOf(const ChangeClauses& clauses, const Comparison& comparison) {
    const auto [baseline, name] = spokenNames(comparison);
    std::string bad = listedWithAnd(clauses.losses);
    if (!clauses.faults.empty())
        bad += (bad.empty() ? "" : clauses.faults.size() > 1 ? "; " : ", and ") + listedWithAnd(clauses.faults);
    if (!clauses.gains.empty())
        return fmt::format("{} {}{}{}.", name, listedWithAnd(clauses.gains), bad.empty() ? "" : ", but ", bad);
    if (!clauses.losses.empty())
        return fmt::format("{} {}.", name, bad);
    const bool isAsLarge = !comparison.allocated.after.isZero() && !comparison.allocated.before.isZero();
    return isAsLarge ? fmt::format("{} takes {}as much memory as {}, but {}.", name,
                                   aboutUnlessEqual(comparison.allocated), baseline, bad)
                     : fmt::format("{}: {}.", name, bad);
}

/// "60 buffers become 12"; empty if their number stays, or is not known.
std::string buffersChangeText(const Comparison& comparison) {
    const std::size_t had = comparison.before->map.buffers().size();
    const std::size_t has = comparison.after->map.buffers().size();
    if (had == has || had == 0 || has == 0)
        return "";
    return fmt::format("{} become{} {}", counted(had, "buffer"), had == 1 ? "s" : "", grouped(has));
}

} // namespace

std::string listedWithAnd(std::vector<std::string> parts) {
    if (parts.size() < 2)
        return joined(parts, "");
    const std::string last = std::move(parts.back());
    parts.pop_back();
    return joined(parts, ", ") + " and " + last;
}

SideNames spokenNames(const Comparison& comparison) {
    const auto spoken = [](const std::string& name, const std::string& given, const Result& side) {
        const bool isChosen = !given.empty() || name == side.plan.proposalName;
        return isChosen && std::ranges::count(name, ' ') > 1 ? "“" + name + "”" : name;
    };
    return {spoken(comparison.names.before, comparison.givenNames.before, *comparison.before),
            spoken(comparison.names.after, comparison.givenNames.after, *comparison.after)};
}

bool placesTensorsAlike(const MemoryMap& before, const MemoryMap& after) {
    return std::ranges::equal(before.views(), after.views(), [](const View& old, const View& now) {
        return old.buffer == now.buffer && old.offset == now.offset;
    });
}

std::string changeHeadline(const Comparison& comparison) {
    ChangeClauses clauses;
    sayCapacity(clauses, comparison);
    sayCap(clauses, comparison);
    const bool saidFall = saySize(clauses, comparison, 100);
    sayRuns(clauses, comparison);
    sayFaults(clauses, comparison, saidFall, sayScratch(clauses, comparison));
    if (clauses.gains.empty() && clauses.losses.empty())
        saySize(clauses, comparison, knowsUseOfBoth(comparison) ? 1000 : UINT64_MAX);
    const std::string sentence = clauses.isEmpty() ? sameText(comparison) : sentenceOf(clauses, comparison);
    const std::string buffers = buffersChangeText(comparison);
    return buffers.empty() ? sentence : fmt::format("{} {}.", sentence, buffers);
}

} // namespace kvatlas
