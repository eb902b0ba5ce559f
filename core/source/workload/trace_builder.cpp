#include "source/workload/trace_builder.h"

#include "base/scan.h"
#include "base/text.h"

#include <algorithm>
#include <bit>
#include <fmt/core.h>
#include <utility>

namespace kvatlas {
namespace {

constexpr Count mooncakeBlock = 512;
constexpr Count wekaBlock = 64;
constexpr std::size_t requestsToTellBlock = 256;
constexpr Count usualTraceConcurrency = 8;

/// The tokens that one id may stand for. A prompt's last part, if it is short of that, has an id or none.
struct IdSizes {
    Count least = 1;
    Count most = maxRequestTokens;

    void narrowTo(const TraceRequest& request) {
        const Count ids = request.ids.size();
        if (ids > 0)
            least = std::max(least, request.promptTokens / (ids + 1) + 1);
        if (ids > 1 && request.promptTokens > 0)
            most = std::min(most, (request.describedTokens() - 1) / (ids - 1));
    }
    [[nodiscard]] bool holds(Count tokens) const { return least <= tokens && tokens <= most; }
    /// The one size, or else the one power of two.
    [[nodiscard]] std::optional<Count> only() const {
        const Count power = std::bit_ceil(std::min(least, maxRequestTokens));
        return least == most                       ? std::optional(least)
               : holds(power) && !holds(2 * power) ? std::optional(power)
                                                   : std::nullopt;
    }
};

std::string idsAgainstBlock(const TraceRequest& request, Count block) {
    return fmt::format("{} of {} each do not make a prompt of {}", counted(request.ids.size(), "id"),
                       counted(block, "token"), grouped(request.promptTokens));
}

} // namespace

TraceBuilder::TraceBuilder(const WorkloadSettings& settings, ReplayProgress progress)
    : m_settings(settings), m_progress(std::move(progress)) {}

TraceBuilder::Place TraceBuilder::placeOf(const TraceRequest& request, std::size_t turn) const {
    return {request.line, static_cast<std::uint32_t>(m_files.size() - 1), static_cast<std::uint32_t>(turn)};
}

InputError TraceBuilder::faultAt(const Place& place, std::string_view what) const {
    return InputError(fmt::format("{}, line {}{}: {}", m_files.at(place.file), place.line,
                                  place.turn == 0 ? "" : fmt::format(", request {}", place.turn), what));
}

void TraceBuilder::noteFormat(std::string_view format, const Place& place) {
    if (!m_format.empty() && m_format != format)
        throw faultAt(place, fmt::format("this is in {}'s format, and what came before in {}'s", format, m_format));
    m_format = format;
    if (++m_read > maxWorkloadRequests)
        throw faultAt(place, fmt::format("the trace is past the limit of {} requests", grouped(maxWorkloadRequests)));
    if (m_progress && m_read % 1024 == 0)
        m_progress("Reading", m_read, 0);
}

void TraceBuilder::add(const TraceRequest& request, std::string_view format) {
    noteFormat(format, placeOf(request));
    if (m_workload) {
        append(request, placeOf(request));
        return;
    }
    m_first.emplace_back(request, placeOf(request));
    if (m_first.size() == requestsToTellBlock)
        chooseBlock();
}

void TraceBuilder::chooseBlock() {
    IdSizes sizes;
    for (const auto& [request, place] : m_first)
        sizes.narrowTo(request);
    Count block = m_settings.traceBlock.value_or(mooncakeBlock);
    if (const std::optional<Count> told = sizes.only(); told && !sizes.holds(block) && !m_settings.traceBlock) {
        block = *told;
    } else if (sizes.least <= sizes.most && !sizes.holds(block)) {
        const auto& [request, place] = *std::ranges::find_if(m_first, [&](const auto& each) {
            IdSizes own;
            own.narrowTo(each.first);
            return !own.holds(block);
        });
        const std::string fitting = told ? std::to_string(*told)
                                    : sizes.most == maxRequestTokens
                                        ? fmt::format("of {} or more", sizes.least)
                                        : fmt::format("from {} to {}", sizes.least, sizes.most);
        throw faultAt(
            place, fmt::format("{}; the trace's ids fit --trace-block {}", idsAgainstBlock(request, block), fitting));
    }
    m_workload.emplace(block);
    for (const auto& [request, place] : std::exchange(m_first, {}))
        append(request, place);
}

void TraceBuilder::append(const TraceRequest& request, const Place& place) {
    const Count block = m_workload->pieceTokens();
    if (!request.ids.empty() && request.ids.size() < request.promptTokens / block)
        throw faultAt(place, idsAgainstBlock(request, block) + "; --trace-block says what an id stands for");
    m_withoutIds += request.ids.empty() && request.promptTokens >= std::min(block, wekaBlock) ? 1 : 0;
    m_withSpareIds += request.ids.size() > ceilDiv(request.describedTokens(), block) ? 1 : 0;
    try {
        m_workload->add(request.ids, request.promptTokens, request.outputTokens,
                        request.idsCoverOutput ? Workload::Output::Sharable : Workload::Output::Private);
    } catch (const InputError& error) {
        throw faultAt(place, error.what());
    }
    m_places.push_back(place);
}

void TraceBuilder::add(TraceConversation conversation) {
    std::vector<TraceRequest>& requests = conversation.requests;
    if (requests.empty())
        return;
    const Place start = placeOf(requests.front());
    for (std::size_t index = 0; index < requests.size(); ++index)
        noteFormat("WEKA", start);
    const Count block = conversation.blockTokens.value_or(m_settings.traceBlock.value_or(wekaBlock));
    if (block == 0 || block > maxRequestTokens)
        throw faultAt(start, fmt::format("block_size should be from 1 to {}", grouped(maxRequestTokens)));
    if (!m_workload)
        m_workload.emplace(m_settings.traceBlock.value_or(block));
    if (block != m_workload->pieceTokens()) {
        throw faultAt(start, fmt::format("its block_size is {}, and {} is {}", block,
                                         m_settings.traceBlock ? "--trace-block" : "that of the conversations before",
                                         m_workload->pieceTokens()));
    }
    std::ranges::stable_sort(requests, {}, &TraceRequest::time);

    // Prompts share nothing if their first ids differ, so only those need to be made unique.
    std::map<std::uint64_t, std::uint64_t> localRoots;
    std::map<std::uint64_t, std::uint64_t>& roots = conversation.hasGlobalIds ? m_globalRoots : localRoots;
    m_hasLocalIds |= !conversation.hasGlobalIds;
    std::vector<Turn>& turns = m_conversations.emplace_back();
    std::span<const std::uint64_t> last;
    for (TraceRequest& request : requests) {
        std::vector<std::uint64_t>& ids = request.ids;
        if (!ids.empty())
            ids.front() = roots.try_emplace(ids.front(), m_roots++).first->second;
        const auto fresh = std::ranges::mismatch(ids, last).in1;
        turns.push_back({placeOf(request, turns.size() + 1),
                         static_cast<std::size_t>(fresh - ids.begin()),
                         {request.line, request.promptTokens, request.outputTokens, {fresh, ids.end()}}});
        last = ids;
    }
}

void TraceBuilder::appendConversations() {
    std::vector<std::pair<const std::vector<Turn>*, TraceRequest>> open;
    for (const std::vector<Turn>& turns : m_conversations)
        open.emplace_back(&turns, TraceRequest());
    for (std::size_t round = 0; !open.empty(); ++round) {
        for (auto& [turns, request] : open) {
            const Turn& turn = (*turns)[round];
            request.promptTokens = turn.rest.promptTokens;
            request.outputTokens = turn.rest.outputTokens;
            request.ids.resize(turn.keptIds);
            request.ids.insert(request.ids.end(), turn.rest.ids.begin(), turn.rest.ids.end());
            append(request, turn.place);
        }
        std::erase_if(open, [&](const auto& each) { return each.first->size() == round + 1; });
        if (m_progress)
            m_progress("Ordering", m_places.size(), m_read);
    }
}

OpenedWorkload TraceBuilder::finish() && {
    const std::string& trace = m_settings.trace.value();
    if (m_read == 0)
        throw InputError(fmt::format("{} holds no requests", m_files.size() == 1 ? m_files.front() : trace));
    if (!m_workload)
        chooseBlock();
    appendConversations();

    const Count conversations = m_conversations.size();
    const bool hasIds = m_workload->prefixCount() > 1;
    const std::filesystem::path path(trace);
    OpenedWorkload opened{
        .settings = m_settings,
        .concurrency = m_settings.concurrency.value_or(
            conversations == 0 ? usualTraceConcurrency
                               : std::clamp<Count>(conversations / 2, 1, usualTraceConcurrency)),
        .title =
            trace == "-" ? "standard input" : (path.has_filename() ? path : path.parent_path()).filename().string(),
        .description = fmt::format(
            "{} in {}'s format{}", conversations == 0 ? "a trace" : counted(conversations, "conversation"), m_format,
            hasIds ? fmt::format(", with ids of {}", counted(m_workload->pieceTokens(), "token")) : "")};
    std::vector<std::string>& remarks = opened.remarks;
    if (!hasIds)
        remarks.emplace_back("The trace has lengths and no ids, so no two of its prompts share a prefix.");
    else if (m_withoutIds > 0)
        remarks.push_back(fmt::format("Requests without ids share nothing: {} here.", grouped(m_withoutIds)));
    if (m_withSpareIds > 0)
        remarks.push_back(
            fmt::format("Ids beyond a prompt's length are left out, in {}.", counted(m_withSpareIds, "request")));
    if (conversations > 1 && m_hasLocalIds)
        remarks.emplace_back("The conversations take turns. Their ids are local, so they share no prefix.");
    if (conversations > 0 && opened.concurrency > conversations) {
        remarks.emplace_back("More requests are sent at once than there are conversations, so a turn can start before "
                             "the one before it has ended.");
    }
    opened.workload = std::make_shared<const Workload>(std::move(*m_workload));
    const auto places = std::make_shared<const std::vector<Place>>(std::move(m_places));
    opened.nameOf = [places, files = std::move(m_files)](std::size_t request) {
        const Place& place = places->at(request);
        const std::string line = fmt::format("line {}", place.line);
        const std::string turn = fmt::format("request {}", place.turn);
        const std::string within = place.turn == 0 ? line : place.line == 1 ? turn : fmt::format("{} ({})", turn, line);
        return files.size() == 1 ? within : fmt::format("{} of {}", within, scan::baseName(files[place.file]));
    };
    return opened;
}

} // namespace kvatlas
