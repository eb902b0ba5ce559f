#include "source/launch/deployments/kubernetes.h"

#include "base/scan.h"
#include "base/text.h"
#include "source/launch/shell/shell_variables.h"
#include "source/placeholders.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

/// Expand in third_party/forked/golang/expansion/expand.go: $$ is a dollar, and an unknown name stays as it is.
std::string filledReferences(std::string_view text, const Container& container) {
    std::string result;
    while (!text.empty()) {
        const std::string name(text.starts_with("$(") ? scan::leading(text.substr(2), scan::isNameLetter) : "");
        const auto found = container.environment.find(name);
        if (!name.empty() && text.substr(2 + name.size()).starts_with(')') && found != container.environment.end()) {
            container.site.budget->spend(found->second.size());
            result += found->second;
            text.remove_prefix(name.size() + 3);
        } else {
            result += text.front();
            text.remove_prefix(text.starts_with("$$") ? 2 : 1);
        }
    }
    return result;
}

void takeLabel(CardClues& cards, std::string_view key, const std::string& value) {
    constexpr std::size_t mostLabels = 16;
    if (cards.labels.size() < mostLabels && !value.empty())
        cards.labels.push_back(fmt::format("{:.100}={:.100}", key, value));
}

void takeSelectorTerms(CardClues& cards, const YamlNode& terms) {
    for (const YamlNode& term : terms.children) {
        for (const YamlNode& match : term["matchExpressions"].children) {
            for (const YamlNode& value : match["values"].children) {
                if (match["operator"].text == "In")
                    takeLabel(cards, match["key"].text, value.text);
            }
        }
    }
}

bool isContainerSpec(const YamlNode& node) {
    // The `args` of a build are its variables.
    return node["command"] || node["entrypoint"] || node["entryPoint"] ||
           node["extraArgs"].kind == YamlNode::Kind::List ||
           (node["args"] && node["args"].kind != YamlNode::Kind::Map) || (node["name"] && !node["image"].text.empty());
}

/// As LeaderWorkerSet, KServe, KubeRay, Dynamo and RoleBasedGroup say it.
bool hasOtherNodes(const YamlNode& node) {
    return (node["leaderWorkerTemplate"] && node["leaderWorkerTemplate"]["size"].text != "1") || node["workerSpec"] ||
           node["workerGroupSpecs"] || node["leaderWorkerSet"] || node["leaderWorkerPattern"] || node["worker"] ||
           (node["multinode"] && !node["multinode"].isFalse());
}

std::string imageOf(const YamlNode& image) {
    if (!image["repository"])
        return image.text;
    return fmt::format("{}:{}", image["repository"].text, image["tag"] ? image["tag"].text : "latest");
}

} // namespace

Cluster::Cluster(std::span<const YamlNode> resources) {
    for (const YamlNode& resource : resources) {
        const std::string& name = resource["metadata"]["name"].text;
        m_byName.emplace(name, &resource);
        if (resource["kind"].text != "ConfigMap")
            continue;
        auto& files = m_configMaps[name];
        for (const YamlNode& entry : resource["data"].children)
            files[entry.key] = std::make_shared<const std::string>(entry.text);
    }
}

const YamlNode& Cluster::find(std::string_view kind, const std::string& name) const {
    static const YamlNode none;
    for (auto [each, end] = m_byName.equal_range(name); each != end; ++each) {
        if ((*each->second)["kind"].text.ends_with(kind))
            return *each->second;
    }
    return none;
}

void Cluster::place(Site& site, const YamlNode& pod) const {
    for (const YamlNode& label : pod["nodeSelector"].children)
        takeLabel(site.cards, label.key, label.text);
    takeSelectorTerms(
        site.cards,
        pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]);
    // These two are charts' ways to say the same.
    takeSelectorTerms(site.cards, pod["nodeSelectorTerms"]);
    for (const YamlNode& value : pod["acceleratorTypes"]["labelValues"].children)
        takeLabel(site.cards, pod["acceleratorTypes"]["labelKey"].text, value.text);
    site.cards.hasOtherNodes = site.cards.hasOtherNodes || hasOtherNodes(pod);

    const auto mount = [&](const auto& files) {
        site.budget->spend(16 * (files.size() + 1));
        for (const auto& [name, text] : files)
            site.files[name] = text;
    };
    for (const YamlNode& volume : pod["volumes"].children) {
        if (const auto found = m_configMaps.find(volume["configMap"]["name"].text);
            volume["configMap"] && found != m_configMaps.end())
            mount(found->second);
    }
    if (pod["containers"] && !pod["volumes"] && m_configMaps.size() == 1)
        mount(m_configMaps.begin()->second);
}

