#include "source/options/option_table.h"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace kvatlas {
namespace {

constexpr std::array<CommandRow, 17> commandRows = {{
    {Command::Inspect, "inspect", "SOURCE [serve flags]",
     "One layout. Type it in place of vllm serve, or with --engine sglang of sglang serve."},
    {Command::Compare, "compare", "SOURCE... [serve flags]",
     "What differs between two sources, or between --before and --after, and why. More give a table. Across engines, "
     "the flags may be in "
     "the words of either."},
    {Command::Advise, "advise", "SOURCE [serve flags]",
     "Changes that make it start, hold more requests or hit more of a workload, ranked."},
    {Command::Transfer, "transfer", "SOURCE [DECODE] [serve flags]",
     "What it takes to move a request's blocks to a decode server, and whether that can read them."},
    {Command::Replay, "replay", "SOURCE [serve flags]",
     "A workload through the engine's scheduler: its hit rate, the cause of every miss, and the cache that it needs."},
    {Command::ExportLayout, "export-layout", "SOURCE [serve flags]",
     "That layout as a proposal to edit, which opens as a source and follows other flags."},
    {Command::Open, "open", "[SOURCE [serve flags]]", "Inspect in a window, which is the program kvatlas-gui."},
    {Command::Engines, "engines", "", "List the values of --engine."},
    {Command::Accelerators, "accelerators", "", "List the values of --accelerator."},
    {Command::Devices, "devices", "", "List where a cache can be allocated."},
    {Command::Samples, "samples", "", "List the built-in sources."},
    {Command::CaptureScript, "capture-script", "", "Print the Python file that records a running vLLM."},
    {Command::CaptureSchema, "capture-schema", "", "Print the JSON schema of captures and proposed layouts."},
    {Command::Schema, "schema", "", "Print the JSON schema of --format json, which is the saved file."},
    {Command::Worker, "worker", "", ""},
    {Command::Complete, "complete", "", ""},
    {Command::ManPage, "man-page", "", ""},
}};

std::vector<OptionRow> reportOptionRows() {
    using enum Command;
    const std::vector reporting = {Inspect, Compare, Advise, Transfer, Replay};
    // clang-format off
    return {
        {Option::Finding, "--finding", "RULE", {Inspect, Compare, Transfer, Replay},
         "One page on that finding: the claim, its picture, before and after, and the command."},
        {Option::OnePage, "--one-page", "", reporting,
         "Only the first page of the report."},
        {Option::Explain, "--explain", "", reporting,
         "Add the arithmetic, and all else that does not fit the 45 lines of a text report."},
        {Option::Title, "--title", "TEXT", reporting,
         "The report's title, in place of the model's name.", {}, OptionValue::Anything},
        {Option::Note, "--note", "TEXT", reporting,
         "Your own words, under the title.", {}, OptionValue::Anything},
        {Option::Sections, "--sections", "A,B", reporting,
         "Keep only these of summary, findings, changes, advice, transfer, replay, map, strides, sharing, capacity, "
         "arithmetic, pytorch, notes and command. The verdict and its warnings always stay."},
        {Option::Zoom, "--zoom", "FROM-TO", {Inspect, Compare, Transfer},
         "Draw the map between those offsets of its buffers, as in 0-4MiB."},
    };
    // clang-format on
}

std::vector<OptionRow> workloadOptionRows() {
    using enum Command;
    const std::vector replaying = {Compare, Advise, Replay, Open};
    // clang-format off
    return {
        {Option::Workload, "--workload", "NAME", replaying,
         "The preset that the next options change. Without a trace, replay's default is chat.",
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
         "The seed for drawing those lengths. The default is 0."},
        {Option::Trace, "--trace", "FILE", replaying,
         "Requests in place of a preset: Mooncake's JSON lines, WEKA's JSON or a folder of it, or Azure's CSV. - is "
         "standard input."},
        {Option::TraceBlock, "--trace-block", "N", replaying,
         "The tokens that one id of the trace stands for. The default is what the trace tells, or else 512."},
        {Option::Concurrency, "--concurrency", "N", replaying,
         "The requests that are unfinished at once. The default is the preset's, or up to 8 for a trace."},
        {Option::TargetHitRate, "--target-hit-rate", "PERCENT", {Replay},
         "Find the cache that gives this hit rate. The default is 90."},
        {Option::Curve, "--curve", "", {Replay},
         "Replay at other sizes and with other flags too, which is the default for up to 30 million prompt tokens."},
        {Option::NoCurve, "--no-curve", "", {Replay},
         "Replay once, however small the workload."},
    };
    // clang-format on
}

std::vector<OptionRow> optionRows() {
    using enum Command;
    const std::vector planning = {Inspect, Compare, Advise, Transfer, Replay, ExportLayout, Open};
    const std::vector reporting = {Inspect, Compare, Advise, Transfer, Replay};
    const std::vector listing = {Engines, Accelerators, Devices, Samples};
    const std::vector printing = {ExportLayout, CaptureScript, CaptureSchema, Schema, ManPage};
    const std::vector<std::string_view> presets = {"dense", "storage", "kernel-block", "strided"};
    constexpr OptionValue flags = OptionValue::Anything;
    // clang-format off
    std::vector<OptionRow> rows = {
        {Option::Command, "--command", "TEXT", planning,
         "A whole launch command in place of SOURCE. It is split, never run.", {}, flags},
        {Option::Launch, "--launch", "NAME", planning,
         "Which of a text's launches: a service, a workload, a role or a number. Twice for two sides from one text."},
        {Option::Assume, "--assume", "NAME=VALUE", planning,
         "What a variable stands for where a launch leaves it open; it may be empty, or flags. May be repeated."},
        {Option::Model, "--model", "PATH", planning,
         "The model of a command, log, server, capture or snapshot, in place of its own."},
        {Option::Engine, "--engine", "NAME", planning,
         "The engine and release to model, such as sglang or vllm-X.Y.Z. The default is the source's, or the newest "
         "verified vllm. Flags that a source has for another engine are carried over."},
        {Option::Accelerator, "--accelerator", "NAME", planning,
         "The card planned for. The default is the attached one, the source's, or h100."},
        {Option::DeviceGib, "--device-gib", "X[,Y...]", planning,
         "The card's memory in place of the listed size, for all pipeline stages or for each."},
        {Option::Cards, "--cards", "N", planning,
         "The cards that the server is given, in place of a deployment's count. It does not start if it needs more."},
        {Option::WeightsGib, "--weights-gib", "X", planning,
         "The size of the whole checkpoint, in place of our count."},
        {Option::AvailableGib, "--available-gib", "X[,Y...]", planning,
         "The budget as the log prints it, for all pipeline stages or for each. A budget that neither this nor a "
         "serve flag gives is estimated."},
        {Option::KeptGib, "--kept-gib", "X[,Y...]", planning,
         "The part of that budget which an extensible cache kept after warm-up."},
        {Option::MeasuredWith, "--measured-with", "\"FLAGS\"", planning,
         "The flags that the budget was logged with. Where the present ones make the engine profile again, it turns "
         "into an estimate.", {}, flags},
        {Option::Strategy, "--strategy", "NAME", planning,
         "Whose allocation runs: the engine's, by default, or kvatlas's packed one, for those who write allocators.", {"engine", "packed"}},
        {Option::Rank, "--rank", "N", planning,
         "The rank shown, pp_rank * tp + tp_rank. The default is 0."},
        {Option::RequestLen, "--request-len", "N", planning,
         "The length of the requests that are counted. The default is max_model_len."},
        {Option::Accessor, "--accessor", "PRESET", planning,
         "Check a consumer that finds blocks by this rule.", presets},
        {Option::Registered, "--registered", "PRESET", planning,
         "Check the ranges that a connector would register by this rule.", presets},
        {Option::DecodeTp, "--decode-tp", "N", planning,
         "The tensor parallelism of a transfer's decode side."},
        {Option::DecodeFlags, "--decode-flags", "\"FLAGS\"", {Transfer},
         "Other flags and variables of the decode side alone.", {}, flags},
        {Option::DecodeRank, "--decode-rank", "N", {Transfer},
         "The decode rank whose reads are counted. The default is 0."},
        {Option::Before, "--before", "\"FLAGS\"", {Compare},
         "Flags, options and variables of the first side alone.", {}, flags},
        {Option::After, "--after", "\"FLAGS\"", {Compare},
         "Flags, options and variables of the second side alone. Each further one adds a layout to a table.", {}, flags},
        {Option::Name, "--name", "NAME", {Compare},
         "A layout's name, in place of what differs. Repeat it in their order, or put it in --before or --after."},
        {Option::Vary, "--vary", "WHAT", {Compare},
         "Make a table of the source on other cards, releases or engines.", {"cards", "releases", "engines"}},
        {Option::TargetRequests, "--target-requests", "N", {Advise},
         "Find the fewest cards that hold that many requests."},
        {Option::Allocate, "--allocate", "DEVICE", {Inspect, Transfer},
         "Really allocate the cache: on host or cuda[:N]; through PyTorch on torch:cuda, torch:npu, torch:xpu or "
         "torch:cpu, each with an optional :N; or through JAX on jax[:N]. A transfer also moves and times its blocks, "
         "on host or cuda[:N]."},
        {Option::Verify, "--verify", "", {Inspect, Transfer},
         "With --allocate, write through every view and read back."},
        {Option::Via, "--via", "\"PREFIX\"", {Inspect, Devices},
         "Run PyTorch or JAX behind this command, such as \"ssh npu-box\" or \"docker exec -i vllm\". KVATLAS_PYTHON "
         "names the Python."},
        {Option::Hold, "--hold", "", {Inspect},
         "With --allocate, keep the memory after the report, until Enter or Ctrl+C."},
        {Option::Fence, "--fence", "NAME", planning,
         "Check a save to a block pool that waits for this. A transfer with --allocate tries it, or else per-layer.",
         {"none", "first-layer", "per-layer", "step"}},
        {Option::Format, "--format", "F", reporting,
         "The report's format. The default is text; png and pdf need kvatlas-gui.",
         {"text", "json", "md", "csv", "svg", "html", "png", "pdf"}},
        {Option::ListingFormat, "--format", "F", listing,
         "The list's format. The default is text.", {"text", "json"}},
        {Option::Output, "-o", "FILE", reporting,
         "Write the report there, in the format of its extension. May be repeated."},
        {Option::ResourceOutput, "-o", "FILE", printing,
         "Write there in place of standard output."},
        {Option::FailOn, "--fail-on", "LEVEL", reporting,
         "Exit with 1 on such a finding; in a comparison, on one that is new or worse.", {"error", "warning"}},
        {Option::MinRequests, "--min-requests", "N", reporting,
         "Exit with 1 unless that many requests fit, over all data-parallel engines."},
        {Option::MaxLoss, "--max-loss", "PERCENT", {Compare},
         "Exit with 1 if the requests that fit, or the hits of a workload, fall by more."},
    };
    // clang-format on
    const std::vector<OptionRow> workload = workloadOptionRows();
    rows.insert(std::ranges::find(rows, Option::Allocate, &OptionRow::option), workload.begin(), workload.end());
    const std::vector<OptionRow> report = reportOptionRows();
    rows.insert(std::ranges::find(rows, Option::FailOn, &OptionRow::option), report.begin(), report.end());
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
