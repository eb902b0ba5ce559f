// The fewest cards that hold a load.
#include "base/text.h"
#include "pipeline/advice/search.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas::advising {
namespace {

constexpr Count mostTensorRanks = 64;
constexpr Count mostPipelineStages = 16;

class Sizer {
public:
    /// `figure` is what must reach the target.
    Sizer(Search& search, Count requests, Count Load::* figure)
        : m_search(search),
          m_requests(requests),
          m_figure(figure),
          m_length(search.scenario().requestLength.value_or(search.present().result->plan.maxModelLen.value_or(0))) {}

    /// On fewer cards than `limit`.
    std::optional<Trial> fewest(Count limit) {
        std::optional<Trial> best;
        for (ParallelSplit split : engineShapes()) {
            const Count ranks = split.cards();
            if (ranks >= limit)
                break;
            // More engines never hold less, so the most that would still be better shows whether to look further.
            Count tooFew = 0;
            split.data = std::min((limit - 1) / ranks, m_requests);
            std::optional<Trial> trial = attempt(split);
            if (trial && copiesIn(*trial->result) > 1) {
                ParallelSplit spread = split;
                spread.context = copiesIn(*trial->result);
                if (std::optional<Trial> other = attempt(spread); other && other->hangsOnMemory()) {
                    trial = std::move(other);
                    split = spread;
                }
            }
            if (!holds(trial))
                continue;
            while (split.data - tooFew > 1) {
                ParallelSplit fewer = split;
                const Count byRate = ceilDiv(m_requests, (*trial->load).*m_figure / split.data);
                fewer.data = tooFew == 0 ? std::min(byRate, split.data - 1) : (tooFew + split.data) / 2;
                if (std::optional<Trial> smaller = attempt(fewer); holds(smaller)) {
                    trial = std::move(smaller);
                    split = fewer;
                } else {
                    tooFew = fewer.data;
                }
            }
            best = std::move(trial);
            limit = split.cards();
        }
        return best;
    }

private:
    /// The smallest first, and of equal ones that with the fewest stages.
    [[nodiscard]] std::vector<ParallelSplit> engineShapes() const {
        const ModelSpec& model = m_search.model();
        std::vector<ParallelSplit> shapes;
        for (Count stages = 1; stages <= std::min(mostPipelineStages, model.depth); ++stages) {
            for (Count tensor = 1; tensor <= mostTensorRanks; ++tensor) {
                if (model.queryHeads % tensor == 0)
                    shapes.push_back({tensor, stages});
            }
        }
        std::ranges::stable_sort(shapes, {}, &ParallelSplit::cards);
        return shapes;
    }

    [[nodiscard]] bool holds(const std::optional<Trial>& trial) const {
        return trial && trial->load && trial->load->length == m_length && (*trial->load).*m_figure >= m_requests;
    }

    std::optional<Trial> attempt(ParallelSplit split) {
        const ServeOptions& options = m_search.options();
        const PlanReport& present = m_search.present().result->plan;
        Move move = moveTo(m_search, split);
        move.title =
            fmt::format("use {}{}", counted(split.cards(), "card"), split.cards() > 1 ? " as " + toText(split) : "");
        move.price = "This promises memory, not speed.";
        std::ranges::copy(unfixBudget().settings, std::back_inserter(move.settings));
        // The engine must have room for its longest request, so that follows the load unless a flag asks for more.
        if (options.fitsLength || (options.maxModelLen < m_length && present.maxModelLen != m_length))
            move.settings.push_back({"--max-model-len", std::to_string(m_length)});
        if (const Count each = ceilDiv(m_requests, split.data); each > present.maxSequences) {
            move.settings.push_back({"--max-num-seqs", std::to_string(each)});
            if (each > present.batchedTokens)
                move.settings.push_back({"--max-num-batched-tokens", std::to_string(each)});
        }
        return m_search.attempt({std::move(move)});
    }

    Search& m_search;
    Count m_requests;
    Count Load::* m_figure;
    Count m_length;
};

} // namespace

std::vector<Trial> fewestCards(Search& search, Count requests) {
    std::vector<Trial> found;
    Count limit = mostCardsTried + 1;
    for (Count Load::* figure : {&Load::fewest, &Load::requests}) {
        if (std::optional<Trial> trial = Sizer(search, requests, figure).fewest(limit)) {
            limit = cardsOf(trial->result->plan);
            found.push_back(std::move(*trial));
        }
    }
    return found;
}

} // namespace kvatlas::advising
