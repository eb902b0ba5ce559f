#include "commands.h"
#include "document/answers.h"
#include "output.h"
#include "progress_line.h"
#include "source/arguments.h"

namespace kvatlas::cli {

ExitStatus runCompare(Words words) {
    const SideWords sides = takeSideWords(words);
    const Output output(words);
    const Comparison comparison = compareSources(words, sides, processEnvironment(), ProgressLine().counter());
    return output.deliver(comparison);
}

} // namespace kvatlas::cli
