#include "source/options/option_table.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <stdexcept>

namespace kvatlas {
namespace {

// clang-format off
constexpr auto commandRows = std::to_array<CommandRow>({
    {Command::Inspect, "inspect", "SOURCE [serve flags]",
     "Plan one layout. Type it in place of vllm serve; for sglang serve, add --engine sglang."},
    {Command::Compare, "compare", "SOURCE... [serve flags]",
     "Explain what differs between two sources, or between --before and --after. More give a table. "
     "Other flags count for every side."},
    {Command::Advise, "advise", "SOURCE [serve flags]",
     "Rank the changes that make it start, hold more requests or hit more of a workload."},
    {Command::Transfer, "transfer", "SOURCE [DECODE] [serve flags]",
     "Count what a decode server reads for one request, and check that it can."},
    {Command::Replay, "replay", "SOURCE [serve flags]",
     "Run a workload through the engine's scheduler, for its hit rate, the cause of every miss and the cache that it needs."},
    {Command::ExportLayout, "export-layout", "SOURCE [serve flags]",
     "Write the layout as a proposal to edit, which opens as a source and follows other flags."},
    {Command::Open, "open", "[SOURCE [serve flags]]", "Open the window, which is the program kvatlas-gui."},
    {Command::Engines, "engines", "", "List the values of --engine."},
    {Command::Changes, "changes", "",
     "List what each release changed, with the upstream file."},
    {Command::Accelerators, "accelerators", "", "List the values of --accelerator."},
    {Command::Devices, "devices", "", "List the values of --allocate."},
    {Command::Samples, "samples", "", "List the built-in sources."},
    {Command::CaptureScript, "capture-script", "", "Print the Python file that records a running vLLM."},
    {Command::CaptureSchema, "capture-schema", "", "Print the JSON schema of captures and of version 1 layouts."},
    {Command::Schema, "schema", "", "Print the JSON schema of --format json, which is the saved file."},
    {Command::Worker, "worker", "", ""},
    {Command::Complete, "complete", "", ""},
    {Command::ManPage, "man-page", "", ""},
});

std::vector<Command> planningCommands() {
    using enum Command;
    return {Inspect, Compare, Advise, Transfer, Replay, ExportLayout, Open};
}

std::vector<OptionRow> scenarioOptionRows() {
    using enum Command;
    const std::vector planning = planningCommands();
    const std::vector<std::string_view> presets = {"dense", "storage", "kernel-block", "strided"};
    constexpr OptionValue flags = OptionValue::Anything;
    return {
        {Option::Command, "--command", "TEXT", planning,
         "A whole launch command in place of SOURCE. It is read, never run.", {}, flags},
        {Option::Launch, "--launch", "NAME", planning,
         "Which of a text's launches to read: a service, prefill, decode or a number; the first by default. "
         "Give it twice for two sides."},
        {Option::Assume, "--assume", "NAME=VALUE", planning,
         "Fill in a variable that a launch leaves open. With a file's name, as in .env=, take it as empty."},
        {Option::Model, "--model", "PATH", planning,
         "The model of a command, log, server, capture, snapshot or proposal, in place of its own."},
        {Option::Engine, "--engine", "NAME", planning,
         "The engine, such as sglang or vllm-X.Y.Z; a bare name is the newest verified release. The default is the "
         "source's, or else vllm."},
        {Option::ChangedEngine, "--engine", "NAME", {Changes},
         "List only the changes of vllm or sglang, or of one release, as in vllm-X.Y.Z. Of SGLang, only the verified "
         "releases were compared."},
        {Option::Accelerator, "--accelerator", "NAME", planning,
         "The card planned for. The default is the attached one, the source's, or else h100."},
        {Option::DeviceGib, "--device-gib", "X[,Y...]", planning,
         "The card's memory in place of the listed size, for all pipeline stages or for each."},
        {Option::Cards, "--cards", "N", planning,
         "The cards that the server is given, in place of a deployment's count."},
        {Option::WeightsGib, "--weights-gib", "X", planning,
         "The size of the whole checkpoint, in place of our count."},
        {Option::AvailableGib, "--available-gib", "X[,Y...]", planning,
         "The budget as the log's \"Available KV cache memory\" prints it, for all pipeline stages or for each. By "
         "default it is estimated."},
        {Option::KeptGib, "--kept-gib", "X[,Y...]", planning,
         "What an extensible cache kept of it, as the log's \"Extended KV cache to\" prints it."},
        {Option::MeasuredWith, "--measured-with", "\"FLAGS\"", planning,
         "The flags that --available-gib was logged with. Under others it may turn into an estimate.", {}, flags},
        {Option::Strategy, "--strategy", "NAME", planning,
         "Whose allocation runs: the engine's, by default, or kvatlas's own packed one.", {"engine", "packed"}},
        {Option::Rank, "--rank", "N", planning,
         "The rank shown, pp_rank * tp + tp_rank. The default is 0."},
        {Option::RequestLen, "--request-len", "N", planning,
         "The length of the requests that are counted. The default is max_model_len."},
        {Option::Accessor, "--accessor", "PRESET", planning,
         "Check a kernel or connector that addresses blocks in this way.", presets},
        {Option::Registered, "--registered", "PRESET", planning,
         "Check the ranges that such a connector would register.", presets},
        {Option::DecodeTp, "--decode-tp", "N", planning,
         "The tensor parallelism of the decode side. With it, inspect and compare plan the transfer too."},
        {Option::DecodeFlags, "--decode-flags", "\"FLAGS\"", {Transfer},
         "Other flags and variables of the decode side alone.", {}, flags},
        {Option::DecodeRank, "--decode-rank", "N", {Transfer},
         "The decode rank whose reads are counted. The default is 0."},
        {Option::Before, "--before", "\"FLAGS\"", {Compare},
         "Flags, options and variables of the first side alone.", {}, flags},
        {Option::After, "--after", "\"FLAGS\"", {Compare},
         "Flags, options and variables of the second side alone. Each further one adds a layout to a table.", {}, flags},
        {Option::Name, "--name", "NAME", {Compare},
         "A layout's name. Repeat it in their order, or put it in --before or --after."},
        {Option::Vary, "--vary", "WHAT", {Compare},
         "Make a table of variations on one source.", {"cards", "releases", "engines"}},
        {Option::TargetRequests, "--target-requests", "N", {Advise},
         "Find the fewest cards that hold N requests, up to 1,000,000."},
    };
}

std::vector<OptionRow> workloadOptionRows() {
    using enum Command;
    const std::vector replaying = {Compare, Advise, Replay, Open};
    return {
        {Option::Workload, "--workload", "NAME", replaying,
         "The preset that gives the next options their defaults. The default of replay is chat.",
         {"chat", "agents", "retrieval"}},
        {Option::Conversations, "--conversations", "N", replaying,
         "How many conversations are open at once."},
        {Option::Turns, "--turns", "MIX", replaying,
         "The turns of each conversation. A MIX is a number, a range such as 2-10, or several with weights, such as 2-10:9,40:1."},
        {Option::SharedPrefix, "--shared-prefix", "MIX", replaying,
         "The tokens that a conversation starts with, such as a system prompt or a document."},
        {Option::Prefixes, "--prefixes", "N", replaying,
         "How many different shared prefixes there are."},
        {Option::TurnLen, "--turn-len", "MIX", replaying,
         "The tokens that a turn adds to all earlier prompts and answers."},
        {Option::OutputLen, "--output-len", "MIX", replaying,
         "The tokens of an answer."},
        {Option::WorkloadSeed, "--workload-seed", "N", replaying,
         "The seed for drawing a workload's lengths. The default is 0."},
        {Option::Trace, "--trace", "FILE", replaying,
         "Requests in place of a preset: Mooncake's JSON lines, WEKA's JSON or a folder of it, or Azure's CSV. - is "
         "standard input."},
        {Option::TraceBlock, "--trace-block", "N", replaying,
         "The tokens that one id of the trace stands for. The default is what the trace tells, or else 512."},
        {Option::Concurrency, "--concurrency", "N", replaying,
         "The requests that are unfinished at once. The default is the preset's, or up to 8 for a trace."},
        {Option::TargetHitRate, "--target-hit-rate", "PERCENT", {Replay},
         "Find the size of cache that gives this hit rate. The default is 90."},
        {Option::Curve, "--curve", "", {Replay},
         "Replay at other sizes and with other flags too, which is the default for up to 30 million prompt tokens."},
        {Option::NoCurve, "--no-curve", "", {Replay},
         "Replay once, however small the workload."},
    };
}

std::vector<OptionRow> deviceOptionRows() {
    using enum Command;
    return {
        {Option::Allocate, "--allocate", "DEVICE", {Inspect, Transfer},
         "Really allocate the cache on host, cuda, torch:cuda, torch:npu, torch:xpu, torch:cpu or jax; :N picks a "
         "device. A transfer moves and times blocks, on host or cuda."},
        {Option::Verify, "--verify", "", {Inspect, Transfer},
         "With --allocate, write through every view and read back."},
        {Option::Via, "--via", "\"PREFIX\"", {Inspect, Devices},
         "Run PyTorch or JAX behind this command, such as \"ssh npu-box\" or \"docker exec -i vllm\". KVATLAS_PYTHON "
         "names the Python."},
        {Option::Hold, "--hold", "", {Inspect},
         "With --allocate, keep the memory after the report, until Enter or Ctrl+C."},
        {Option::Fence, "--fence", "NAME", planningCommands(),
         "Check a save to a block pool that waits for this. With --allocate, a transfer's default is per-layer.", {"none", "first-layer", "per-layer", "step"}},
    };
}

std::vector<OptionRow> outputOptionRows() {
    using enum Command;
    const std::vector reporting = {Inspect, Compare, Advise, Transfer, Replay};
    return {
        {Option::Format, "--format", "F", reporting,
         "The report's format. The default is text; png and pdf need kvatlas-gui.",
         {"text", "json", "md", "csv", "svg", "html", "png", "pdf"}},
        {Option::ListingFormat, "--format", "F", {Engines, Changes, Accelerators, Devices, Samples},
         "The list's format. The default is text.", {"text", "json"}},
        {Option::Output, "-o", "FILE", reporting,
         "Write the report there, in the format of its extension or else of --format. May be repeated."},
        {Option::ResourceOutput, "-o", "FILE", {ExportLayout, CaptureScript, CaptureSchema, Schema, ManPage},
         "Write there in place of standard output."},
        {Option::Finding, "--finding", "RULE", {Inspect, Compare, Transfer, Replay},
         "Report one page on that finding."},
        {Option::OnePage, "--one-page", "", reporting,
         "Keep only the first page of the report."},
        {Option::Explain, "--explain", "", reporting,
         "Add the arithmetic, and all else that does not fit the 45 lines of a text report."},
        {Option::Title, "--title", "TEXT", reporting,
         "The report's title. The default is the model's name.", {}, OptionValue::Anything},
        {Option::Note, "--note", "TEXT", reporting,
         "Your own words, under the title.", {}, OptionValue::Anything},
        {Option::Sections, "--sections", "A,B", reporting,
         "Keep only these of summary, findings, changes, advice, transfer, replay, map, strides, sharing, capacity, "
         "arithmetic, pytorch, notes and command. The verdict and its warnings always stay."},
        {Option::Zoom, "--zoom", "FROM-TO", {Inspect, Compare, Transfer},
         "Draw the map between those offsets of its buffers, as in 0-4MiB."},
        {Option::FailOn, "--fail-on", "LEVEL", reporting,
         "Exit with 1 on a finding at least so severe; in compare, on a new or worse one.",
         {"error", "warning"}},
        {Option::MinRequests, "--min-requests", "N", reporting,
         "Exit with 1 unless N requests fit, over all data-parallel engines; in compare, on the later side."},
        {Option::MaxLoss, "--max-loss", "PERCENT", {Compare},
         "Exit with 1 if the requests that fit, or a workload's hit rate, fall by more."},
    };
}
// clang-format on

std::vector<OptionRow> optionRows() {
    std::vector<OptionRow> rows;
    for (const auto section : {scenarioOptionRows, workloadOptionRows, deviceOptionRows, outputOptionRows})
        std::ranges::move(section(), std::back_inserter(rows));
    return rows;
}

template <typename Row, typename Key>
const Row& rowWith(std::span<const Row> rows, Key Row::* member, Key key) {
    const auto row = std::ranges::find(rows, key, member);
    if (row == rows.end())
        throw std::logic_error("a command or an option has no row in its table");
    return *row;
}

} // namespace

bool OptionRow::isFor(Command command) const {
    return std::ranges::count(commands, command) > 0;
}

std::span<const CommandRow> commandTable() {
    return commandRows;
}

std::span<const OptionRow> optionTable() {
    static const std::vector<OptionRow> rows = optionRows();
    return rows;
}

const CommandRow& rowOf(Command command) {
    return rowWith(commandTable(), &CommandRow::command, command);
}

const OptionRow& rowOf(Option option) {
    return rowWith(optionTable(), &OptionRow::option, option);
}

std::optional<Command> findCommand(std::string_view name) {
    const auto* row = std::ranges::find(commandRows, name, &CommandRow::name);
    return row == commandRows.end() ? std::nullopt : std::optional(row->command);
}

const OptionRow* findOption(Command command, std::string_view name) {
    for (const OptionRow& row : optionTable()) {
        if (row.name == name && row.isFor(command))
            return &row;
    }
    return nullptr;
}

} // namespace kvatlas
