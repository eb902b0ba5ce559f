#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

// kvatlas's own commands and options. Parsing, the help, the man page and the completion all read these two tables.
namespace kvatlas {

enum class Command {
    Inspect,
    Compare,
    Advise,
    Transfer,
    Replay,
    ExportLayout,
    Open,
    Engines,
    Changes,
    Accelerators,
    Devices,
    Samples,
    CaptureScript,
    CaptureSchema,
    Schema,
    Worker,
    Complete,
    ManPage
};

struct CommandRow {
    Command command;
    std::string_view name;
    std::string_view operands; ///< What follows the name, but for the options.
    std::string_view help;     ///< Empty for one that only other programs run.
};

enum class Option {
    Command,
    Launch,
    Assume,
    Model,
    Engine,
    ChangedEngine,
    Accelerator,
    DeviceGib,
    Cards,
    WeightsGib,
    AvailableGib,
    KeptGib,
    MeasuredWith,
    Strategy,
    Rank,
    RequestLen,
    Accessor,
    Registered,
    DecodeTp,
    DecodeFlags,
    DecodeRank,
    Before,
    After,
    Name,
    Vary,
    TargetRequests,
    Workload,
    Conversations,
    Turns,
    SharedPrefix,
    Prefixes,
    TurnLen,
    OutputLen,
    WorkloadSeed,
    Trace,
    TraceBlock,
    Concurrency,
    TargetHitRate,
    Curve,
    NoCurve,
    Allocate,
    Verify,
    Via,
    Hold,
    Fence,
    Format,
    ListingFormat,
    Output,
    ResourceOutput,
    Finding,
    OnePage,
    Explain,
    Title,
    Note,
    Sections,
    Zoom,
    FailOn,
    MinRequests,
    MaxLoss
};

/// Whether the word after an option is its value even if it begins as a flag does.
enum class OptionValue { NotAFlag, Anything };

struct OptionRow {
    Option option;
    std::string_view name;
    std::string_view value; ///< As the help names it; empty for a switch.
    std::vector<Command> commands;
    std::string_view help;
    std::vector<std::string_view> choices; ///< All its values, if they are a fixed few.
    OptionValue kind = OptionValue::NotAFlag;

    [[nodiscard]] bool isFor(Command command) const;
};

/// Both in the order of the help.
[[nodiscard]] std::span<const CommandRow> commandTable();
[[nodiscard]] std::span<const OptionRow> optionTable();

[[nodiscard]] const CommandRow& rowOf(Command command);
[[nodiscard]] const OptionRow& rowOf(Option option);

[[nodiscard]] std::optional<Command> findCommand(std::string_view name);
/// Null if the command has no option of that name.
[[nodiscard]] const OptionRow* findOption(Command command, std::string_view name);

} // namespace kvatlas
