#include "engine/model_runner.h"

#include "engine/profile.h"

#include <algorithm>
#include <array>
#include <climits>

namespace kvatlas {
namespace {

/// A class that runs on the second runner by default, from and until these minor releases.
struct SecondRunnerClass {
    std::string_view architecture;
    int since;
    int until = 28;
};

constexpr std::array<SecondRunnerClass, 9> secondRunnerClasses = {{{"Qwen3ForCausalLM", 22, 24},
                                                                   {"LlamaForCausalLM", 23, 24},
                                                                   {"MistralForCausalLM", 23, 24},
                                                                   {"DeepseekV2ForCausalLM", 24},
                                                                   {"Qwen2MoeForCausalLM", 24},
                                                                   {"GraniteMoeForCausalLM", 24},
                                                                   {"LongcatFlashNgramForCausalLM", 26},
                                                                   {"KimiK3ForConditionalGeneration", 27},
                                                                   {"DeepseekV4ForCausalLM", 28}}};

/// Some of its layers slide and some do not, which the first runner cannot draft with.
bool draftsOverSeveralGroups(const std::optional<Draft>& draft) {
    return draft && draft->model.hasReach(Reach::Full) && draft->model.hasReach(Reach::SlidingWindow);
}

} // namespace

bool usesFirstRunner(const Deployment& deployment) {
    using enum Speculation::Method;
    const ServeOptions& options = deployment.options;
    const ModelSpec& model = deployment.model;
    const Release release = deployment.engine.vllm;
    const int minor = release.major > 0 ? INT_MAX : release.minor;
    if (options.secondRunner)
        return !*options.secondRunner;
    const std::optional<Speculation>& speculation = options.speculation;
    if (minor >= 29 || (minor >= 26 && options.prefillContextParallel > 1) ||
        (speculation && speculation->method == DSpark) ||
        (speculation && speculation->method == DFlash && draftsOverSeveralGroups(deployment.draft)))
        return false;
    if (deployment.pools() || (speculation && !speculation->readsHiddenStates()))
        return true;
    if (minor >= 25 && !model.weights.hasExperts() && !model.state)
        return false;
    if (minor < 24 && !model.weights.quantization.method.empty())
        return true;
    return std::ranges::none_of(secondRunnerClasses, [&](const SecondRunnerClass& each) {
        return each.architecture == model.architecture && minor >= each.since && minor <= each.until;
    });
}

} // namespace kvatlas
