#include "plan/guess.h"

#include "plan/worksheet.h"

#include <cmath>
#include <fmt/format.h>

namespace kvatlas {

Guess sumOfIndependent(std::initializer_list<Guess> parts) {
    double likely = 0;
    double below = 0;
    double above = 0;
    for (const Guess& part : parts) {
        likely += part.likely;
        below = std::hypot(below, part.likely - part.least);
        above = std::hypot(above, part.most - part.likely);
    }
    return {likely - below, likely, likely + above};
}

Bytes bytesFrom(double count) {
    if (std::isnan(count) || count >= 0x1p62)
        throw SizeOverflow();
    return Bytes(static_cast<Count>(std::max(count, 0.0)));
}

void deriveGuess(Worksheet& sheet, std::string label, Guess guess, std::string_view what) {
    sheet.derive(Topic::Budget, std::move(label), "~" + toText(bytesFrom(guess.likely)),
                 fmt::format("from {} to {}: {}", toText(bytesFrom(guess.least)), toText(bytesFrom(guess.most)), what));
}

} // namespace kvatlas
