#include "commands.h"
#include "document/open_transfer.h"
#include "output.h"
#include "source/arguments.h"

namespace kvatlas::cli {

ExitStatus runTransfer(Words words) {
    const Output output(words);
    const auto result = std::make_shared<const Result>(openTransfer(std::move(words), processEnvironment()));
    return output.deliver(result, worstSeverity(*result));
}

} // namespace kvatlas::cli
