#include "source/launch/deployments/manifest.h"

#include "base/errors.h"
#include "base/scan.h"
#include "engines/engines.h"
#include "plan/family/engine_settings.h"
#include "source/launch/deployments/compose.h"
#include "source/launch/deployments/serving_platforms.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::string_view renderIt = "render it first, as in `helm template ... | kvatlas inspect -`";

bool isManifestKey(std::string_view line) {
    const std::string_view rest = scan::from(line, line.find_first_not_of(" -\"{"));
    const std::string_view key = scan::leading(rest, scan::isLetter);
    return rest.find(':') <= key.size() + 1 &&
           scan::isAmong(key, {"args", "extraArgs", "command", "entrypoint", "apiVersion", "kind", "services",
                               "containers", "modelSpec", "modelArtifacts"});
}

/// A line of Go's templates that may add or drop other lines. Those of a chat template in a ConfigMap are Jinja's.
bool isDirective(std::string_view line) {
    line = scan::trimmed(line);
    const std::string_view inside = scan::from(line, line.find_first_not_of("{- "));
    return line.starts_with("{{") && line.ends_with("}}") &&
           (inside.starts_with('.') || inside.starts_with('$') ||
            scan::isAmong(scan::leading(inside, scan::isLetter),
                          {"if", "else", "end", "range", "with", "include", "template", "toYaml", "tpl"}));
}

/// A template's values become placeholders that YAML takes as plain text.
std::string withoutTemplates(std::string_view text) {
    std::string result;
    for (std::string_view line : scan::split(text, '\n')) {
        for (std::size_t open = line.find("{{"); open != scan::nowhere; open = line.find("{{")) {
            const std::size_t close = line.find("}}", open);
            if (close == scan::nowhere)
                break;
            const std::string_view inside = line.substr(open, close - open);
            const std::string_view name =
                scan::leading(scan::from(inside, scan::holds(inside, ".Values") ? inside.find(".Values")
                                                                                : inside.find_first_not_of("{ -")),
                              [](char letter) { return scan::isNameLetter(letter) || letter == '.'; });
            result += fmt::format("{}<tpl {:.60}>", line.substr(0, open), name);
            line = scan::from(line, line.find_first_not_of('}', close));
        }
        result.append(line).append("\n");
    }
    return result;
}

/// A key that is named like a flag that shapes the cache, which only a chart's templates can turn into one.
std::string settingKeyIn(const YamlNode& node) {
    const std::string flag = "--" + scan::replaced(snakeCased(node.key), "_", "-");
    if (!node.text.empty() && std::ranges::any_of(engineFamilies(), [&](const EngineFamily* family) {
            return family->settings().find(flag) != nullptr;
        }))
        return node.key;
    for (const YamlNode& child : node.children) {
        if (std::string key = settingKeyIn(child); !key.empty())
            return key;
    }
    return "";
}

bool holdsKey(const YamlNode& node, std::initializer_list<std::string_view> keys) {
    return scan::isAmong(node.key, keys) ||
           std::ranges::any_of(node.children, [&](const YamlNode& child) { return holdsKey(child, keys); });
}

/// One that was cut out of its file, with or without its name.
std::optional<YamlNode> asComposeProject(const YamlNode& document) {
    if (document["services"].kind == YamlNode::Kind::Map && !document["kind"])
        return document;
    const auto isService = [](const YamlNode& node) {
        return !node["args"] && !node["env"] &&
               (node["entrypoint"] || !node["command"].text.empty() || (node["command"] && !node["name"]));
    };
    YamlNode services = isService(document) ? YamlNode{.kind = YamlNode::Kind::Map, .children = {document}} : document;
    if (document["kind"] || services.kind != YamlNode::Kind::Map ||
        std::ranges::none_of(services.children, isService) || !settingKeyIn(document).empty())
        return std::nullopt;
    services.key = "services";
    return YamlNode{.kind = YamlNode::Kind::Map, .children = {std::move(services)}};
}

