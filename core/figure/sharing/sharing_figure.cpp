#include "figure/sharing/sharing_figure.h"

#include "base/text.h"
#include "figure/charts/cards.h"
#include "figure/charts/chart.h"
#include "figure/sharing/sharing_links.h"
#include "figure/wording/wording.h"

#include <fmt/core.h>
#include <map>
#include <set>

namespace kvatlas {
namespace {

/// The layers of one group that stand alike to a tensor's buffers.
struct LayerRow {
    GroupId group;
    std::vector<int> layers;
    std::vector<Link> links; ///< Those of its first layer, or of the selected one.
};

/// The most that the groups in one of its buffers number.
std::size_t groupsMeetingIn(const TensorLinks& tensor) {
    std::map<BufferId, std::set<GroupId>> groups;
    std::size_t most = 0;
    for (const Link& link : tensor.links) {
        groups[link.buffer].insert(link.group);
        most = std::max(most, groups[link.buffer].size());
    }
    return most;
}

std::string_view sharingOf(const Pool& pool, const TensorLinks& tensor) {
    switch (tensor.worst()) {
    case LinkKind::Own:
        return "Each layer has its bytes to itself.";
    case LinkKind::Alias:
        return "Later layers read an earlier layer's cache, and take no bytes of their own.";
    case LinkKind::Duplicate:
        return "The plan counts one tensor, but it is allocated more than once.";
    case LinkKind::Collision:
        return "Layers share a buffer, but blocks in use at once lie on the same bytes.";
    default:
        break;
    }
    if (groupsMeetingIn(tensor) == 1)
        return "Layers lie side by side in one buffer, each on bytes of its own.";
    if (pool.hasNamedPools())
        return "Every pool sees the whole arena, and the engine hands each byte to one of them.";
    return pool.known.sharing ? "Groups take turns in one buffer, as planned." : "Several groups lie in one buffer.";
}

std::string sharingHeadline(const Result& result, const std::vector<TensorLinks>& tensors) {
    std::map<LinkKind, std::set<BufferId>> buffersWith;
    std::set<int> readers;
    std::size_t buffers = 0;
    std::size_t groups = 0;
    for (const TensorLinks& tensor : tensors) {
        buffers += tensor.buffers.size();
        groups = std::max(groups, groupsMeetingIn(tensor));
        for (const Link& link : tensor.links) {
            buffersWith[link.kind].insert(link.buffer);
            if (link.kind == LinkKind::Alias)
                readers.insert(link.layer);
        }
    }
    if (const std::size_t colliding = buffersWith[LinkKind::Collision].size(); colliding > 0)
        return fmt::format("Blocks overwrite each other in {} of {}.", colliding, counted(buffers, "buffer"));
    if (!buffersWith[LinkKind::Duplicate].empty())
        return fmt::format("{} became {}.", counted(tensors.size(), "planned tensor"), counted(buffers, "buffer"));
    std::string text = !readers.empty() ? fmt::format("{} {} another layer's cache", counted(readers.size(), "layer"),
                                                      readers.size() == 1 ? "reads" : "read")
                       : groups > 1     ? fmt::format("Up to {} groups share a buffer", groups)
                                        : "No two layers share any bytes";
    if (readers.empty() && groups > 1 &&
        std::ranges::all_of(tensors, [&](const auto& each) { return groupsMeetingIn(each) == groups; }))
        text = fmt::format("{} groups share {} buffer", groups, buffers == 1 ? "one" : "each");
    const Count ranks = result.plan.tensorParallel;
    const std::vector<Group>& all = result.map.pool().groups;
    const auto isCopied = [](const Group& group) { return group.copies > 1; };
    if (ranks > 1 && std::ranges::any_of(all, isCopied)) {
        const Group& most = *std::ranges::max_element(all, {}, &Group::copies);
        text += fmt::format("; {} ranks store the same {}",
                            most.copies == ranks ? fmt::format("all {}", ranks) : grouped(most.copies),
                            most.kind == GroupKind::Mamba ? "state" : "keys and values");
    }
    return text + ".";
}

double toPixels(std::size_t count, double each) {
    return static_cast<double>(count) * each;
}

class SharingDrawing {
public:
    SharingDrawing(const Result& result, double width, const Subject& selection)
        : m_result(result),
          m_selection(selection),
          m_tensors(sharingLinks(result)),
          m_scene(width),
          m_room(width - 2 * margin) {}

