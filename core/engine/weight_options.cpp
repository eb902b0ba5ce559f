#include "engine/weight_options.h"

#include "engine/flag_values.h"

namespace kvatlas {

WeightOptions readWeightOptions(FlagValues& /*flags*/, Release /*release*/) {
    return {};
}

} // namespace kvatlas
