#include "pipeline/cure/remedy.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/engines.h"
#include "pipeline/advice/first_change.h"
#include "pipeline/advice/search.h"
#include "pipeline/inspect.h"
#include "pipeline/replay/replay_findings.h"
#include "pipeline/replay/replay_result.h"
#include "pipeline/transfer/transfer.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>

namespace kvatlas {
namespace {

/// What to change in the code that allocates or writes the cache; empty for a finding that does not lie there.
std::string codeChangeFor(std::string_view rule) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 9> changes = {{
        {"block-collision", "Make a block id name the same bytes in every view"},
        {"block-out-of-range", "Size every view for all the block ids"},
        {"duplicate-allocation", "Allocate each planned tensor once, and share it"},
        {"over-budget", "Count every allocated byte in the plan"},
        {"transfer-misaligned", "Allocate once with slack, then slice at the boundary"},
        {"too-many-regions", "Put several layers in one registered region"},
        {"scratch-over-limit", "Stage fewer slices at once"},
        {"uncovered-bytes", "Allocate only what the views take"},
        {"alignment-padding", "Align the regions within one allocation"},
    }};
    const auto* found = std::ranges::find(changes, rule, [](const auto& change) { return change.first; });
    return found == changes.end() ? "" : std::string(found->second);
}

/// For these, other code is tried before other flags.
bool liesInEngineCode(std::string_view rule) {
    return !codeChangeFor(rule).empty();
}

std::string_view whyNoPlanCures(std::string_view rule) {
    if (scan::isAmong(rule, {"not-modelled", "prediction-mismatch", "failed-after-start"}))
        return "This is about what the plan does not know, so planning again cannot show a cure.";
    if (rule == "wrong-bytes")
        return "Only another run on real memory can show that the bytes arrive.";
    if (rule == shortestHitRule)
        return "Every prefix cache has a shortest hit, so there is nothing to be free of.";
    return "";
}

class RemedySearch {
public:
    RemedySearch(const Result& result, const Finding& finding) : m_result(result), m_finding(finding) {}

    [[nodiscard]] Remedies run() && {
        const std::string& rule = m_finding.rule;
        m_found.whyNone = whyNoPlanCures(rule);
        if (!m_found.whyNone.empty())
            return std::move(m_found);
        if (rule == "stale-blocks")
            tryFences();
        else if (scan::isAmong(rule, {"fragmented-transfer", "pd-incompatible"}))
            tryOtherPairs();
        else if (scan::isAmong(rule, {"accessor-mismatch", "region-short", "region-overlap"}))
            tryTrueStrides();
        else if (canReplan(m_result))
            tryOtherPlans();
        if (!m_found.cure && m_found.whyNone.empty()) {
            m_found.whyNone =
                m_plans == 0
                    ? std::string(canReplan(m_result) ? "kvatlas can plan no change that bears on it." : whyNoReplan)
                    : fmt::format("kvatlas planned {}, and found none that ends it without a new fault.",
                                  counted(m_plans, "change"));
        }
        return std::move(m_found);
    }

private:
    [[nodiscard]] bool isFreeOfIt(const Result& other) const {
        const Finding* left = firstFinding(other, m_finding.rule);
        const bool isJudged = std::ranges::count(other.review.skipped, m_finding.rule, &SkippedRule::rule) == 0;
        const bool isOnlyRemark =
            left != nullptr && left->severity == Severity::Info && m_finding.severity > Severity::Info;
        return isJudged && !other.map.buffers().empty() && (left == nullptr || isOnlyRemark);
    }

    [[nodiscard]] const Finding* newErrorIn(const Result& other) const {
        const auto found = std::ranges::find_if(other.review.findings, [&](const Finding& each) {
            const Finding* known = firstFinding(m_result, each.rule);
            return each.severity == Severity::Error && (known == nullptr || known->severity < Severity::Error);
        });
        return found == other.review.findings.end() ? nullptr : &*found;
    }