/// Of a document that only its own chart or operator can read for sure.
void doubtUnknownKind(const YamlNode& document, std::vector<Container>& containers) {
    if (holdsKey(document, {"containers", "mainContainer", "containerDefinitions"}))
        return;
    const std::string key = settingKeyIn(document);
    const bool isCut = document.kind == YamlNode::Kind::List || document["args"] || document["command"];
    for (Container& container : containers) {
        if (!key.empty()) {
            container.obstacle =
                fmt::format("only its chart or operator can tell what `{:.60}` becomes; {}", key, renderIt);
        } else if (!isCut) {
            container.site.addNote(
                NoteKind::Unmodelled,
                "The text holds no pod, so the flags that its chart or operator adds are not counted.");
        }
    }
}

} // namespace

bool isManifest(std::string_view text) {
    const std::vector<std::string_view> lines = scan::split(text, '\n');
    const auto isItem = [](std::string_view line) {
        line = scan::trimmed(line);
        return line.empty() || line.starts_with("- ") || line.starts_with('#');
    };
    const bool isList = scan::trimmed(text).starts_with("[\"") ||
                        (scan::trimmed(text).starts_with("- ") && std::ranges::all_of(lines, isItem));
    if (isList && scan::holds(text, "--"))
        return true;
    // One in a script's here-document is read when the script gets there.
    const auto key = std::ranges::find_if(lines, isManifestKey);
    return key != lines.end() && !text.starts_with("#!") && std::none_of(lines.begin(), key, [](std::string_view line) {
               return opensHereDocument(line) && !scan::trimmed(line).starts_with('#');
           });
}

std::vector<YamlNode> parseManifest(std::string_view text, const std::string& origin) {
    const std::vector<std::string_view> lines = scan::split(text, '\n');
    if (const auto directive = std::ranges::find_if(lines, isDirective); directive != lines.end()) {
        throw InputError(fmt::format("{} is a template, and what it sets from line {} on is not known; {}", origin,
                                     directive - lines.begin() + 1, renderIt));
    }
    try {
        return readYaml(withoutTemplates(text), origin);
    } catch (const InputError& error) {
        if (!scan::holds(text, "{{") && !scan::holds(text, "{%"))
            throw;
        throw InputError(fmt::format("{}; if it is a template, {}", error.what(), renderIt));
    }
}

std::vector<Container> containersOf(std::vector<YamlNode> documents, const Site& site, const std::string& origin) {
    std::vector<YamlNode> resources;
    for (YamlNode& document : documents) {
        if (document["kind"].text.ends_with("List"))
            std::ranges::copy(document["items"].children, std::back_inserter(resources));
        else
            resources.push_back(std::move(document));
    }
    const Cluster cluster(resources);
    std::set<std::string> usedRuntimes;
    std::set<std::string> usedConfigs;
    for (const YamlNode& resource : resources) {
        usedRuntimes.insert(resource["spec"]["predictor"]["model"]["runtime"].text);
        for (const YamlNode& reference : resource["spec"]["baseRefs"].children)
            usedConfigs.insert(reference["name"].text);
    }
    const bool namesImage =
        std::ranges::any_of(resources, [](const auto& each) { return holdsKey(each, {"image", "build"}); });

    std::vector<Container> containers;
    for (const YamlNode& resource : resources) {
        const bool isRuntime = resource["kind"].text.ends_with("ServingRuntime");
        const std::string& name = resource["metadata"]["name"].text;
        if ((isRuntime && usedRuntimes.contains(name)) ||
            (resource["kind"].text == "LLMInferenceServiceConfig" && usedConfigs.contains(name)))
            continue;
        std::vector<Container> found;
        if (resource.kind == YamlNode::Kind::List && !resource.children.empty() && !resource.children[0].text.empty()) {
            found.push_back({.site = site.inner(), .arguments = commandWords(resource)});
        } else if (std::optional<std::vector<Container>> served = readPlatformResource(resource, cluster, site)) {
            found = std::move(*served);
        } else if (const std::optional<YamlNode> project = asComposeProject(resource)) {
            found = readCompose(*project, site, origin);
        } else {
            found = cluster.containersIn(resource, site);
            doubtUnknownKind(resource, found);
        }
        for (Container& container : found) {
            container.isFragment = !namesImage;
            if (isRuntime)
                container.site.addNote(NoteKind::Unmodelled,
                                       "This is a runtime alone; an InferenceService may add flags.");
            containers.push_back(std::move(container));
        }
    }
    return containers;
}

} // namespace kvatlas
