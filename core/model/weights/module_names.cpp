#include "model/weights/module_names.h"

#include "base/scan.h"
#include "base/text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <fmt/core.h>
#include <fnmatch.h>
#include <functional>
#include <regex>

namespace kvatlas {
namespace {

constexpr std::size_t longestPattern = 1024;
constexpr double mostMatchingSteps = 3e7;
constexpr std::string_view regexMark = "re:";
constexpr std::string_view layersWord = "layers";

/// Each part of a path lists its spellings, the usual one first.
struct ModuleName {
    Module module;
    std::array<std::string_view, 3> inCheckpoint;
    std::string_view inEngine;
};

constexpr std::string_view attentionNames = "self_attn mixer attn attention self_attention";
constexpr std::string_view stateNames = "linear_attn mixer mamba conv";
constexpr std::string_view mlpNames = "mlp block_sparse_moe feed_forward mixer ffn moe";
constexpr std::string_view sharedNames = "shared_experts shared_expert share_expert shared_mlp";
constexpr std::string_view gateNames = "gate_proj gate_up_proj w1 input_linear";
constexpr std::string_view upNames = "up_proj gate_up_proj w3 input_linear fc1";
constexpr std::string_view downNames = "down_proj w2 output_linear fc2";

constexpr std::array<ModuleName, 22> moduleNames = {{
    {Module::Query, {attentionNames, "q_proj qkv_proj query_key_value"}, "self_attn.qkv_proj.weight"},
    {Module::Key, {attentionNames, "k_proj qkv_proj query_key_value"}, "self_attn.qkv_proj.weight"},
    {Module::Value, {attentionNames, "v_proj qkv_proj query_key_value"}, "self_attn.qkv_proj.weight"},
    {Module::Output, {attentionNames, "o_proj dense"}, "self_attn.o_proj.weight"},
    {Module::LatentDown,
     {attentionNames, "kv_a_proj_with_mqa q_a_proj fused_qkv_a_proj"},
     "self_attn.fused_qkv_a_proj.weight"},
    {Module::QueryUp, {attentionNames, "q_b_proj"}, "self_attn.q_b_proj.weight"},
    {Module::LatentUp, {attentionNames, "kv_b_proj"}, "self_attn.kv_b_proj.weight"},
    {Module::StateIn, {stateNames, "in_proj_qkv in_proj_qkvz in_proj_z in_proj"}, "linear_attn.in_proj_qkvz.weight"},
    {Module::StateGates, {stateNames, "in_proj_a in_proj_b in_proj_ba"}, "linear_attn.in_proj_ba.weight"},
    {Module::StateOut, {stateNames, "out_proj"}, "linear_attn.out_proj.weight"},
    {Module::Gate, {mlpNames, gateNames}, "mlp.gate_up_proj.weight"},
    {Module::Up, {mlpNames, upNames}, "mlp.gate_up_proj.weight"},
    {Module::Down, {mlpNames, downNames}, "mlp.down_proj.weight"},
    {Module::SharedGate, {mlpNames, sharedNames, gateNames}, "mlp.shared_experts.gate_up_proj.weight"},
    {Module::SharedUp, {mlpNames, sharedNames, upNames}, "mlp.shared_experts.gate_up_proj.weight"},
    {Module::SharedDown, {mlpNames, sharedNames, downNames}, "mlp.shared_experts.down_proj.weight"},
    {Module::ExpertGate, {mlpNames, "experts", gateNames}, "mlp.experts.w13_weight"},
    {Module::ExpertUp, {mlpNames, "experts", upNames}, "mlp.experts.w13_weight"},
    {Module::ExpertDown, {mlpNames, "experts", downNames}, "mlp.experts.w2_weight"},
    {Module::Router, {mlpNames, "gate router"}, "mlp.gate.weight"},
    {Module::Embedding, {"embed_tokens embeddings"}, "embed_tokens.weight"},
    {Module::Head, {"lm_head"}, "lm_head.weight"},
}};

/// The first of the spellings that the text uses, or else the usual one.
std::string_view spellingIn(std::string_view text, std::string_view spellings) {
    for (std::string_view rest = spellings; !rest.empty(); rest = scan::after(rest, " ")) {
        if (const std::string_view word = rest.substr(0, rest.find(' ')); scan::holdsWord(text, word))
            return word;
    }
    return spellings.substr(0, spellings.find(' '));
}

/// The digits of the one index that follows `word`, as in layers.12.mlp; empty if there is no such index.
std::string_view indexAfter(std::string_view pattern, std::string_view word) {
    std::string_view rest = scan::after(pattern, word);
    if (scan::holds(rest, word) || !(rest.starts_with('.') || rest.starts_with("\\.")))
        return {};
    rest = scan::after(rest, ".");
    const std::string_view digits = scan::leading(rest, scan::isDigit);
    rest.remove_prefix(digits.size());
    // In an expression, layers.1.* also matches layer 12.
    const bool runsOn = pattern.starts_with(regexMark) && (rest.empty() || rest.starts_with(".*"));
    return !runsOn && (rest.empty() || rest.starts_with('.') || rest.starts_with("\\.")) ? digits : std::string_view();
}

/// Whether it may match some layers' numbers and not others.
bool tellsLayersApart(std::string pattern) {
    for (const std::string_view any : {"\\d+", "\\d*", "[0-9]+", "[0-9]*"})
        pattern = scan::replaced(pattern, any, "");
    const auto startsNumber = [](char before, char next) { return !scan::isNameLetter(before) && scan::isDigit(next); };
    return scan::holdsAny(pattern, {"\\d", ".?."}) ||
           std::ranges::adjacent_find(pattern, startsNumber) != pattern.end();
}

/// What the pattern itself puts before "layers", unless that leads elsewhere than to the decoder.
std::string decoderPrefix(std::string_view pattern) {
    std::string own(pattern.substr(0, pattern.find(layersWord)));
    std::erase_if(own, [](char each) { return each == '\\' || each == '^'; });
    const bool isPlain = std::ranges::all_of(own, [](char each) { return scan::isNameLetter(each) || each == '.'; });
    if (scan::holds(pattern, layersWord) && isPlain &&
        !scan::holdsAny(own, {"vis", "vit", "vpm", "audio", "mtp", "talker"}))
        return own;
    if (pattern.starts_with("language_model"))
        return "language_model.model.";
    return scan::holdsWord(pattern, "language_model") ? "model.language_model." : "model.";
}

/// Within a layer.
std::string pathFor(const ModuleName& name, std::string_view pattern) {
    const std::string plain = scan::replaced(pattern, "\\", "");
    const auto [parent, child, leaf] = name.inCheckpoint;
    const std::string_view second = spellingIn(pattern, child);
    if (leaf.empty())
        return fmt::format(".{}.{}", spellingIn(pattern, parent), second);
    // Some checkpoints keep their experts beside the MLP, and some keep them all in one tensor.
    const bool isBeside = scan::holdsWord(plain, fmt::format("layers.0.{}", second));
    const std::string_view last = spellingIn(pattern, leaf);
    const bool isNumbered = isExpert(name.module) && !scan::holdsWord(plain, fmt::format("experts.{}", last));
    return fmt::format("{}.{}{}.{}", isBeside ? "" : fmt::format(".{}", spellingIn(pattern, parent)), second,
                       isNumbered ? ".0" : "", last);
}

/// These have too many spellings to try, so it is enough that the pattern speaks of them.
ModuleSet outsideModules(std::string_view pattern) {
    ModuleSet modules;
    const auto set = [&](Module module, bool isNamed) { modules.set(static_cast<std::size_t>(module), isNamed); };
    set(Module::Vision, scan::holdsAny(pattern, {"vision", "visual", "vpm"}) || scan::holdsWord(pattern, "vit"));
    set(Module::Audio, scan::holds(pattern, "audio"));
    set(Module::Embedding, scan::holdsWord(pattern, "embed_tokens"));
    set(Module::Head, scan::holdsWord(pattern, "lm_head"));
    return modules;
}

/// At most what matching one name costs. A repeat count copies its part, and a lookahead runs at every character.
double matchingSteps(std::string_view expression) {
    double steps = static_cast<double>(expression.size()) * std::pow(100, std::ranges::count(expression, '{'));
    for (std::string_view rest = scan::after(expression, "(?"); !rest.empty(); rest = scan::after(rest, "(?"))
        steps *= rest.starts_with(':') ? 1 : 50;
    return steps;
}

std::regex compiled(const std::string& expression) {
#ifdef __GLIBCXX__
    // This executor never backtracks, so a hostile expression cannot take for ever.
    return std::regex(expression, std::regex::ECMAScript | std::regex::nosubs | std::regex_constants::__polynomial);
#else
    return std::regex(expression, std::regex::ECMAScript | std::regex::nosubs);
#endif
}

} // namespace

ModulePatterns::Match ModulePatterns::match(std::string_view pattern) {
    m_hasSkipped |= pattern.size() > longestPattern;
    if (const std::string_view expert = indexAfter(pattern, "experts");
        pattern.size() > longestPattern || (!expert.empty() && expert != "0"))
        return {};
    // Lists repeat a few names for every layer, so each is worked out once, for layer 0.
    std::string general(pattern);
    const std::string_view layer = indexAfter(pattern, layersWord);
    if (!layer.empty())
        general.replace(static_cast<std::size_t>(layer.data() - pattern.data()), layer.size(), "0");
    auto known = m_known.find(general);
    if (known == m_known.end())
        known = m_known.emplace(general, select(general, !layer.empty())).first;
    return {&known->second, layer.empty() ? std::nullopt : std::optional(parseCount(layer).value_or(m_layers))};
}

ModuleSelection ModulePatterns::select(const std::string& pattern, bool isOneLayer) {
    const bool isExpression = pattern.starts_with(regexMark);
    const std::string text = pattern.substr(isExpression ? regexMark.size() : 0);
    const bool isGlob = !isExpression && text.find_first_of("*?[") != scan::nowhere;
    const Count layers = !isOneLayer && (isExpression || isGlob) && tellsLayersApart(text) ? m_layers : 1;
    const double steps = (isExpression ? matchingSteps(text) : 10) * static_cast<double>(layers * moduleNames.size());
    std::regex expression;
    try {
        if (m_spent + steps > mostMatchingSteps)
            throw std::regex_error(std::regex_constants::error_complexity);
        m_spent += steps;
        if (isExpression)
            expression = compiled(text);
    } catch (const std::regex_error&) {
        m_hasSkipped = true;
        return {};
    }
    const auto matches = [&](const std::string& name) {
        if (isExpression)
            return std::regex_search(name, expression, std::regex_constants::match_continuous);
        if (isGlob)
            return fnmatch((m_namesParents ? text + "*" : text).c_str(), name.c_str(), 0) == 0;
        return scan::holdsWord(name, text) && (m_namesParents || name.ends_with(text) || text.ends_with(".experts"));
    };
    std::vector<std::pair<Module, std::string>> paths;
    for (const ModuleName& name : moduleNames) {
        if (isProjection(name.module))
            paths.emplace_back(name.module, pathFor(name, text));
    }
    const auto within = [&](const std::string& layer) {
        ModuleSet modules;
        for (const auto& [module, path] : paths)
            modules.set(static_cast<std::size_t>(module), matches(layer + path));
        return modules;
    };
    // What a negative lookahead speaks of, it leaves out.
    ModuleSelection selection{.outside = scan::holds(text, "(?!") ? ModuleSet() : outsideModules(text)};
    if (isExpression && matches("model.visual.blocks.0.qkv") && matches("model.vision_tower.layers.0.qkv"))
        selection.outside.set(static_cast<std::size_t>(Module::Vision));
    const std::string prefix = decoderPrefix(text);
    for (Count layer = 0; layer < layers; ++layer)
        selection.byLayer.push_back(within(fmt::format("{}layers.{}", prefix, layer)));
    if (scan::holdsWord(text, "mtp"))
        selection.ofDrafts = within(text.starts_with("model") ? "model.mtp.layers.0" : "mtp.layers.0");
    return selection;
}

bool isLoraTarget(Module module, const std::vector<std::string>& targets) {
    const auto own = std::ranges::find(moduleNames, module, &ModuleName::module);
    if (own == moduleNames.end())
        return false;
    if (isExpert(module))
        return std::ranges::find(targets, "experts") != targets.end();
    return std::ranges::any_of(moduleNames, [&](const ModuleName& fused) {
        const std::string_view leaves = *std::find_if_not(fused.inCheckpoint.rbegin(), fused.inCheckpoint.rend(),
                                                          std::mem_fn(&std::string_view::empty));
        return fused.inEngine == own->inEngine &&
               std::ranges::any_of(targets, [&](const std::string& target) { return scan::holdsWord(leaves, target); });
    });
}

bool hasNameSegment(Module module, const std::vector<std::string>& segments) {
    const auto own = std::ranges::find(moduleNames, module, &ModuleName::module);
    return own != moduleNames.end() && std::ranges::any_of(segments, [&](const std::string& segment) {
               return scan::holdsWord(own->inEngine, segment);
           });
}

} // namespace kvatlas
