#pragma once

#include "base/arithmetic.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The few lines of a log that bear on the cache, freed of colours and of what Docker, Kubernetes and Ray add.
namespace kvatlas {

/// Each comment lists the line's values. Sizes are in GiB unless they say bytes.
enum class LogTopic {
    Version,       ///< version
    Arguments,     ///< a Python dict
    Config,        ///< version, key=value pairs
    Platform,      ///< name
    Length,        ///< tokens
    Batch,         ///< tokens
    Backend,       ///< name, the rest of the sentence
    Layout,        ///< name
    Rank,          ///< rank
    BlockSize,     ///< tokens
    StatePadding,  ///< percent
    PaddingLayers, ///< layers
    Weights,       ///< size
    Profile,       ///< activations, outside PyTorch
    Budget,        ///< size
    BudgetBytes,   ///< bytes, the device's bytes
    MeshBudget,    ///< all chips' memory, budget
    Summary,       ///< the device's memory, the rest of the sentence
    Graphs,        ///< size
    Tokens,        ///< tokens, the rest of the sentence
    Concurrency,   ///< tokens, requests
    Blocks,        ///< blocks
    KeptBlocks,    ///< blocks, once an extensible cache has been measured again
    Regions,       ///< a Python list
    Ready,
    TooLong, ///< tokens, needed, available, the rest of the sentence
    NoMemory,
    DeviceInUse, ///< free, the device's memory, the rest of the sentence
    OutOfMemory, ///< the rest of the sentence
    Crash,
    Exception, ///< its message
};

struct LogLine {
    LogTopic topic = LogTopic::Version;
    Count number = 0;
    std::string prefix; ///< All before the message: the process, the time, the file.
    std::vector<std::string> values;
    bool isLastKept = false; ///< More follow, past the limit of 8 MiB for one start.
};

struct LogStart {
    std::vector<LogLine> lines;
    Count starts = 0;    ///< In the whole log.
    bool isLast = false; ///< If not, the last one ends before it tells anything of memory.
};

/// The last start that got as far as memory, or failed. Nothing if the text is no log of vLLM. One pass.
[[nodiscard]] std::optional<LogStart> findLogStart(std::string_view text);

/// What the `{}` of `form` stand for, if the text begins in that form. A last `{}` takes all that is left.
[[nodiscard]] std::optional<std::vector<std::string>> matchForm(std::string_view text, std::string_view form);

} // namespace kvatlas