void Cluster::layVariables(Container& container, const YamlNode& spec) const {
    for (const YamlNode& source : spec["envFrom"].children) {
        const std::string& name = source["configMapRef"]["name"].text;
        if (source["secretRef"]) {
            container.site.addNote(NoteKind::Remark, fmt::format("The variables of the Secret {:.60} are not read.",
                                                                 source["secretRef"]["name"].text));
        } else if (const auto found = m_configMaps.find(name); found != m_configMaps.end()) {
            for (const auto& [key, value] : found->second)
                container.setVariable(source["prefix"].text + key, *value);
        } else {
            container.missVariables({name.substr(0, 253), fmt::format("the ConfigMap {:.60}", name)});
        }
    }
    for (const char* key : {"envs", "env", "environment"}) {
        for (const YamlNode& entry : spec[key].children) {
            const std::string& name = entry["name"].text;
            const YamlNode& reference = entry["valueFrom"]["configMapKeyRef"];
            const YamlNode& held = find("ConfigMap", reference["name"].text)["data"][reference["key"].text];
            if (entry["valueFrom"])
                container.setVariable(name, held ? held.text : unsureValue(name, "the cluster gives it"));
            else if (!name.empty())
                container.setVariable(name, filledReferences(entry["value"].text, container));
            else if (!entry.key.empty())
                container.setVariable(entry.key, entry.text);
            else if (const auto assignment = splitAssignment(entry.text))
                container.setVariable(assignment->first, assignment->second);
        }
    }
}

void Cluster::lay(Container& container, const YamlNode& spec) const {
    if (spec["image"])
        container.site.image = imageOf(spec["image"]);
    // Where there is an entry point, as on ECS, `command` is what Kubernetes calls `args`.
    const YamlNode& entrypoint = spec["entrypoint"] ? spec["entrypoint"] : spec["entryPoint"];
    if (entrypoint || spec["command"])
        container.entrypoint = commandWords(entrypoint ? entrypoint : spec["command"]);
    for (const char* key : {entrypoint ? "command" : "args", "extraArgs"})
        std::ranges::move(commandWords(spec[key]), std::back_inserter(container.arguments));
    layVariables(container, spec);
    for (const char* bound : {"requests", "limits"}) {
        for (const YamlNode& resource : spec["resources"][bound].children)
            takeResource(container.site, resource.key, resource.text);
    }
    // It sees every card of its node.
    if (spec["securityContext"]["privileged"].isTrue())
        container.site.cards.count.reset();
}

void Cluster::collect(const YamlNode& node, const Site& outer, std::vector<Container>& containers) const {
    const bool isOther = node.key.ends_with("Probe") ||
                         scan::isAmong(node.key, {"lifecycle", "healthcheck", "metadata", "status", "volumes", "env"});
    if (node.children.empty() || isOther)
        return;
    Site site = outer.inner();
    for (const YamlNode* name :
         {&node["metadata"]["name"], &node["metadata"]["labels"]["llm-d.ai/role"], &node["name"]})
        site.addName(name->text);
    if (const std::string key = scan::lowered(node.key);
        scan::holds(key, "prefill") || scan::holds(key, "decode") || node["componentType"] || node["extraPodSpec"])
        site.addName(node.key);
    else if (scan::isAmong(key, {"leadertemplate", "workertemplate"}))
        site.addName(key.substr(0, key.find("template")));
    place(site, node);
    if (isContainerSpec(node)) {
        Container container{.site = std::move(site)};
        lay(container, node);
        const CardClues& cards = container.site.cards;
        if (node.key.empty() && node["image"] && node["resources"] && !node["resources"]["claims"] &&
            cards.signs.empty() && cards.labels.empty())
            container.site.addNote(NoteKind::Unmodelled,
                                   "The container asks for no GPU, and is planned as if it had them.");
        containers.push_back(std::move(container));
        return;
    }
    const std::size_t first = containers.size();
    for (const YamlNode& child : node.children)
        collect(child, site, containers);
    // What a controller gives every container below it.
    Container shared{.site = std::move(site)};
    layVariables(shared, node);
    if (const YamlNode& size = node["leaderWorkerTemplate"]["size"])
        shared.setVariable("LWS_GROUP_SIZE", size.text);
    for (Container& container : std::span(containers).subspan(first)) {
        for (const auto& [name, value] : shared.environment) {
            if (!container.environment.contains(name))
                container.setVariable(name, value);
        }
        for (const MissingPart& part : shared.site.missing)
            container.site.miss(part);
        if (container.unseenVariables.empty())
            container.unseenVariables = shared.unseenVariables;
    }
}

std::vector<Container> Cluster::containersIn(const YamlNode& resource, const Site& site) const {
    std::vector<Container> containers;
    collect(resource, site, containers);
    for (Container& container : containers)
        container = withReferences(std::move(container));
    return containers;
}

Container withReferences(Container container) {
    if (container.entrypoint) {
        for (std::string& word : *container.entrypoint)
            word = filledReferences(word, container);
    }
    for (std::string& word : container.arguments)
        word = filledReferences(word, container);
    return container;
}

void takeResource(Site& site, const std::string& name, const std::string& amount) {
    if (amount == "0" || !scan::holds(name, "/"))
        return;
    site.cards.signs.insert(name.substr(0, 60));
    if (name == "nvidia.com/gpu" || name == "amd.com/gpu") {
        site.cards.count = parseCount(amount);
    } else if (scan::holds(name, "/mig-") || scan::holds(name, "gpumem") || scan::holds(name, "gpu-mem")) {
        site.addNote(NoteKind::Unmodelled,
                     fmt::format("The container gets a part of a card ({:.60}), and a whole one is counted; give the "
                                 "part's memory with --device-gib.",
                                 name));
    }
}

} // namespace kvatlas
