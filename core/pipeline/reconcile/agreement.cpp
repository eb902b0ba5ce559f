#include "pipeline/reconcile/agreement.h"

#include "base/text.h"
#include "pipeline/result.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::string_view mismatchRule = "prediction-mismatch";

Finding mismatchOf(const Agreement& agreement, std::string advice) {
    constexpr std::size_t mostNamed = 4;
    Finding finding{.rule = std::string(mismatchRule),
                    .severity = Severity::Warning,
                    .title = fmt::format("The {} differs from the prediction", nameOf(agreement.source)),
                    .advice = std::move(advice)};
    std::vector<std::string> sentences;
    for (const Check& check : agreement.checks) {
        if (check.agrees)
            continue;
        finding.bytes = std::max(finding.bytes, check.difference);
        sentences.push_back(fmt::format("{}: the {} has {}, against {} predicted.", check.label,
                                        nameOf(agreement.source), check.observed, check.predicted));
    }
    finding.figures = {{"checked", agreement.checks.size()}, {"disagreeing", sentences.size()}};
    if (const std::size_t count = sentences.size(); count > mostNamed) {
        sentences.resize(mostNamed);
        sentences.push_back(fmt::format("And {} more.", count - mostNamed));
    }
    finding.message = joined(sentences, " ");
    if (finding.advice.empty()) {
        finding.advice = "Check that the model, the flags, --engine and --accelerator are those of the run. If they "
                         "are, trust the run: its engine departs from these rules.";
    }
    return finding;
}

} // namespace

Check countCheck(std::string name, std::string label, Count observed, Count predicted, std::string working) {
    return {std::move(name),    std::move(label),   grouped(observed),
            grouped(predicted), std::move(working), observed == predicted};
}

Check sizeCheck(std::string name, std::string label, Bytes observed, Bytes predicted, std::string working) {
    return {std::move(name),    std::move(label),      toExactText(observed),         toExactText(predicted),
            std::move(working), observed == predicted, observed.distanceTo(predicted)};
}

void setAgreement(Result& result, Agreement agreement, std::string advice) {
    if (agreement.checks.empty()) {
        result.review.skipped.push_back(
            {std::string(mismatchRule),
             fmt::format("the {} has no figure to compare with this prediction", nameOf(agreement.source))});
    } else if (!std::ranges::all_of(agreement.checks, &Check::agrees)) {
        result.review.addFirst(mismatchOf(agreement, std::move(advice)));
    }
    result.agreement = std::move(agreement);
}

std::optional<std::string> agreementText(const Result& result) {
    if (!result.agreement || result.agreement->checks.empty())
        return std::nullopt;
    const std::string_view source = nameOf(result.agreement->source);
    const std::vector<Check>& checks = result.agreement->checks;
    const auto agreeing = static_cast<Count>(std::ranges::count_if(checks, &Check::agrees));
    if (checks.size() == 1)
        return fmt::format("The one figure of the {} is {}reproduced.", source, agreeing == 1 ? "" : "not ");
    if (agreeing == checks.size())
        return fmt::format("{} figures of the {} are reproduced.",
                           agreeing == 2 ? "Both" : fmt::format("All {}", agreeing), source);
    const Count others = checks.size() - agreeing;
    return fmt::format("{} of the {}'s {} figures {} from the prediction.", others, source, checks.size(),
                       others == 1 ? "differs" : "differ");
}

} // namespace kvatlas
