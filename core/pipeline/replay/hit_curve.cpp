#include "pipeline/replay/hit_curve.h"

#include "pipeline/replay/parallel_replays.h"

#include <cmath>
#include <set>

namespace kvatlas {
namespace {

constexpr int spreadPoints = 20;
constexpr int narrowingRounds = 4;
/// Every core holds a pool of its own, so the curve ends here unless the present pool is larger.
constexpr Count mostCurveBlocks = 4'000'000;

Count sizeBetween(Count low, Count high, double share) {
    const auto least = static_cast<double>(low);
    return static_cast<Count>(std::llround(least * std::pow(static_cast<double>(high) / least, share)));
}

class CurveSearch {
public:
    CurveSearch(const ReplayReport& report, const ReplayProgress& progress)
        : m_report(report), m_progress(progress), m_tried{report.replay.numBlocks} {
        m_points.push_back(pointOf(report.replay.numBlocks, report.replay));
    }

    void spread(const std::optional<EstimateRange>& range) {
        const Count present = m_report.replay.numBlocks;
        const Count top = std::max(roomyBlocks(), m_report.facts.leastBlocks);
        const Count bottom = std::max<Count>({m_report.facts.leastBlocks, std::min(present, top / 512), 2});
        std::set<Count> sizes;
        for (int index = 0; index < spreadPoints; ++index)
            sizes.insert(sizeBetween(bottom, top, static_cast<double>(index) / (spreadPoints - 1)));
        if (range)
            sizes.insert({range->low.blocks, range->high.blocks});
        add(sizes, "Curve");
        // What is computed again is cached again, so more room can be needed than the distinct tokens take.
        while (m_points.back().evictions > 0 && m_points.back().hitTokens < nearly(m_report.replay.bestHitTokens)) {
            const auto [blocks, bytes, hitTokens, preemptions, evictions] = m_points.back();
            if (blocks >= mostCurveBlocks ||
                !add({std::min(2 * blocks, mostCurveBlocks), std::min(4 * blocks, mostCurveBlocks)}, "Curve") ||
                m_points.back().hitTokens <= hitTokens)
                break;
        }
    }

    void narrow(Count targetTokens) {
        for (int round = 0; round < narrowingRounds; ++round) {
            std::set<Count> sizes;
            for (const std::size_t index : {firstHolding(targetTokens), firstEnough(), steepestStep()}) {
                if (index > 0 && index < m_points.size() &&
                    m_points[index].numBlocks > m_points[index - 1].numBlocks + m_points[index].numBlocks / 50)
                    sizes.insert(sizeBetween(m_points[index - 1].numBlocks, m_points[index].numBlocks, 0.5));
            }
            if (!add(sizes, "Narrowing"))
                break;
        }
    }

    [[nodiscard]] HitCurve curve(double targetPercent, Count targetTokens) const {
        const std::size_t target = firstHolding(targetTokens);
        return {.points = m_points,
                .cliff = cliff(),
                .targetPercent = targetPercent,
                .target = target < m_points.size() ? std::optional(m_points[target]) : std::nullopt,
                .enough = m_points[firstEnough()]};
    }

private:
    static Count nearly(Count tokens) { return tokens - tokens / 100; }

    [[nodiscard]] HitPoint pointOf(Count blocks, const Replay& replay) const {
        return {blocks, m_report.facts.blockBytes * blocks, replay.hitTokens, replay.preemptions, replay.evictions};
    }

    /// About as many as keep all that the workload computes.
    [[nodiscard]] Count roomyBlocks() const {
        const Replay& present = m_report.replay;
        if (present.evictions == 0 && present.preemptions == 0 && present.peakRunning >= present.concurrency)
            return present.numBlocks;
        Count distinct = present.promptTokens - present.bestHitTokens;
        for (const Workload::Request& request : m_report.source.workload->requests())
            distinct += request.outputTokens;
        Count blocks = present.peakBlocks;
        for (const SchedulerFacts::Group& group : m_report.facts.groups)
            blocks += distinct / std::max<Count>(group.blockTokens, 1);
        if (!m_report.facts.cachesPrefixes || present.bestHitTokens == 0)
            blocks = std::min(blocks, present.concurrency * m_report.facts.leastBlocks);
        return std::max(std::min(std::max(blocks, 2 * present.numBlocks), mostCurveBlocks), present.numBlocks);
    }

