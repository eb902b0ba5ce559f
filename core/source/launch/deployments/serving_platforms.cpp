#include "source/launch/deployments/serving_platforms.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/engines.h"
#include "plan/family/flag_file.h"
#include "source/options/options.h"
#include "source/placeholders.h"
#include "source/shell_words.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

/// All of these platforms are built on it.
const EngineFamily& platformEngine() {
    return **std::ranges::find_if(engineFamilies(),
                                  [](const auto* family) { return !family->launcher().kserveFlagsVariable().empty(); });
}

void addKeyword(Container& container, const std::string& keyword, const nlohmann::json& value) {
    std::ranges::move(platformEngine().launcher().keywordWords(keyword, value),
                      std::back_inserter(container.arguments));
}

/// A model on the Hub is named by its id, and of one in other storage only the name is of use.
std::string modelOfUri(std::string_view uri, const std::string& name) {
    if (uri.starts_with("hf://") && findPlaceholder(uri).empty())
        return std::string(uri.substr(5, uri.find(':', 5) - 5));
    return scan::holds(name, "/") ? name : "";
}

void addParallelism(Container& container, const YamlNode& parallelism) {
    for (const auto& [key, keyword] : {std::pair("tensor", "tensor_parallel_size"),
                                       {"pipeline", "pipeline_parallel_size"},
                                       {"data", "data_parallel_size"},
                                       {"dataLocal", "data_parallel_size_local"},
                                       {"expert", "enable_expert_parallel"}}) {
        if (parallelism[key].text != "1" && !parallelism[key].isFalse())
            addKeyword(container, keyword, toJson(parallelism[key]));
    }
}

/// config/llmisvcconfig in KServe: the model, the variable's flags, then the container's own.
Container llmServiceRole(const YamlNode& spec, const YamlNode& role, const Cluster& cluster, Site site) {
    cluster.place(site, role);
    cluster.place(site, role["template"]);
    site.model = modelOfUri(spec["model"]["uri"].text, spec["model"]["name"].text);
    const std::vector<YamlNode>& listed = role["template"]["containers"].children;
    const auto main = std::ranges::find_if(listed, [](const YamlNode& each) { return each["name"].text == "main"; });
    Container container{.site = std::move(site), .engine = &platformEngine()};
    if (!listed.empty())
        cluster.lay(container, main == listed.end() ? listed.front() : *main);
    container = withReferences(std::move(container));
    // In earlier templates the command is a shell, and this its script.
    if (!container.entrypoint && container.arguments.size() == 1 && scan::holds(container.arguments[0], " ") &&
        familyNamedIn(container.arguments[0]) != nullptr)
        container.entrypoint = std::vector<std::string>{"bash", "-c"};
    if (container.entrypoint)
        return container;

    const std::vector<std::string> own = std::exchange(container.arguments, {"/mnt/models"});
    addParallelism(container, role["parallelism"]);
    const std::vector<std::string> declared = flagNamesIn(joined(container.arguments, " "));
    const std::string variable(platformEngine().launcher().kserveFlagsVariable());
    // Here a ConfigMap can give flags, through that variable.
    for (MissingPart& part : container.site.missing)
        part.addsFlags = part.addsFlags || !container.environment.contains(variable);
    const std::string more = container.environment.contains(variable) ? container.environment[variable] : "";
    const std::string given = scan::replaced(fmt::format("{} {}", more, joined(own, " ")), "_", "-");
    if (!role["worker"] && std::ranges::any_of(declared, [&](const auto& flag) { return !scan::holds(given, flag); })) {
        container.site.addNote(NoteKind::Unmodelled, "`parallelism` is counted, but some of KServe's templates for one "
                                                     "node do not pass it on; check the pod's command.");
    }
    std::ranges::move(splitWords(more), std::back_inserter(container.arguments));
    std::ranges::copy(own, std::back_inserter(container.arguments));
    return container;
}

/// As a strategic merge patch: members merge by key, and a list's items by `name`. Anything else is replaced.
void patchWith(YamlNode& base, const YamlNode& patch, ReadingBudget& budget) {
    const bool isMap = patch.kind == YamlNode::Kind::Map;
    const auto nameOf = [&](const YamlNode& node) -> const std::string& {
        return isMap ? node.key : node["name"].text;
    };
    if (base.kind != patch.kind || (!isMap && (patch.children.empty() || nameOf(patch.children.front()).empty()))) {
        budget.spend(patch.text.size() + 64);
        base = {.kind = patch.kind, .key = patch.key, .text = patch.text, .isPlain = patch.isPlain};
        for (const YamlNode& child : patch.children)
            patchWith(base.children.emplace_back(), child, budget);
        return;
    }
    for (const YamlNode& child : patch.children) {
        budget.spend(base.children.size());
        const auto same = std::ranges::find(base.children, nameOf(child), nameOf);
        patchWith(same == base.children.end() ? base.children.emplace_back() : *same, child, budget);
    }
}

