#include "source/options/help.h"

#include "base/scan.h"
#include "engines/engines.h"
#include "source/options/options.h"

#include <algorithm>
#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr std::string_view sourceHelp =
    "A source is a model folder, a config.json, a Hub id, a launch script or manifest, a start-up log, a running "
    "server's address or its saved metrics, a capture, a proposed layout, a PyTorch memory snapshot, a saved file, "
    "sample:NAME, or - for standard input.";
constexpr std::string_view exitStatusHelp =
    "0 when done, also if the engine would refuse to start; 1 if a gate failed; 2 for bad input; 3 if the device or "
    "the output failed.";

constexpr std::string_view manPageForm = R"(.\" Made by `kvatlas man-page` from core/source/options.
.TH KVATLAS 1 "" kvatlas "User Commands"
.nh
.SH NAME
kvatlas \- show where every byte of an LLM server's KV cache goes
.SH SYNOPSIS
.B kvatlas
.I command
.RI [ source ]
.RI [ "serve flags" ]
.RI [ options ]
.SH DESCRIPTION
kvatlas plans a model's KV cache as vLLM or SGLang would, and reports its blocks, buffers, strides and waste.
It loads no weights and needs no GPU.
A figure with a ~ is an estimate.
.PP
{}
It is recognised by its content.
.SH COMMANDS
{}.SH OPTIONS
{}.SH ENVIRONMENT
.TP
.BR {}PYTORCH_CUDA_ALLOC_CONF
Count as they would for the engine.
.TP
.BR HF_HOME ", " HF_TOKEN ", " HF_ENDPOINT ", " HF_HUB_OFFLINE
Say where a Hub id is looked for.
.TP
.BR KVATLAS_HUB_TIMEOUT ", " KVATLAS_SERVER_TIMEOUT
Seconds for all of a model's requests to the Hub, 10 by default, and for each request to a server, 15 by default.
.TP
.B KVATLAS_PYTHON
The Python that has PyTorch or JAX, for \-\-allocate and devices. The default is python3.
.TP
.B KVATLAS_TIMEOUT
How many seconds that Python may be silent. The default is 60.
.TP
.B KVATLAS_FAMILIES
A file or folder of your own model families.
.TP
.B NO_COLOR
Turns off the colour of text on a terminal.
.SH "EXIT STATUS"
{}
.SH EXAMPLES
.nf
kvatlas inspect ./Llama\-3.1\-8B \-\-available\-gib 58.11 \-\-request\-len 32K
docker logs vllm 2>&1 | kvatlas advise \-
kvatlas compare ./Llama\-3.1\-8B \-tp 2 \-\-after "\-\-engine sglang"
kvatlas compare sample:hybrid \-\-after "\-\-strategy packed" \-o difference.html
.fi
.SH "SEE ALSO"
The manual, in share/doc/kvatlas.
)";

/// `head`, and then the words from column `indent` on.
std::string helpParagraph(std::string head, std::size_t indent, std::string_view text) {
    constexpr std::size_t columns = 100;
    std::string lines;
    std::string line = std::move(head);
    line.resize(std::max(line.size(), indent), ' ');
    for (const std::string_view word : scan::split(text, ' ')) {
        if (line.size() > indent && line.size() + 1 + word.size() > columns) {
            lines += line + '\n';
            line.assign(indent, ' ');
        }
        line += fmt::format("{}{}", line.size() > indent ? " " : "", word);
    }
    return lines + line + '\n';
}

std::string nameAndRest(std::string_view name, std::string_view rest) {
    return fmt::format("{}{}{}", name, rest.empty() ? "" : " ", rest);
}

/// Where the options of several commands are listed together, one that is not for every report says whose it is.
std::string optionHelp(const OptionRow& row, bool isAmongOthers) {
    std::string text(row.help);
    if (!row.choices.empty())
        text += fmt::format(" {} is {}.", row.value, choicesText(row));
    const auto takesIt = [&](Command command) { return row.isFor(command); };
    if (isAmongOthers && !std::ranges::all_of(rowOf(Option::Format).commands, takesIt))
        text += fmt::format(" For {}.", commandsText(row));
    return text;
}

std::string optionParagraph(const OptionRow& row, bool isAmongOthers) {
    return helpParagraph("  " + nameAndRest(row.name, row.value), 28, optionHelp(row, isAmongOthers));
}

bool takesSource(Command command) {
    return rowOf(Option::Command).isFor(command);
}

std::string exitStatusParagraph() {
    return helpParagraph("", 0, fmt::format("The exit status is {}", exitStatusHelp));
}

std::string inRoff(std::string_view text) {
    return scan::replaced(scan::replaced(text, "-", "\\-"), "\"", "\\(dq");
}

std::string manEntry(std::string_view name, std::string_view rest, std::string_view help) {
    const std::string head =
        rest.empty() ? ".B " + inRoff(name) : fmt::format(".BI {} \" {}\"", inRoff(name), inRoff(rest));
    return fmt::format(".TP\n{}\n{}\n", head, inRoff(help));
}

} // namespace

std::string programHelp() {
    std::string text = "kvatlas shows where every byte of an LLM server's KV cache goes.\n\n";
    for (const CommandRow& row : commandTable()) {
        if (!row.help.empty())
            text += helpParagraph("  kvatlas " + nameAndRest(row.name, row.operands), 50, row.help);
    }
    text += '\n' + helpParagraph("", 0, sourceHelp) + '\n';
    for (const OptionRow& row : optionTable()) {
        if (std::ranges::any_of(row.commands, takesSource))
            text += optionParagraph(row, true);
    }
    return text + '\n' + exitStatusParagraph() +
           "\n`kvatlas COMMAND --help` lists one command's options. Try:  kvatlas inspect sample:hybrid\n";
}

std::string commandHelp(Command command) {
    const CommandRow& own = rowOf(command);
    std::string text = fmt::format("Usage: kvatlas {} [options]\n\n", nameAndRest(own.name, own.operands));
    text += helpParagraph("", 0, nameAndRest(own.help, takesSource(command) ? sourceHelp : "")) + '\n';
    for (const OptionRow& row : optionTable()) {
        if (row.isFor(command))
            text += optionParagraph(row, false);
    }
    return rowOf(Option::FailOn).isFor(command) ? text + '\n' + exitStatusParagraph() : text;
}

std::string manPage() {
    std::string commands;
    for (const CommandRow& row : commandTable()) {
        if (!row.help.empty())
            commands += manEntry(row.name, row.operands, row.help);
    }
    std::string options;
    for (const OptionRow& row : optionTable())
        options += manEntry(row.name, row.value, optionHelp(row, true));
    std::string variables;
    for (const EngineFamily* family : engineFamilies())
        variables += fmt::format(R"({} ", " )", family->flags().names().variables);
    return fmt::format(manPageForm, inRoff(sourceHelp), commands, options, variables, exitStatusHelp);
}

} // namespace kvatlas
