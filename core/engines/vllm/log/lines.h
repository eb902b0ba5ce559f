#pragma once

#include "plan/family/engine_log.h"
#include "plan/family/log_lines.h"

namespace kvatlas::vllm {

/// Each comment lists the line's values. Sizes are in GiB unless they say bytes.
enum class LogTopic {
    Version,      ///< version
    Arguments,    ///< a Python dict
    AllArguments, ///< key=value pairs before and after the utilisation's key, as releases before 0.9 print them
    Config,       ///< version, key=value pairs
    CrashConfig,  ///< the same, once the engine has crashed
    Platform,     ///< name
    PlatformSign, ///< none that matter: the form or the prefix tells the platform
    Ignored,
    Length,        ///< tokens
    Batch,         ///< tokens
    Backend,       ///< name, the rest of the sentence
    BackendRow,    ///< padding, layers, name, modules
    Layout,        ///< name
    Rank,          ///< rank
    BlockSize,     ///< tokens
    StatePadding,  ///< percent
    PaddingLayers, ///< layers
    Weights,       ///< size
    Profile,       ///< activations, outside PyTorch
    Budget,        ///< size
    BudgetBytes,   ///< bytes, the device's bytes
    MeshBudget,    ///< all chips' memory, the rest of the line
    Summary,       ///< the device's memory, the rest of the sentence
    Graphs,        ///< the time, and then the size
    CacheSize,     ///< tokens, the rest of the sentence
    Concurrency,   ///< tokens, requests
    Blocks,        ///< blocks
    ForcedBlocks,  ///< blocks that fit, blocks that are taken
    V0Blocks,      ///< blocks, each with a page of every layer
    KeptBlocks,    ///< blocks, once an extensible cache has been measured again
    Regions,       ///< a Python list
    EngineReady,   ///< All that a script prints of its start. A server has more to do.
    Ready,
    TooLong,        ///< tokens, needed, available, the rest of the message
    V0TooLong,      ///< tokens, tokens that the cache holds
    FewStateBlocks, ///< requests, blocks
    NoMemory,
    DeviceInUse, ///< free, the device's memory, the rest of the sentence
    OutOfMemory, ///< the rest of the sentence
    Crash,
    FailedStart,
    Fatal,
    Shutdown,
    Exception, ///< its message
};

struct LogLine {
    LogTopic topic = LogTopic::Version;
    Count number = 0;
    std::string prefix; ///< All before the message: the process, the time, the file.
    std::vector<std::string> values;
    std::string_view platform; ///< The only one that prints such a line; empty for most.
};

[[nodiscard]] std::vector<LineForm> lineForms();

/// Of lines that were matched against lineForms.
[[nodiscard]] std::vector<LogLine> withTopics(std::span<const MatchedLine> lines);

} // namespace kvatlas::vllm