    Scene draw() && {
        const bool isFaulty = std::ranges::any_of(
            m_tensors, [](const TensorLinks& tensor) { return tensor.worst() >= LinkKind::Duplicate; });
        double y = drawKinds(
            drawHeadline(m_scene, 8, sharingHeadline(m_result, m_tensors), isFaulty ? Ink::Error : Ink::Text) + 8);
        if (m_result.plan.tensorParallel > 1)
            y = drawRanks(y + 12);
        if (m_result.plan.stages.size() > 1)
            y = drawStages(y + 12);
        m_scene.setHeight(y + 12);
        return std::move(m_scene);
    }

private:
    /// Without one, each buffer stands for a planned tensor.
    [[nodiscard]] bool hasPlan() const { return m_result.map.pool().known.sharing; }

    [[nodiscard]] bool isSelected(const Link& link) const {
        if (m_selection.view) {
            const View& view = m_result.map.view(*m_selection.view);
            return view.buffer == link.buffer && view.layer == link.layer && view.group == link.group;
        }
        if (m_selection.finding) {
            const std::vector<BufferId>& buffers = m_result.review.findings.at(*m_selection.finding).buffers;
            return buffers.size() < m_result.map.buffers().size() && std::ranges::count(buffers, link.buffer) > 0;
        }
        return m_selection.buffer ? m_selection.buffer == link.buffer : m_selection.group == link.group;
    }

    void drawLink(Rect box, const Link& link) {
        const Ink ink =
            link.kind == LinkKind::Collision   ? Ink::Collision
            : link.kind == LinkKind::Duplicate ? Ink::Duplicate
            : m_result.map.group(link.group).kind == GroupKind::Mamba && link.roles.find(' ') != std::string::npos
                ? Ink::State
            : link.roles.find(' ') != std::string::npos ? Ink::Packed
                                                        : inkOf(m_result.map.view(link.view).role);
        const Subject subject{.group = link.group, .buffer = link.buffer, .view = link.view};
        const bool isHollow = link.kind == LinkKind::Alias;
        m_scene.fill(box, isHollow ? Ink::Background : ink, subject);
        if (isHollow)
            m_scene.outline(box, ink, 2);
        m_scene.labelFill(box, isHollow ? Ink::Background : ink, {link.roles});
        if (isSelected(link))
            m_scene.outline(box.inset(-1, -1), Ink::Text, 2);
    }

    [[nodiscard]] std::vector<LayerRow> rowsOf(const TensorLinks& tensor) const {
        std::vector<std::vector<Link>> byLayer(tensor.layers.size());
        for (const Link& link : tensor.links)
            byLayer[tensor.rowOf(link)].push_back(link);
        const auto standAlike = [](const Link& one, const Link& other) {
            return one.group == other.group && one.buffer == other.buffer && one.kind == other.kind &&
                   one.roles == other.roles;
        };
        std::vector<LayerRow> rows;
        for (const std::vector<Link>& links : byLayer) {
            auto row = std::ranges::find_if(
                rows, [&](const LayerRow& each) { return std::ranges::equal(each.links, links, standAlike); });
            if (row == rows.end())
                row = rows.insert(row, {links.front().group, {}, links});
            row->layers.push_back(links.front().layer);
            if (m_selection.view && std::ranges::any_of(links, [this](const Link& link) { return isSelected(link); }))
                row->links = links;
        }
        return rows;
    }