    /// Whether any of them gave a new point.
    bool add(const std::set<Count>& sizes, std::string_view phase) {
        std::vector<ReplayJob> jobs;
        for (const Count blocks : sizes) {
            if (blocks >= m_report.facts.leastBlocks && m_tried.insert(blocks).second)
                jobs.push_back({m_report.scheduler.get(), blocks});
        }
        const std::size_t had = m_points.size();
        const std::vector<std::optional<Replay>> replays = replayEach(jobs, m_report.source, phase, m_progress);
        for (std::size_t index = 0; index < jobs.size(); ++index) {
            if (const std::optional<Replay>& each = replays[index])
                m_points.push_back(pointOf(jobs[index].numBlocks, *each));
        }
        std::ranges::sort(m_points, {}, &HitPoint::numBlocks);
        return m_points.size() > had;
    }

    /// The point from which on all hit that much; past the end if the largest does not.
    [[nodiscard]] std::size_t firstHolding(Count hitTokens) const {
        std::size_t index = m_points.size();
        while (index > 0 && m_points[index - 1].hitTokens >= hitTokens)
            --index;
        return index;
    }
    [[nodiscard]] std::size_t firstEnough() const { return firstHolding(nearly(m_points.back().hitTokens)); }

    [[nodiscard]] double rise(std::size_t from, std::size_t to) const {
        return m_report.shareOf(m_points[to].hitTokens) - m_report.shareOf(m_points[from].hitTokens);
    }

    /// The point that ends the largest rise, if that is over ten points; else 0.
    [[nodiscard]] std::size_t steepestStep() const {
        std::size_t steepest = 0;
        for (std::size_t index = 1; index < m_points.size(); ++index) {
            if (rise(index - 1, index) > (steepest == 0 ? 0.1 : rise(steepest - 1, steepest)))
                steepest = index;
        }
        return steepest;
    }

    /// The largest rise within a doubling of the size, if that is twenty points or half of all that size can gain.
    [[nodiscard]] std::optional<HitCurve::Cliff> cliff() const {
        std::size_t foot = 0;
        std::size_t top = 0;
        for (std::size_t from = 0; from < m_points.size(); ++from) {
            for (std::size_t to = from + 1; to < m_points.size(); ++to) {
                if (m_points[to].numBlocks <= 2 * m_points[from].numBlocks && rise(from, to) > rise(foot, top))
                    std::tie(foot, top) = std::pair(from, to);
            }
        }
        const double height = rise(foot, top);
        if (height < std::clamp(rise(0, m_points.size() - 1) / 2, 0.05, 0.2))
            return std::nullopt;
        const std::size_t lowest = foot;
        const std::size_t highest = top;
        while (rise(lowest, foot + 1) < height / 20)
            ++foot;
        while (top - 1 > foot && rise(top - 1, highest) < height / 20)
            --top;
        return HitCurve::Cliff{m_points[foot], m_points[top]};
    }

    const ReplayReport& m_report;
    const ReplayProgress& m_progress;
    std::set<Count> m_tried;
    std::vector<HitPoint> m_points;
};

} // namespace

HitCurve hitCurveOf(const ReplayReport& report, const std::optional<EstimateRange>& range,
                    const ReplayProgress& progress) {
    const double percent = report.extras.targetPercent.value_or(HitCurve().targetPercent);
    const auto targetTokens =
        static_cast<Count>(std::ceil(percent * static_cast<double>(report.replay.promptTokens) / 100));
    CurveSearch search(report, progress);
    search.spread(range);
    search.narrow(targetTokens);
    return search.curve(percent, targetTokens);
}

} // namespace kvatlas
