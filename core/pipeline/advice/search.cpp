#include "pipeline/advice/search.h"

#include "base/text.h"
#include "engines/engines.h"
#include "model/model_memo.h"
#include "pipeline/inspect.h"
#include "pipeline/replay/replay_findings.h"
#include "pipeline/verdict/causes.h"
#include "pipeline/verdict/faults.h"
#include "pipeline/verdict/outlook.h"
#include "source/arguments.h"
#include "source/observation.h"

#include <algorithm>
#include <cctype>
#include <fmt/core.h>

namespace kvatlas::advising {
namespace {

bool isFault(const Finding& finding) {
    return finding.severity > Severity::Info && finding.rule != "does-not-start" &&
           finding.rule != "prediction-mismatch" && finding.rule != "failed-after-start" &&
           finding.rule != shortestHitRule && !restatesVerdict(finding);
}

std::optional<std::string> caveatOfCard(const Result& logged, const Result& estimated) {
    const std::optional<EstimateRange>& range = estimated.plan.range;
    const std::optional<Bytes> budget = leastBudget(logged);
    const Bytes slack = logged.plan.device.total / 20;
    if (!range || !budget || logged.plan.device.origin == BudgetOrigin::EstimatedMoved ||
        (range->low.budget <= *budget + slack && *budget <= range->high.budget + slack))
        return std::nullopt;
    return fmt::format("The logged {} is outside the {} to {} estimated for the {}. If the card or the weights are "
                       "others, figures marked ~ may be far off; --accelerator names the card.",
                       toText(*budget), toText(range->low.budget), toText(range->high.budget),
                       logged.plan.acceleratorTitle);
}

Trial trialOf(Result result) {
    result.scenario.memo.reset();
    std::optional<Load> load = loadOf(result);
    return {.result = std::make_shared<const Result>(std::move(result)), .load = load};
}

} // namespace

bool Trial::isSure() const {
    // With --max-model-len auto, the engine shortens its requests until one fits. One with fixed pools only warns.
    const std::optional<EstimateRange>& range = result->plan.range;
    const bool shortens = range && !result->map.pool().hasNamedPools() &&
                          range->low.maxModelLenThatFits.value_or(UINT64_MAX) < result->plan.maxModelLen;
    return outlookOf(*result) == Outlook::Starts && (!load || load->fewest > 0 || shortens);
}

bool Trial::hangsOnMemory() const {
    return !result->refusal || !result->refusal->shortfall.isZero();
}

double Trial::cost() const {
    double sum = 0;
    for (const Move& move : moves)
        sum += move.cost;
    return sum;
}

Planned Trial::planned() const {
    return {result->plan, result->map.pool(), !result->map.allocatedBytes().isZero()};
}

std::vector<Move> Trial::with(Move move) const {
    std::vector<Move> all = moves;
    std::erase_if(all, [&](const Move& earlier) {
        return (earlier.split && move.split) ||
               std::ranges::equal(earlier.settings, move.settings, {}, &Setting::name, &Setting::name);
    });
    all.push_back(std::move(move));
    return all;
}

Search::Search(const Result& result) : m_scenario(result.scenario), m_log{.log = result.observation.log} {
    m_scenario.memo = result.memo ? std::make_shared<ModelMemo>(*result.memo) : std::make_shared<ModelMemo>();
    // A log's failure would hide what the plan says, and vanish with any edit.
    const bool failedInLog = m_log.log && m_log.log->failure;
    m_present = trialOf(inspect(m_scenario, failedInLog ? Observation() : m_log));
    const std::unique_ptr<Engine> engine = findEngine(m_scenario.engine);
    m_levers = engine->levers(m_scenario);
    m_flags = engine->summarize(m_scenario.flags);
    accept(m_present);

    if (m_flags.fixesCacheSize())
        m_unfixed = plan({m_levers->unfixBudget()});
    // What an estimate leaves out is no fault of the move that makes the budget one.
    if (m_unfixed)
        accept(*m_unfixed);
    if (!m_scenario.availableGib.empty()) {
        Scenario planned = m_scenario;
        dropMeasuredBudget(planned);
        const Result unlogged = inspect(planned);
        const std::vector<std::string> texts = caveatsIn(unlogged.plan.notes);
        m_known.insert(texts.begin(), texts.end());
        m_caveat = caveatOfCard(*m_present.result, unlogged);
    }
}

CommandEdit Search::editOf(const std::vector<Move>& moves) const {
    std::vector<Setting> settings;
    for (const Move& move : moves) {
        for (const Setting& setting : move.settings) {
            std::erase_if(settings, [&](const Setting& earlier) { return earlier.name == setting.name; });
            settings.push_back(setting);
        }
    }
    CommandEdit edit;
    for (const auto& [name, value] : settings) {
        if (!value) {
            std::ranges::move(spellingsOf(m_scenario, name), std::back_inserter(edit.remove));
            if (m_scenario.environment.contains(name))
                edit.remove.push_back(name);
        } else if (!name.starts_with('-')) {
            edit.environment[name] = *value;
        } else {
            edit.flags.push_back(name);
            if (!value->empty())
                edit.flags.push_back(*value);
        }
    }
    return edit;
}

std::optional<Trial> Search::plan(std::vector<Move> moves) try {
    ++m_plans;
    CommandEdit edit = editOf(moves);
    Scenario scenario = edited(m_scenario, edit);
    // A logged budget holds only for the settings that it was measured with, and the planner must be told those.
    const bool needsAnchor = !scenario.availableGib.empty() && !scenario.measuredWith && !model().notLoaded;
    if (needsAnchor) {
        Scenario measured = m_scenario;
        anchorBudget(measured);
        scenario.measuredWith = measured.measuredWith;
    }
    Result result = inspect(scenario, m_log);
    if (needsAnchor && result.plan.device.origin == BudgetOrigin::EstimatedMoved)
        edit.flags.insert(edit.flags.end(), {"--measured-with", measuredWithText(*scenario.measuredWith)});
    else if (needsAnchor)
        result.scenario.measuredWith.reset();
    Trial trial = trialOf(std::move(result));
    trial.moves = std::move(moves);
    trial.edit = std::move(edit);
    return trial;
} catch (const InputError&) {
    return std::nullopt;
}

bool Search::bringsNothingNew(const Result& result) const {
    const auto isNewError = [&](const Finding& finding) {
        return isFault(finding) && finding.severity == Severity::Error && !m_known.contains(finding.rule);
    };
    return std::ranges::all_of(caveatsIn(result.plan.notes),
                               [&](const std::string& text) { return m_known.contains(text); }) &&
           std::ranges::none_of(result.review.findings, isNewError);
}

std::optional<Trial> Search::attempt(std::vector<Move> moves) {
    std::optional<Trial> trial = plan(std::move(moves));
    if (!trial || (m_levers->isRisky(trial->planned()) && !m_levers->isRisky(m_present.planned())))
        return std::nullopt;
    // A plan that stops before its layout has not met all its caveats yet.
    return !m_knowsLayout || bringsNothingNew(*trial->result) ? trial : std::nullopt;
}

void Search::accept(const Trial& trial) {
    m_knowsLayout |= !trial.result->map.pool().groups.empty();
    for (std::string& text : caveatsIn(trial.result->plan.notes))
        m_known.insert(std::move(text));
    for (const Finding& finding : trial.result->review.findings) {
        if (finding.severity == Severity::Error)
            m_known.insert(finding.rule);
    }
}

Suggestion Search::suggest(const Trial& trial) const {
    Suggestion suggestion{.edit = trial.edit, .result = trial.result, .caveats = caveatsIn(trial.result->plan.notes)};
    std::vector<std::string> prices;
    for (const Move& move : trial.moves) {
        const char* link = &move == &trial.moves.front() ? "" : &move == &trial.moves.back() ? ", and " : ", ";
        suggestion.title += link + move.title;
        if (!move.price.empty() && std::ranges::count(prices, move.price) == 0)
            prices.push_back(move.price);
    }
    suggestion.title[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(suggestion.title[0])));
    suggestion.price = joined(prices, " ");
    for (const std::string& text : caveatsIn(m_present.result->plan.notes))
        std::erase(suggestion.caveats, text);
    const std::vector<Finding>& findings = m_present.result->review.findings;
    const auto isMended = [&](std::size_t index) {
        return isFault(findings[index]) && firstFinding(*trial.result, findings[index].rule) == nullptr;
    };
    for (std::size_t index = 0; index < findings.size(); ++index) {
        const std::optional<std::size_t> cause = causeOf(*m_present.result, index);
        if (isMended(index) && !(cause && isMended(*cause)))
            suggestion.mends.push_back(findings[index].title);
    }
    return suggestion;
}

} // namespace kvatlas::advising
