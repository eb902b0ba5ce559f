#pragma once

#include "source/workload/open_workload.h"
#include "source/workload/trace_text.h"

#include <algorithm>
#include <map>

namespace kvatlas {

struct TraceRequest {
    Count line = 0;
    Count promptTokens = 0;
    Count outputTokens = 0;
    std::vector<std::uint64_t> ids;
    double time = 0; ///< Within its conversation.
    bool idsCoverOutput = false;

    /// The most tokens that its ids can stand for.
    [[nodiscard]] Count describedTokens() const {
        return std::min(promptTokens, maxRequestTokens) +
               (idsCoverOutput ? std::clamp<Count>(outputTokens, 1, maxRequestTokens) : 0);
    }
};

/// One of WEKA's, with the requests of its sub-agents.
struct TraceConversation {
    std::vector<TraceRequest> requests;
    std::optional<Count> blockTokens;
    bool hasGlobalIds = false;
};

/// Makes a workload of what the readers find in one file or several. Everything throws InputError.
class TraceBuilder {
public:
    TraceBuilder(const WorkloadSettings& settings, ReplayProgress progress);

    /// What is added from now on is in that file.
    void startFile(std::string name) { m_files.push_back(std::move(name)); }
    /// In the order of arrival. `format` names it for the report.
    void add(const TraceRequest& request, std::string_view format);
    /// Conversations take turns.
    void add(TraceConversation conversation);

    [[nodiscard]] OpenedWorkload finish() &&;

private:
    struct Place {
        Count line = 0;
        std::uint32_t file = 0;
        std::uint32_t turn = 0; ///< From 1 in a conversation, and else 0.
    };
    /// A request of a conversation. Most of its ids are those of the one before.
    struct Turn {
        Place place;
        std::size_t keptIds = 0;
        TraceRequest rest;
    };

    [[nodiscard]] InputError faultAt(const Place& place, std::string_view what) const;
    [[nodiscard]] Place placeOf(const TraceRequest& request, std::size_t turn = 0) const;
    void noteFormat(std::string_view format, const Place& place);
    void chooseBlock();
    void append(const TraceRequest& request, const Place& place);
    void appendConversations();

    WorkloadSettings m_settings;
    ReplayProgress m_progress;
    std::vector<std::string> m_files;
    std::string_view m_format;
    std::vector<std::pair<TraceRequest, Place>> m_first; ///< Held back until they have told what an id stands for.
    std::vector<std::vector<Turn>> m_conversations;
    std::map<std::uint64_t, std::uint64_t> m_globalRoots;
    std::uint64_t m_roots = 0;
    bool m_hasLocalIds = false;
    std::optional<Workload> m_workload;
    std::vector<Place> m_places;
    Count m_read = 0;
    Count m_withoutIds = 0;
    Count m_withSpareIds = 0;
};

/// Mooncake's lines and WEKA's conversations, one after another or in a list.
void readJsonTrace(TraceText& text, TraceBuilder& builder);
/// Azure's table. False, with nothing added, if its header is not among the first lines.
[[nodiscard]] bool readCsvTrace(TraceText& text, TraceBuilder& builder);

} // namespace kvatlas