    /// Null if the engine rejects the change.
    std::shared_ptr<const Result> planned(const std::function<Result()>& plan) try {
        auto result = std::make_shared<const Result>(plan());
        ++m_plans;
        return result;
    } catch (const InputError&) {
        return nullptr;
    }

    [[nodiscard]] bool cures(const Remedy& remedy) const {
        if (!remedy.result || !isFreeOfIt(*remedy.result) || newErrorIn(*remedy.result) != nullptr)
            return false;
        const auto brings = [&](std::string_view rule) {
            return firstFinding(*remedy.result, rule) != nullptr && firstFinding(m_result, rule) == nullptr;
        };
        const std::optional<Refusal>& refusal = remedy.result->refusal;
        // A fault in the allocation may be why memory runs out. Any other refusal has nothing to do with the finding.
        const bool isRefusedAnew = refusal && (!m_result.refusal || m_result.refusal->name != refusal->name ||
                                               (liesInEngineCode(m_finding.rule) && refusal->name == "out_of_memory"));
        const bool mustBeSure = scan::isAmong(m_finding.rule, {"does-not-start", "no-request-fits"});
        return !isRefusedAnew && !brings("no-request-fits") && !(mustBeSure && brings("too-close-to-call"));
    }

    void offer(std::string name, std::string title, std::string detail, const std::function<Result()>& plan) {
        if (m_found.cure)
            return;
        if (Remedy remedy{std::move(name), std::move(title), std::move(detail), planned(plan)}; cures(remedy))
            m_found.cure = std::move(remedy);
    }

    [[nodiscard]] std::string asPlanned(std::string_view what) const {
        return fmt::format("{} \"After\" is {}.", m_finding.advice, what);
    }

    void tryFences() {
        Scenario scenario = m_result.scenario;
        scenario.fence = Fence::PerLayer;
        const std::optional<MeasuredMoves>& moves = m_result.transfer ? m_result.transfer->measured : std::nullopt;
        if (moves && moves->pool && moves->pool->fence >= Fence::PerLayer) {
            m_found.whyNone = "This fence is sound, so no other order of saves would help.";
            return;
        }
        offer("an event for each layer", "Let each layer's save wait for that layer's write", m_finding.advice,
              [&] { return inspect(scenario, m_result.observation); });
    }

    void tryOtherPairs() {
        if (!m_result.transfer || !canReplan(m_result) || !canReplan(m_result.transfer->decode))
            return;
        const TransferReport& report = *m_result.transfer;
        const auto inOrder = [](const Result& side, const std::string& order) {
            return ObservedScenario{withStrideOrder(side.scenario, order)};
        };
        // Without runs there is nothing to find fault with, and nothing is cured.
        const auto paired = [&](const ObservedScenario& prefill, const std::optional<ObservedScenario>& decode) {
            Result result = planTransfer(prefill, decode);
            if (result.transfer->runs.lanes.empty() || !result.transfer->runs.isSupported ||
                (result.transfer->decode.refusal && !report.decode.refusal))
                throw InputError("these two cannot be paired");
            return result;
        };
        for (const std::string order : {"HND", "NHD"}) {
            offer(order, fmt::format("Set {}={} on both servers", flagNamesOf(m_result.scenario).strideOrder, order),
                  order == "HND"
                      ? "HND stores each head's tokens together, so a rank's heads are one run of each block."
                      : "NHD stores each token's heads together.",
                  [&] { return paired(inOrder(m_result, order), inOrder(report.decode, order)); });
        }
        Scenario alike = m_result.scenario;
        offer("decode set up as prefill", "Start the decode server with the prefill server's release and flags",
              m_finding.advice, [&] { return paired({alike}, std::nullopt); });
        alike.decodeTp.reset();
        offer("equal ranks", "Give the decode server the prefill server's flags and number of ranks",
              "Each rank then reads whole blocks.", [&] { return paired({alike}, std::nullopt); });
    }

