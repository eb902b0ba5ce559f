#include "engine/guess.h"

#include "engine/worksheet.h"

#include <fmt/format.h>

namespace kvatlas {

Bytes bytesFrom(double count) {
    if (count >= 0x1p62)
        throw SizeOverflow();
    return Bytes(static_cast<Count>(std::max(count, 0.0)));
}

void deriveGuess(Worksheet& sheet, std::string label, Guess guess, std::string_view what) {
    sheet.derive(Topic::Budget, std::move(label), "~" + toText(bytesFrom(guess.likely)),
                 fmt::format("from {} to {}: {}", toText(bytesFrom(guess.least)), toText(bytesFrom(guess.most)), what));
}

} // namespace kvatlas
