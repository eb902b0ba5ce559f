#pragma once

#include "ui/frame/view_tabs.h"
#include "ui/timeline/timeline_view.h"
#include "ui/views/capacity_view.h"
#include "ui/views/compare_view.h"
#include "ui/views/layout_views.h"
#include "ui/views/map_view.h"
#include "ui/views/overview_view.h"
#include "ui/views/transfer_view.h"

namespace kvatlas {

/// The window's views, in the order of Ctrl+1 onwards.
[[nodiscard]] inline std::vector<ViewSpec> makeViews(Workspace& workspace) {
    return {
        {new OverviewView(workspace), "space_dashboard", "Does it fit, and what should change?"},
        {new MapView(workspace), "view_timeline", "Where does each byte go?"},
        {new StridesView(workspace), "", "In what order does a block hold its tokens and heads?"},
        {new SharingView(workspace), "", "Which layers use the same buffer?"},
        {new CapacityView(workspace), "show_chart", "How many requests fit, at each length?"},
        {new TransferView(workspace), "swap_horiz", "What does it take to move a request's blocks?"},
        {new CompareView(workspace), "compare", "What changed since a layout was pinned?"},
        {new TimelineView(workspace), "schedule", "How does a workload hit and evict the cache?"},
    };
}

} // namespace kvatlas
