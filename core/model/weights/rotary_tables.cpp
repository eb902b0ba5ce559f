#include "model/weights/rotary_tables.h"

#include "model/context_reader.h"

#include <set>
#include <tuple>

// vllm/model_executor/layers/rotary_embedding: get_rope keeps one table for each set of arguments.
namespace kvatlas {
namespace {

/// A setting above 0 and at most `most`, or else `usual`.
double settingOr(const Value& value, double usual, double most = static_cast<double>(maxTokens)) {
    return value.number() > 0 && value.number() <= most ? value.number() : usual;
}

double tableRows(ModelFacts& facts, const Value& settings, double positions) {
    const std::string type = ropeTypeIn(settings).text();
    const double factor = settingOr(settings.member("factor"), 1, 1024);
    const double original = settingOr(settings.member("original_max_position_embeddings"), positions);
    if (settings.member("mrope_section").isTrue()) {
        const double spare = facts.amount("$mrope_positions");
        return type == "yarn" ? spare * original * factor : spare * positions;
    }
    if (type == "linear" || type == "dynamic")
        return positions * factor;
    return type.ends_with("yarn") ? original * factor : positions;
}

} // namespace

double readRotaryValues(ModelFacts& facts, const ModelSpec& model) {
    const double copies = model.traits.transformersBackend ? 0 : facts.amount("$rotary_copies");
    const double positions = settingOr(facts.fact("max_position_embeddings").value,
                                       static_cast<double>(model.context.positions.value_or(0)));
    const Value rope = facts.fact("rope_scaling || rope_parameters").value;
    const bool hasLocalTable = facts.holds("$local_rope");
    const double usualShare = settingOr(facts.fact("$rotary_share").value, 1, 1);
    std::set<std::tuple<bool, double, double>> tables;
    for (const CacheLayer& layer : model.layers) {
        const bool slides = layer.hasReach(Reach::SlidingWindow);
        const Value own = rope.member(slides ? "sliding_attention" : "full_attention");
        const bool isApart = slides && (hasLocalTable || own.isTrue());
        const Value settings = own.isTrue() || isApart ? own : rope;
        double columns = 0;
        if (const auto* attention = std::get_if<Attention>(&layer.kind)) {
            // Proportional RoPE pads its table to the whole head.
            const bool isWhole = settings.member("rope_type").text() == "proportional";
            const double share = isWhole ? 1 : settingOr(settings.member("partial_rotary_factor"), usualShare, 1);
            columns = static_cast<double>(attention->headSize) * share;
        } else if (!keepsState(layer.kind)) {
            columns = facts.amount("$rope_size");
        }
        tables.emplace(isApart, tableRows(facts, settings, positions), columns);
    }
    double values = 0;
    for (const auto& [isApart, rows, columns] : tables)
        values += copies * rows * columns;
    return values;
}

} // namespace kvatlas