    void tryTrueStrides() {
        Scenario scenario = m_result.scenario;
        std::optional<AddressPreset>& preset =
            m_finding.rule == "accessor-mismatch" ? scenario.accessor : scenario.registered;
        if (!preset) {
            m_found.whyNone = "The source itself states these addresses, so kvatlas cannot plan others.";
            return;
        }
        preset = AddressPreset::Strided;
        offer("by the views' strides", "Take addresses from each view's own strides", m_finding.advice,
              [&] { return inspect(scenario, m_result.observation); });
    }

    void tryOtherPlans() try {
        advising::Search search(m_result);
        const bool isCode = liesInEngineCode(m_finding.rule);
        Scenario own = m_result.scenario;
        own.proposal.reset();
        const bool isRecorded = m_result.observation.recording != nullptr;
        if (isCode && (isRecorded || m_result.scenario.proposal)) {
            offer(own.engine, codeChangeFor(m_finding.rule),
                  asPlanned(fmt::format("the layout of {} itself", own.engine)), [&] { return inspect(own); });
        }
        // Any change would seem to cure what the unchanged plan does not have.
        const bool isPlanned =
            isReplayRule(m_finding.rule) || firstFinding(*search.present().result, m_finding.rule) != nullptr;
        if (m_found.cure || !isPlanned) {
            m_found.whyNone =
                m_found.cure ? "" : "The plan for these flags does not have this finding, so it cannot show a cure.";
            return;
        }
        if (isCode)
            tryLaterReleases(own);
        tryFlags(search, isCode);
        if (!isCode && !isReplayRule(m_finding.rule))
            tryLaterReleases(own);
        own.strategy = Strategy::Packed;
        if (isCode || scan::isAmong(m_finding.rule, {"page-padding", "padding-layers"})) {
            offer("kvatlas's packed layout", isCode ? codeChangeFor(m_finding.rule) : "Change how the engine allocates",
                  asPlanned("kvatlas's packed layout, whose report has the PyTorch lines that build it"),
                  [&] { return inspect(own); });
        }
    } catch (const InputError& error) {
        m_found.whyNone = fmt::format("It cannot be planned again: {}.", error.what());
    }

    /// A report recommends one release: the one that its "Change first" names.
    void followAdvisedRelease(Remedy& remedy, Scenario scenario) {
        const std::vector<std::string> flags = firstChange(m_result).edit.value_or(CommandEdit()).flags;
        const auto option = std::ranges::find(flags, "--engine");
        if (flags.end() - option < 2 || *std::next(option) == remedy.name)
            return;
        scenario.engine = *std::next(option);
        Remedy advised{scenario.engine, remedy.title, asPlanned(scenario.engine + ", the release to upgrade to"),
                       planned([&] { return inspect(scenario); })};
        if (!cures(advised))
            return;
        if (m_finding.rule != "scratch-over-limit" || advised.result->map.pool().limits.scratchNeeded) {
            remedy = std::move(advised);
            return;
        }
        remedy.detail =
            fmt::format("{} Or upgrade to {}, which does not use this kernel. \"After\" only illustrates the "
                        "mended kernel.",
                        m_finding.advice, advised.name);
    }

    void tryLaterReleases(Scenario scenario) {
        anchorBudget(scenario);
        for (const Choice& release : laterReleases(m_result.scenario.engine)) {
            if (m_found.cure)
                return;
            scenario.engine = release.name;
            Remedy remedy{release.name, "Upgrade to " + release.name, release.description + ".",
                          planned([&] { return inspect(scenario); })};
            if (cures(remedy)) {
                if (liesInEngineCode(m_finding.rule)) {
                    remedy.title = codeChangeFor(m_finding.rule);
                    remedy.detail =
                        asPlanned(release.name + ", the first later release that kvatlas knows to be free of it");
                    followAdvisedRelease(remedy, scenario);
                }
                m_found.cure = std::move(remedy);
            } else if (!m_found.falseCure && remedy.result && isFreeOfIt(*remedy.result)) {
                const Finding* fault = newErrorIn(*remedy.result);
                if (fault != nullptr && liesInEngineCode(fault->rule)) {
                    m_found.newFault = fault->rule;
                    m_found.falseCure = std::move(remedy);
                }
            }
        }
    }