    /// One of several tensors that are alike: in words, and as layers against buffers where there is more than one of
    /// either.
    double drawKind(double y, const TensorLinks& tensor, Count alike) {
        constexpr double nameWidth = 216;
        constexpr double rowHeight = 26;
        constexpr std::size_t mostRows = 12;
        const MemoryMap& map = m_result.map;
        const Budgeted budgeted(map.pool());
        Bytes allocated;
        for (const BufferId id : tensor.buffers)
            allocated += map.buffer(id).memoryBytes();
        const Rect text{margin + 16, 8, m_room - 32};
        Scene card(m_scene.width());
        double top = card.paragraph(text, sharingOf(map.pool(), tensor), {boldFont});
        std::string sizes =
            hasPlan() ? fmt::format("{} like this: {} planned, {} allocated in {}", counted(alike, "planned tensor"),
                                    budgeted(map.pool().tensors.at(tensor.tensor.index).size), budgeted(allocated),
                                    counted(tensor.buffers.size(), "buffer"))
                      : fmt::format("{} like this, of {}; no plan says what was meant to be shared",
                                    counted(alike, "buffer"), budgeted(allocated));
        const std::vector<LayerRow> all = rowsOf(tensor);
        const bool isOneCell = all.size() == 1 && tensor.buffers.size() == 1;
        if (isOneCell)
            sizes += fmt::format(", for the {} of {}", all[0].links[0].roles, counted(all[0].layers.size(), "layer"));
        top = card.paragraph({text.x, top, text.width}, sizes, {smallFont, Ink::Muted});
        const std::size_t rows = isOneCell ? 0 : std::min(all.size(), mostRows);
        card.setHeight(top + (isOneCell ? 8 : 28 + toPixels(rows, rowHeight) + (rows < all.size() ? 18 : 0)));
        const double bottom =
            placeCard(m_scene, y, card, tensor.worst() >= LinkKind::Duplicate ? Severity::Error : Severity::Info);
        if (isOneCell)
            return bottom;

        top += y + 22;
        const double width = std::min((text.width - nameWidth) / toPixels(tensor.buffers.size(), 1), 144.0);
        const double gap = width >= 24 ? 4 : 0;
        const double left = text.x + nameWidth;
        for (std::size_t column = 0; column < tensor.buffers.size(); ++column) {
            const Rect head{left + toPixels(column, width), top - 18, width - gap, 18};
            const std::string number = std::to_string(tensor.buffers[column].index);
            m_scene.area(head, {.buffer = tensor.buffers[column]});
            labelFirstThatFits(m_scene, head, {"buffer " + number, number}, {smallFont, Ink::Muted, Align::Centre});
            m_scene.fill({head.x, top, head.width, toPixels(rows, rowHeight) - 2}, Ink::Background);
        }
        for (std::size_t row = 0; row < rows; ++row) {
            const std::string kind = ", " + groupText(map.pool(), map.group(all[row].group));
            const double rowTop = top + toPixels(row, rowHeight);
            m_scene.label({text.x, rowTop, nameWidth - 4, rowHeight - 2},
                          layersText(all[row].layers, nameWidth - 4 - textWidth(kind, smallFont)) + kind, {smallFont});
            for (const Link& link : all[row].links)
                drawLink({left + toPixels(tensor.columnOf(link), width), rowTop, width - gap, rowHeight - 2}, link);
        }
        if (rows < all.size()) {
            m_scene.label({text.x, top + toPixels(rows, rowHeight), text.width, 16},
                          fmt::format("and {} more", all.size() - rows), {smallFont, Ink::Muted});
        }
        return bottom;
    }

    double drawKinds(double y) {
        const std::size_t mostKinds = m_result.map.pool().hasNamedPools() ? 6 : 4;
        std::vector<std::pair<const TensorLinks*, Count>> kinds;
        for (const TensorLinks& tensor : m_tensors) {
            const auto known =
                std::ranges::find_if(kinds, [&](const auto& kind) { return kind.first->isLike(tensor); });
            if (known == kinds.end()) {
                kinds.emplace_back(&tensor, 1);
                continue;
            }
            ++known->second;
            if (m_selection.buffer && std::ranges::count(tensor.buffers, *m_selection.buffer) > 0)
                known->first = &tensor;
        }
        std::ranges::stable_sort(kinds, std::greater{}, [](const auto& kind) { return kind.first->worst(); });
        y = drawHeading(m_scene, y, hasPlan() ? "What became of each planned tensor" : "What each buffer holds",
                        kinds.size() > mostKinds ? fmt::format("{} of {} kinds", mostKinds, kinds.size()) : "");
        kinds.resize(std::min(kinds.size(), mostKinds));
        for (const auto& [tensor, alike] : kinds)
            y = drawKind(y, *tensor, alike) + 8;
        return y - 8;
    }

