#include "pipeline/reconcile/inferred_rules.h"

#include "base/errors.h"
#include "base/secrets.h"
#include "base/text.h"
#include "engines/engines.h"
#include "pipeline/reconcile/logged_budget.h"
#include "pipeline/reconcile/logged_checks.h"
#include "pipeline/reconcile/resolved_settings.h"
#include "pipeline/reconcile/setup_trials.h"
#include "plan/accelerator.h"

#include <fmt/core.h>
#include <set>

namespace kvatlas {
namespace {

/// A fork may need both another release and a flag or two left out.
constexpr int mostVariations = 4;

struct SetupVariant {
    Scenario stated;
    bool hasCard = false;
    bool dropsFlag = false;
};

struct SetupAttempt {
    SetupVariant variant;
    Scenario run;
    std::string objection; ///< Why the rules refuse it whatever its memory. Empty if they do not.
    bool fits = false;     ///< It gives every figure.
};

/// The engine has accepted its settings by the time that it loads the weights.
bool gotPastSettings(const StartupLog& log) {
    const auto hasMemory = [](const LoggedRank& rank) { return rank.budgetGib || rank.memory.weights; };
    const auto followsBudget = [](const LoggedFigure& figure) { return growsWithBudget(figure.name); };
    return log.started || std::ranges::any_of(log.figures, followsBudget) ||
           (std::ranges::any_of(log.ranks, hasMemory) && (!log.failure || log.failure->name != "failed_in_log"));
}

class RuleSearch {
public:
    RuleSearch(const StartupLog& log, const LoggedChoices& choices, const CompleteRun& complete)
        : m_log(log), m_choices(choices), m_complete(complete) {}

    [[nodiscard]] Scenario runOf(const SetupVariant& variant) const {
        return withTriedChoices(variant.hasCard ? variant.stated : withTriedCard(variant.stated, m_log, m_choices),
                                m_log, m_choices);
    }

    [[nodiscard]] SetupAttempt attempt(const SetupVariant& variant) const {
        SetupAttempt made{variant, variant.stated};
        try {
            made.run = runOf(variant);
            Scenario fitted = m_complete(made.run);
            const CachePlan plan = planCache(fitted);
            const std::optional<Refusal>& refusal = plan.recipe.pool.refusal;
            // Too few blocks for the states or the window are a matter of the budget, which may yet be an estimate.
            if (refusal && refusal->shortfall.isZero() && (plan.report.stages.empty() || isRefusedAnyway(fitted)) &&
                (!m_log.failure || m_log.failure->name != refusal->name)) {
                made.objection = refusal->message;
                return made;
            }
            StartupLog log = m_log;
            fitBudget(fitted, log);
            made.fits = std::ranges::all_of(checkFigures(fitted, log), [](auto& each) { return each.check.agrees; });
        } catch (const InputError& error) {
            made.objection = withoutSecrets(error.what()) + '.';
        }
        return made;
    }

    /// The best that one variation gives. Nothing if none is better than `present`.
    [[nodiscard]] std::optional<SetupAttempt> improved(const SetupAttempt& present) const {
        std::optional<SetupAttempt> accepted;
        std::optional<SetupAttempt> further;
        for (const SetupVariant& variant : variantsOf(present)) {
            SetupAttempt made = attempt(variant);
            if (made.fits)
                return made;
            if (present.objection.empty())
                continue;
            if (made.objection.empty() && !accepted)
                accepted = std::move(made);
            else if (variant.dropsFlag && made.objection != present.objection && !further)
                further = std::move(made);
        }
        return accepted ? accepted : further;
    }

private:
    static bool isRefusedAnyway(Scenario scenario) {
        scenario.availableGib = {ampleGib};
        return planCache(scenario).recipe.pool.refusal.has_value();
    }

    [[nodiscard]] std::vector<SetupVariant> variantsOf(const SetupAttempt& present) const {
        std::vector<SetupVariant> variants;
        const bool isRefused = !present.objection.empty();
        // Without a budget, the count alone is too little to tell one card's defaults from another's.
        if (isRefused || !m_log.availableGib.empty())
            addCards(variants, present);
        if (!m_log.statesEngine && !isRefused)
            addReleases(variants, present);
        if (isRefused)
            addWithoutFlags(variants, present);
        addGuesses(variants, present);
        // A fork may keep its number and take up a later release's model.
        if (isRefused)
            addReleases(variants, present);
        return variants;
    }

