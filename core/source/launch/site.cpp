#include "source/launch/site.h"

#include "base/errors.h"
#include "base/scan.h"
#include "base/secrets.h"
#include "base/text.h"
#include "base/text_file.h"
#include "source/placeholders.h"
#include "source/shell_words.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr Bytes maxExpandedSize = MiB * 4;
constexpr std::size_t mostSiteItems = 64;

std::vector<std::string> mountedPlaces(const Site& site, const std::string& path) {
    std::vector<std::string> places;
    for (const auto& [host, inside] : site.mounts) {
        if (path == inside || path.starts_with(inside.ends_with('/') ? inside : inside + '/'))
            places.push_back(path == inside ? host : fmt::format("{}/{}", host, path.substr(inside.size())));
    }
    return places;
}

} // namespace

MissingPart missingFile(std::string_view kind, std::string_view path) {
    const std::string_view open = findPlaceholder(scan::baseName(path));
    const std::string shown =
        withoutSecrets(open.empty() ? std::string(scan::baseName(path)) : OpenValue(open).name).substr(0, 60);
    return {open.empty() ? shown : assumedName(open), fmt::format("{} {}", kind, shown)};
}

void ReadingBudget::spend(std::size_t bytes) {
    m_spent += bytes;
    if (Bytes(m_spent) > maxExpandedSize) {
        throw InputError(
            fmt::format("its variables, functions and files expand past the limit of {}", toText(maxExpandedSize)));
    }
}

void Site::addName(std::string_view name) {
    if (!name.empty() && name.size() < 100 && std::ranges::count(names, name) == 0)
        names.emplace_back(name);
}

void Site::addMount(std::string_view volume) {
    if (const std::vector<std::string_view> sides = scan::split(volume, ':'); sides.size() > 1 && !sides[1].empty())
        mounts.emplace_back(sides[0], sides[1]);
}

void Site::addNote(NoteKind kind, std::string text) {
    if (notes.size() < mostSiteItems && std::ranges::count(notes, text, &Note::text) == 0)
        notes.push_back({kind, std::move(text)});
}

bool Site::miss(MissingPart part) {
    const bool isOpen = !assumesEmpty(part.name);
    budget->spend(1024);
    std::erase_if(missing, [&](const MissingPart& known) { return known.name == part.name; });
    missing.push_back(std::move(part));
    return isOpen;
}

Site Site::inner() const {
    std::size_t size = image.size() + model.size();
    for (const auto& [host, inside] : mounts)
        size += host.size() + inside.size();
    budget->spend(size +
                  16 * (1 + files.size() + defaulted.size() + cards.signs.size() + notes.size() + missing.size()));
    return *this;
}

std::vector<std::string> Site::placesOf(const std::string& path) const {
    std::vector<std::string> places = mountedPlaces(*this, path);
    places.push_back(path);
    std::vector<std::string> found;
    for (const std::string& place : places) {
        const std::filesystem::path full = withHomeFolder(place);
        for (const std::filesystem::path& each : {folder / full, full}) {
            if (std::error_code ignored; std::filesystem::exists(each, ignored))
                found.push_back(each.lexically_normal().string());
        }
    }
    return found;
}

std::optional<std::string> Site::companion(const std::string& path) const {
    if (const auto held = files.find(std::string(scan::baseName(path))); held != files.end()) {
        budget->spend(held->second->size());
        return *held->second;
    }
    for (const std::filesystem::path place : isContained ? mountedPlaces(*this, path) : std::vector{path}) {
        std::error_code error;
        if (const std::uintmax_t size = std::filesystem::file_size(folder / place, error);
            !error && place.is_relative()) {
            budget->spend(size + 256);
            return scan::replaced(readTextFile(folder / place), "\r\n", "\n");
        }
    }
    return std::nullopt;
}

} // namespace kvatlas