    double drawRanks(double y) {
        constexpr Count mostRanks = 16;
        constexpr double nameWidth = 112;
        const PlanReport& plan = m_result.plan;
        const MemoryMap& map = m_result.map;
        const Count ranks = std::min(plan.tensorParallel, mostRanks);
        const Count firstRank = plan.rank / plan.tensorParallel * plan.tensorParallel;
        const double width = (m_room - nameWidth) / static_cast<double>(ranks);
        y = drawHeading(m_scene, y, "Ranks side by side",
                        ranks < plan.tensorParallel ? fmt::format("the first {} of {}", ranks, plan.tensorParallel)
                                                    : "a hatched rank stores the same values as an earlier one");
        for (Count rank = 0; rank < ranks; ++rank) {
            m_scene.label({margin + nameWidth + toPixels(rank, width), y, width - 2, 16},
                          fmt::format("{}{}", width > 60 ? "rank " : "", firstRank + rank),
                          {firstRank + rank == plan.rank ? smallBoldFont : smallFont, Ink::Muted, Align::Centre});
        }
        y += 16;
        std::vector<std::pair<std::string, Count>> shown;
        for (std::size_t index = 0; index < map.pool().groups.size(); ++index) {
            const Group& group = map.pool().groups[index];
            const std::string name = groupText(map.pool(), group);
            if (std::ranges::count(shown, std::pair(name, group.copies)) > 0)
                continue;
            shown.emplace_back(name, group.copies);
            m_scene.label({margin, y, nameWidth - 4, barHeight}, name, {smallFont});
            const Count parts = plan.tensorParallel / std::max<Count>(group.copies, 1);
            Count part = 0;
            for (Count rank = 0; rank < ranks; ++rank) {
                const Rect box{margin + nameWidth + toPixels(rank, width), y, width - 2, barHeight};
                const Count original = originalRank(m_result, {index}, rank);
                const Ink ink = original != rank                 ? Ink::RankCopy
                                : group.kind == GroupKind::Mamba ? Ink::State
                                                                 : Ink::Packed;
                m_scene.fill(box, ink, {.group = GroupId{index}});
                if (original != rank) {
                    m_scene.labelFill(box, ink,
                                      {fmt::format("copy of rank {}", firstRank + original),
                                       fmt::format("= {}", firstRank + original)});
                } else {
                    ++part;
                    m_scene.labelFill(box, ink,
                                      {parts == 1 ? "all of it" : fmt::format("part {} of {}", part, parts),
                                       fmt::format("{}/{}", part, parts)});
                }
            }
            y += chartBarPitch;
        }
        return y;
    }

    double drawStages(double y) {
        const PlanReport& plan = m_result.plan;
        const Budgeted budgeted(m_result.map.pool());
        const Count nullIds = m_result.map.pool().hasNamedPools() ? 1 : 0;
        y = drawHeading(m_scene, y, "Pipeline stages", "each holds other layers, so nothing is copied between them");
        for (const PipelineStage& stage : plan.stages) {
            const bool isShown = plan.rank / plan.tensorParallel * plan.tensorParallel == stage.firstRank;
            const std::string stranded = stage.stranded.isZero()
                                             ? ""
                                             : fmt::format(", {} {}", budgeted(stage.stranded),
                                                           nullIds > 0 ? "of its budget unspent" : "stranded");
            y = m_scene.paragraph(
                {margin, y, m_room},
                fmt::format("From rank {}: {}, room for {}{}", stage.firstRank, counted(stage.layers, "layer"),
                            budgeted(roomText(m_result.map.pool(), mainSpace,
                                              stage.plannedBlocks - std::min(nullIds, stage.plannedBlocks))),
                            stranded),
                {isShown ? smallBoldFont : smallFont});
        }
        return y;
    }

    const Result& m_result;
    const Subject& m_selection;
    std::vector<TensorLinks> m_tensors;
    Scene m_scene;
    double m_room;
};

} // namespace

Scene sharingFigure(const Result& result, double width, const Subject& selection) {
    return result.map.views().empty() ? noticeFigure(whyNoBuffers(result), width)
                                      : SharingDrawing(result, width, selection).draw();
}

} // namespace kvatlas