/// The configs of baseRefs in their order, and then the service's own spec: combineBaseRefsConfig in KServe.
YamlNode mergedSpec(const YamlNode& resource, const Cluster& cluster, Site& site) {
    YamlNode spec;
    for (const YamlNode& reference : resource["spec"]["baseRefs"].children) {
        const std::string& name = reference["name"].text;
        if (const YamlNode& config = cluster.find("LLMInferenceServiceConfig", name)["spec"])
            patchWith(spec, config, *site.budget);
        else
            site.miss({name.substr(0, 253), fmt::format("the config {:.60} of baseRefs", name), true});
    }
    patchWith(spec, resource["spec"], *site.budget);
    return spec;
}

/// Beside `prefill`, the spec's own template is the decode role.
std::vector<Container> readLlmService(const YamlNode& resource, const Cluster& cluster, Site site) {
    const YamlNode spec = mergedSpec(resource, cluster, site);
    if (!spec["prefill"])
        return {llmServiceRole(spec, spec, cluster, std::move(site))};
    Site prefill = site.inner();
    site.addName("decode");
    prefill.addName("prefill");
    return {llmServiceRole(spec, spec, cluster, std::move(site)),
            llmServiceRole(spec, spec["prefill"], cluster, std::move(prefill))};
}

/// KServe's huggingfaceserver hands the engine all but these.
void takeOwnServerFlags(Container& container) {
    for (const char* key : {"model_name", "model_dir", "backend", "task", "http_port", "workers"})
        takeValues(container.arguments, dashedFlag(key));
    for (std::string& id : takeValues(container.arguments, "--model-id"))
        container.site.model = std::move(id);
    for (const std::string& length : takeValues(container.arguments, "--max-length"))
        addKeyword(container, "max_model_len", length);
}

/// The predictor's arguments go after those of its runtime: MergeRuntimeContainers in KServe.
std::vector<Container> readInferenceService(const YamlNode& resource, const Cluster& cluster, Site site) {
    const YamlNode& predictor = resource["spec"]["predictor"];
    const YamlNode& model = predictor["model"];
    if (!model)
        return cluster.containersIn(resource, site);
    const YamlNode& runtime = cluster.find("ServingRuntime", model["runtime"].text)["spec"];
    cluster.place(site, predictor);
    cluster.place(site, runtime);
    site.model = modelOfUri(model["storageUri"].text, "");
    Container container{.site = std::move(site)};
    const std::string kind = scan::lowered(model["runtime"].text + model["modelFormat"]["name"].text);
    if (!runtime["containers"].children.empty()) {
        cluster.lay(container, runtime["containers"].children.front());
    } else {
        container.engine = scan::holds(kind, "huggingface") ? &platformEngine() : familyNamedIn(kind);
        // KServe's own runtimes have no flags for the cache, and one is picked by the format if none is named.
        if (const std::string& name = model["runtime"].text; !name.empty() && !name.starts_with("kserve-")) {
            container.site.miss({name.substr(0, 253), fmt::format("the ServingRuntime {:.60}", name), true});
        } else {
            container.site.addNote(NoteKind::Unmodelled, "The text lacks the ServingRuntime, so its image and its own "
                                                         "flags are not counted; put it in the same file.");
        }
    }
    cluster.lay(container, model);
    if (scan::holds(kind + container.site.image, "huggingface"))
        takeOwnServerFlags(container);
    addKeyword(container, "tensor_parallel_size", toJson(predictor["workerSpec"]["tensorParallelSize"]));
    addKeyword(container, "pipeline_parallel_size", toJson(predictor["workerSpec"]["pipelineParallelSize"]));
    if (container.engine != nullptr && container.arguments.empty())
        container.arguments = {"/mnt/models"};
    return {withReferences(std::move(container))};
}

/// helm/templates/deployment-vllm-multi.yaml in production-stack.
void addStackConfig(Container& container, const YamlNode& config) {
    // The chart turns it off unless it is asked for.
    if (!config.children.empty())
        addKeyword(container, "enable_prefix_caching", config["enablePrefixCaching"].isTrue());
    std::vector<std::string> unread;
    for (const YamlNode& entry : config.children) {
        if (scan::isAmong(entry.key, {"enableChunkedPrefill", "maxModelLen", "dtype", "tensorParallelSize",
                                      "maxNumSeqs", "gpuMemoryUtilization", "maxLoras", "runner", "convert"}) ||
            (entry.key == "pipelineParallelSize" && container.site.cards.hasOtherNodes))
            addKeyword(container, snakeCased(entry.key), toJson(entry));
        else if (!scan::isAmong(entry.key, {"enablePrefixCaching", "extraArgs", "v1", "prometheusMultiprocDir"}))
            unread.push_back(entry.key);
    }
    if (!unread.empty()) {
        container.site.addNote(NoteKind::Unmodelled,
                               fmt::format("These keys of vllmConfig make no flag in the chart, and are not counted: "
                                           "{:.200}. Flags go in extraArgs.",
                                           joined(unread, ", ")));
    }
    std::ranges::move(commandWords(config["extraArgs"]), std::back_inserter(container.arguments));
}