    /// Returns whether it cures. One that would end the finding by dropping what it is about does not count.
    bool offerFlags(const Suggestion& suggestion) {
        const FlagNames& flags = flagNamesOf(m_result.scenario);
        const auto drops = [&](std::string_view flag) {
            return !spellingsOf(m_result.scenario, flag).empty() &&
                   spellingsOf(suggestion.result->scenario, flag).empty();
        };
        const bool dropsFeature = drops(flags.connector) || drops(flags.speculation);
        if ((dropsFeature && m_finding.rule != "does-not-start") ||
            suggestion.result->scenario.strategy != m_result.scenario.strategy)
            return false;
        const std::string words = editText(suggestion.edit);
        Remedy remedy{words, suggestion.title + (addedText(suggestion.edit).empty() ? "" : " (" + words + ")"),
                      suggestion.price, suggestion.result};
        if (isReplayRule(m_finding.rule)) {
            if (!m_workload)
                m_workload = workloadOf(*m_result.replay);
            remedy.result = planned([&] { return withReplay(*suggestion.result, *m_workload, {.searches = false}); });
            if (remedy.result && !remedy.result->replay)
                return false;
        } else {
            ++m_plans;
        }
        if (!cures(remedy))
            return false;
        (m_found.cure ? m_found.workaround : m_found.cure) = std::move(remedy);
        return true;
    }

    void tryFlags(advising::Search& search, bool isCode) {
        const auto offerMoves = [&](const std::vector<Move>& moves) {
            return std::ranges::any_of(moves, [&](const Move& move) {
                const std::optional<advising::Trial> trial = search.attempt({move});
                return trial && offerFlags(search.suggest(*trial));
            });
        };
        const Levers& levers = search.levers();
        const auto figure = [&](const char* name) {
            const auto found = m_finding.figures.find(name);
            return found == m_finding.figures.end() ? 0 : found->second;
        };
        if (const Count longest = figure("longest_prompt"); longest > 0) {
            offerMoves({{"raise the context length",
                         "A request may then take more of the cache.",
                         1,
                         {{std::string(flagNamesOf(m_result.scenario).maxModelLen), std::to_string(longest + 1)}}}});
            return;
        }
        if (const Count blocks = figure("safe_blocks"); blocks > 1 && !m_result.map.pool().hasNamedPools()) {
            offerMoves({{"keep fewer blocks",
                         "The rest of the budget goes unused.",
                         1,
                         {{std::string(flagNamesOf(m_result.scenario).blockCount), std::to_string(blocks)}}}});
            return;
        }
        if (isCode && (offerMoves(levers.omissions()) || m_found.cure))
            return;
        const std::shared_ptr<const Result> unowned(std::shared_ptr<const Result>(), &m_result);
        const Advice advice = advise(unowned);
        std::vector<Move> splits;
        for (const ParallelLayout& layout : advice.layouts) {
            if (!layout.isPresent)
                splits.push_back(advising::moveTo(search, layout.split));
        }
        std::ranges::stable_sort(splits, {}, &Move::cost);
        // Advice puts the roomiest split first, and copies need only the mildest that ends them.
        const bool needsSplit = m_finding.rule == "replicated-across-ranks";
        if (needsSplit && offerMoves(splits))
            return;
        if (std::ranges::any_of(advice.suggestions, [&](const Suggestion& each) { return offerFlags(each); }) ||
            isReplayRule(m_finding.rule))
            return;
        if (!std::ranges::any_of(levers.forMemory(search.present().planned()), offerMoves) && !needsSplit)
            offerMoves(splits);
    }

    const Result& m_result;
    const Finding& m_finding;
    Remedies m_found;
    Count m_plans = 0;
    std::optional<OpenedWorkload> m_workload;
};

} // namespace

Remedies findRemedies(const Result& result, const Finding& finding) {
    return RemedySearch(result, finding).run();
}

} // namespace kvatlas
