#include "engines/vllm/models/draft_targets.h"

#include "base/embedded.h"
#include "base/scan.h"
#include "engines/vllm/version.h"

#include <algorithm>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace kvatlas::vllm {
namespace {

/// Whether a name that passes is listed by then. A release between two that were read gets the later one's lists.
bool isDraftTargetBy(const Version& version, const char* section, const auto& passes) {
    static const nlohmann::json table = nlohmann::json::parse(embeddedFile("resources/draft_targets.json"));
    for (const auto& entry : table.at(section).items()) {
        const nlohmann::json& names = entry.value();
        if (std::any_of(names.begin(), names.end(), passes))
            return true;
        if (parseRelease(entry.key()) >= version.release)
            break;
    }
    return false;
}

std::string generatingClassOf(const ModelSpec& model) {
    std::string name = model.traits.transformersBackend ? "TransformersForCausalLM" : model.architecture;
    if (model.traits.pools && name.ends_with("Model")) // The engine converts the class that generates.
        name.replace(name.rfind("Model"), std::string::npos, "ForCausalLM");
    return name;
}

} // namespace

DraftTarget draftTargetOf(const ModelSpec& model, const Version& version) {
    const std::string name = generatingClassOf(model);
    const auto isClass = [&](const nlohmann::json& listed) { return listed.get_ref<const std::string&>() == name; };
    const auto isInType = [&](const nlohmann::json& word) {
        return scan::holds(model.type, word.get_ref<const std::string&>());
    };
    return {.isOfListedType = isDraftTargetBy(version, "types", isInType),
            .supportsEagle3 = isDraftTargetBy(version, "architectures", isClass),
            .passesStatesOn = isDraftTargetBy(version, "across_stages", isClass),
            .hasModelAttribute = !isDraftTargetBy(version, "without_model", isClass),
            .lendsEmbeddings = isDraftTargetBy(version, "lend_embeddings", isClass)};
}

std::string describeDraftTargetChange(const ModelSpec& model, const Version& older, const Version& newer) {
    const DraftTarget before = draftTargetOf(model, older);
    const DraftTarget after = draftTargetOf(model, newer);
    std::vector<std::string_view> clauses;
    const auto note = [&](bool DraftTarget::* offer, std::string_view what) {
        if (after.*offer && !(before.*offer))
            clauses.push_back(what);
    };
    note(&DraftTarget::isOfListedType, "is among the types that an EAGLE3 head may attach to");
    note(&DraftTarget::supportsEagle3, "hands its inner hidden states to a draft");
    note(&DraftTarget::passesStatesOn, "passes a draft's hidden states between pipeline stages");
    note(&DraftTarget::lendsEmbeddings, "keeps its embeddings on the last stage for a draft");
    return clauses.empty() ? "" : fmt::format("{:.80} now {}.", model.architecture, fmt::join(clauses, " and "));
}

} // namespace kvatlas::vllm
