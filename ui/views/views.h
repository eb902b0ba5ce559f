#pragma once

#include "ui/timeline/timeline_view.h"
#include "ui/views/capacity_view.h"
#include "ui/views/compare_view.h"
#include "ui/views/layout_views.h"
#include "ui/views/map_view.h"
#include "ui/views/overview_view.h"
#include "ui/views/transfer_view.h"

namespace kvatlas {

/// The window's views, in the order of their tabs and of Ctrl+1 onwards. Each tab takes its view's accessible name.
[[nodiscard]] inline std::vector<QWidget*> makeViews(Workspace& workspace) {
    return {
        new OverviewView(workspace), new MapView(workspace),      new StridesView(workspace),
        new SharingView(workspace),  new CapacityView(workspace), new TransferView(workspace),
        new CompareView(workspace),  new TimelineView(workspace),
    };
}

} // namespace kvatlas