    /// One of each generation, at the size that the log shows.
    void addCards(std::vector<SetupVariant>& variants, const SetupAttempt& present) const {
        if (present.variant.hasCard || !m_log.foreignPlatform.empty())
            return;
        const Accelerator now = cardOf(present.run);
        std::vector<Accelerator> cards = cardsOfAtLeast(Bytes(), now.platform);
        std::ranges::stable_sort(cards, {}, [&](const auto& card) { return card.memory.distanceTo(now.memory) / GiB; });
        std::set<int> generations = {now.capability};
        for (const Accelerator& card : cards) {
            if (!generations.insert(card.capability).second)
                continue;
            Scenario stated = present.variant.stated;
            stated.accelerator = card.name;
            stated.deviceGib = present.run.deviceGib;
            if (!stated.deviceGib && (!m_log.leastCard().isZero() || card.memory < now.memory) &&
                !card.hasAbout(now.memory))
                stated.deviceGib = {now.memory.toDouble() / GiB.toDouble()};
            stated.addRemark(
                fmt::format("The {} does not name its card; its figures suit the {}. --accelerator names another.",
                            m_log.noun(), cardOf(stated).title));
            variants.push_back({std::move(stated), true});
        }
    }

    void addReleases(std::vector<SetupVariant>& variants, const SetupAttempt& present) const {
        for (const std::string& release : m_choices.releases) {
            // The run got past its parser.
            const std::vector<std::string>& flags = present.variant.stated.flags;
            if (release == present.run.engine || findEngine(release)->acceptedFlags(flags) != flags)
                continue;
            Scenario& stated = variants.emplace_back(present.variant).stated;
            variants.back().dropsFlag = false;
            stated.engine = release;
            stated.addCaveat(fmt::format("The rules of {} are assumed, as the log suits them and not those of {}. "
                                         "--engine names others.",
                                         release, findEngine(present.run.engine)->name()));
        }
    }

    void addGuesses(std::vector<SetupVariant>& variants, const SetupAttempt& present) const {
        for (const LoggedChoice& guess : m_choices.guesses) {
            std::vector<std::string> words = {guess.setting};
            if (!guess.value.empty())
                words.push_back(guess.value);
            Scenario& stated = variants.emplace_back(present.variant).stated;
            variants.back().dropsFlag = false;
            stated.flags = flagsOf(stated).appended(stated.flags, words);
            stated.addCaveat(fmt::format("{} is assumed, as it suits the log's figures.", choiceText(guess)));
        }
    }

    /// A fork has backends and formats of its own.
    static void addWithoutFlags(std::vector<SetupVariant>& variants, const SetupAttempt& present) {
        const std::vector<std::string>& words = present.variant.stated.flags;
        for (const ServeFlag& flag : flagsOf(present.variant.stated).parse(words).flags) {
            SetupVariant& variant = variants.emplace_back(present.variant);
            variant.dropsFlag = true;
            const auto first = variant.stated.flags.begin() + static_cast<std::ptrdiff_t>(flag.firstWord);
            variant.stated.flags.erase(first, first + static_cast<std::ptrdiff_t>(flag.wordCount));
            variant.stated.addCaveat(
                fmt::format("The run took {:.200}, which is left out, as these rules do not: {:.300}",
                            withoutSecrets(joined(flag.wordsIn(words), " ")), present.objection));
        }
    }

    const StartupLog& m_log;
    const LoggedChoices& m_choices;
    const CompleteRun& m_complete;
};

} // namespace

Scenario withInferredRules(const Scenario& stated, const StartupLog& log, const LoggedChoices& choices,
                           const CompleteRun& complete) {
    const RuleSearch search(log, choices, complete);
    if (log.isBudgetImplied || !gotPastSettings(log))
        return search.runOf({stated});
    SetupAttempt best = search.attempt({stated});
    for (int round = 0; round < mostVariations && !best.fits; ++round) {
        std::optional<SetupAttempt> better = search.improved(best);
        if (!better)
            break;
        best = std::move(*better);
    }
    return best.objection.empty() ? best.run : search.runOf({stated});
}

} // namespace kvatlas
