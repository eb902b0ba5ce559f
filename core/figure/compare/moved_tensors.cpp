#include "figure/compare/moved_tensors.h"

#include "base/text.h"
#include "figure/map/planes.h"
#include "figure/wording/wording.h"
#include "map/strides.h"
#include "pipeline/compare/change_headline.h"

#include <fmt/core.h>
#include <set>

namespace kvatlas {
namespace {

/// A plane that follows others starts later as the pool grows, or its pages do, and yet stays in its place.
bool keepsItsPlace(Bytes old, const View& was, Bytes now, const View& is) {
    const auto planesBefore = [](Bytes offset, const View& view, bool ofAllBlocks) {
        const double pitch = view.blockStride().toDouble();
        return offset.toDouble() / std::max(1.0, pitch * static_cast<double>(ofAllBlocks ? view.blockCount() : 1));
    };
    return old == now || std::abs(planesBefore(old, was, true) - planesBefore(now, is, true)) < 1e-9 ||
           std::abs(planesBefore(old, was, false) - planesBefore(now, is, false)) < 1e-9;
}

} // namespace

std::string roleNames(const std::vector<Role>& roles) {
    std::vector<std::string> names;
    for (const Role role : roles)
        names.emplace_back(titleOf(role));
    return listedWithAnd(std::move(names));
}

TensorMoves::Side::Side(const MemoryMap& of) : map(&of) {
    for (std::size_t index = 0; index < of.buffers().size(); ++index) {
        std::set<Role> ownRoles;
        std::set<int> ownLayers;
        for (const ViewId id : of.viewsOf(BufferId{index})) {
            for (const View& part : splitKeyValue(of.view(id))) {
                ownRoles.insert(part.role);
                ownLayers.insert(part.layer);
                parts.insert_or_assign(keyOf(part), part);
            }
        }
        roles.emplace_back(ownRoles.begin(), ownRoles.end());
        layers.push_back(ownLayers.size());
    }
}

std::tuple<int, bool, Role> TensorMoves::Side::keyOf(const View& part) const {
    return {part.layer, map->group(part.group).kind == GroupKind::Cross, part.role};
}

const View* TensorMoves::Side::counterpartOf(std::tuple<int, bool, Role> key) const {
    auto match = parts.find(key);
    if (Role& role = std::get<Role>(key); match == parts.end() && role <= Role::Value) {
        role = role == Role::KeyValue ? Role::Key : Role::KeyValue;
        match = parts.find(key);
    }
    return match == parts.end() ? nullptr : &match->second;
}

TensorMoves::TensorMoves(const MemoryMap& before, const MemoryMap& after) : m_before(before), m_after(after) {}

std::string TensorMoves::changeOf(const View& old, const View& now) const {
    std::vector<std::string> changes;
    const std::size_t had = m_before.layers.at(old.buffer.index);
    const std::size_t has = m_after.layers.at(now.buffer.index);
    const std::vector<Role>& oldRoles = m_before.roles.at(old.buffer.index);
    const std::vector<Role>& newRoles = m_after.roles.at(now.buffer.index);
    const Bytes from = old.offset.beyond(headSlackOf(m_before.map->buffer(old.buffer)));
    const Bytes to = now.offset.beyond(headSlackOf(m_after.map->buffer(now.buffer)));
    if (old.role != now.role)
        changes.emplace_back(now.role == Role::KeyValue ? "now packed together" : "now apart");
    if (had != has)
        changes.push_back(fmt::format("{} to a buffer, in place of {}", counted(has, "layer"), grouped(had)));
    else if (oldRoles != newRoles && old.role == now.role)
        changes.push_back(fmt::format("in a buffer of {}, in place of {}", roleNames(newRoles), roleNames(oldRoles)));
    else if (!keepsItsPlace(from, old, to, now))
        changes.push_back(fmt::format("offset {} → {}", toText(from), toText(to)));
    if (old.dtype != now.dtype)
        changes.push_back(fmt::format("{} → {}", nameOf(old.dtype), nameOf(now.dtype)));
    if (const auto was = layoutName(old), is = layoutName(now); was && is && was != is)
        changes.push_back(fmt::format("{} → {}", *was, *is));
    if (old.blockStride() != now.blockStride())
        changes.push_back(fmt::format("block stride {} → {}", toText(old.blockStride()), toText(now.blockStride())));
    return joined(changes, "; ");
}

std::vector<MovedTensors> TensorMoves::in(BufferId buffer, bool isAfter) const {
    const Side& own = isAfter ? m_after : m_before;
    const Side& other = isAfter ? m_before : m_after;
    if (other.parts.empty())
        return {};
    std::map<Role, std::pair<ByteRange, std::string>> byRole;
    for (const ViewId id : own.map->viewsOf(buffer)) {
        for (const View& part : splitKeyValue(own.map->view(id))) {
            const View* match = other.counterpartOf(own.keyOf(part));
            const std::string how = match == nullptr ? (isAfter ? "new" : "gone")
                                    : isAfter        ? changeOf(*match, part)
                                                     : changeOf(part, *match);
            if (how.empty())
                continue;
            ByteRange& span = byRole.try_emplace(part.role, part.span(), how).first->second.first;
            span = {std::min(span.begin, part.span().begin), std::max(span.end, part.span().end)};
        }
    }
    std::vector<MovedTensors> moves;
    for (const auto& [role, moved] : byRole) {
        auto alike = std::ranges::find(moves, moved.second, &MovedTensors::how);
        if (alike == moves.end())
            alike = moves.insert(alike, MovedTensors{.how = moved.second});
        alike->roles.push_back(role);
        alike->spans.push_back(moved.first);
    }
    return moves;
}

} // namespace kvatlas