std::vector<Container> readStackValues(const YamlNode& engine, const Cluster& cluster, const Site& site) {
    std::vector<Container> containers;
    for (const YamlNode& spec : engine["modelSpec"].children) {
        if (spec["enabled"].isFalse() || !spec["modelURL"])
            continue;
        Container container{.site = site.inner(), .arguments = {spec["modelURL"].text}, .engine = &platformEngine()};
        container.site.addName(spec["name"].text);
        container.site.image = fmt::format("{}:{}", spec["repository"].text, spec["tag"].text);
        container.site.cards.hasOtherNodes = spec["raySpec"] && !spec["raySpec"]["enabled"].isFalse();
        takeResource(container.site, spec["requestGPUType"] ? spec["requestGPUType"].text : "nvidia.com/gpu",
                     spec["requestGPU"] ? spec["requestGPU"].text : "0");
        if (spec["requestGPUMem"] || spec["requestGPUMemPercentage"])
            takeResource(container.site, "nvidia.com/gpumem", "");
        for (const YamlNode* level : {&engine, &spec}) {
            cluster.place(container.site, *level);
            cluster.lay(container, {.kind = YamlNode::Kind::Map, .children = {(*level)["env"], (*level)["resources"]}});
        }
        if (spec["enableLoRA"].isTrue())
            addKeyword(container, "enable_lora", true);
        addStackConfig(container, spec["vllmConfig"]);
        addKeyword(container, "revision", toJson(spec["modelRevision"]));
        if (const YamlNode& cache = spec["lmcacheConfig"]; cache["enabled"].isTrue()) {
            addKeyword(container, "kv_transfer_config",
                       {{"kv_connector", "LMCacheConnectorV1"},
                        {"kv_role", cache["kvRole"] ? cache["kvRole"].text : "kv_both"}});
        }
        containers.push_back(withReferences(std::move(container)));
    }
    return containers;
}

/// charts/llm-d-modelservice/templates/_helpers.tpl in llm-d-modelservice.
std::vector<Container> readModelService(const YamlNode& values, const Cluster& cluster, Site site) {
    site.model = modelOfUri(values["modelArtifacts"]["uri"].text, values["modelArtifacts"]["name"].text);
    if (const std::vector<std::string_view> path = scan::split(values["modelArtifacts"]["uri"].text, '/');
        path.size() > 4 && path.front() == "pvc+hf:")
        site.model = fmt::format("{}/{}", path[path.size() - 2], path.back());
    site.cards.signs.insert(fmt::format("type {:.40}", values["accelerator"]["type"].text));
    cluster.place(site, values);
    if (const YamlNode& base = values["baseConfigMapRef"]) {
        const std::string& name = base["name"] ? base["name"].text : base.text;
        site.miss({name.substr(0, 253), fmt::format("the baseConfigMapRef {:.60}", name), true});
    }
    std::vector<Container> containers;
    for (const YamlNode& role : values.children) {
        if (!scan::isAmong(role.key, {"prefill", "decode"}) || role["create"].isFalse() || role["replicas"].text == "0")
            continue;
        const YamlNode& parallelism = role["parallelism"];
        for (const YamlNode& spec : role["containers"].children) {
            Container container{.site = site.inner()};
            container.site.addName(role.key);
            cluster.place(container.site, role);
            cluster.place(container.site, role["extraConfig"]);
            for (const auto& [name, key] :
                 {std::pair("TP_SIZE", "tensor"), {"DP_SIZE", "data"}, {"DP_SIZE_LOCAL", "dataLocal"}})
                container.setVariable(name, parallelism[key] ? parallelism[key].text : "1");
            if (!spec["command"] || scan::isAmong(spec["modelCommand"].text, {"vllmServe", "imageDefault"})) {
                container.engine = &platformEngine();
                container.arguments = {"/mnt/models"};
                addParallelism(container, parallelism);
            }
            cluster.lay(container, spec);
            if (container.engine != nullptr)
                container.entrypoint.reset();
            containers.push_back(withReferences(std::move(container)));
        }
    }
    return containers;
}

} // namespace

std::optional<std::vector<Container>> readPlatformResource(const YamlNode& resource, const Cluster& cluster,
                                                           const Site& site) {
    Site named = site.inner();
    named.addName(resource["metadata"]["name"].text);
    if (resource["kind"].text == "LLMInferenceService")
        return readLlmService(resource, cluster, std::move(named));
    if (resource["kind"].text == "InferenceService")
        return readInferenceService(resource, cluster, std::move(named));
    for (const YamlNode* values : {&resource, &resource["spec"]}) {
        if ((*values)["modelArtifacts"] && ((*values)["decode"] || (*values)["prefill"]))
            return readModelService(*values, cluster, std::move(named));
    }
    if (resource["modelSpec"])
        return readStackValues(resource, cluster, named);
    if (resource["servingEngineSpec"])
        return readStackValues(resource["servingEngineSpec"], cluster, named);
    return std::nullopt;
}

std::string snakeCased(std::string_view key) {
    std::string result;
    for (const char letter : key)
        result.append(letter >= 'A' && letter <= 'Z' ? "_" : "").push_back(letter);
    return scan::lowered(result);
}

} // namespace kvatlas
