#include "plan/torch_code.h"

#include "base/scan.h"
#include "base/text.h"

#include <algorithm>
#include <fmt/format.h>
#include <map>

namespace kvatlas::pytorch {
namespace {

constexpr std::string_view preamble = R"(import torch

def allocate(device):
    made = {}
    caches = {}  # (group, layer): its tensors

    def view(group, layer, source, dtype, shape, strides, offset):
        storage = torch.empty(0, dtype=dtype, device=device).set_(source.untyped_storage())
        start = (source.storage_offset() + offset) // storage.element_size()
        caches.setdefault((group, layer), []).append(torch.as_strided(storage, shape, strides, start))

)";

/// A piece of a line: fixed text, or a value that a loop can vary.
struct Piece {
    std::string text;
    std::string variable; ///< Empty for fixed text.
};

using Line = std::vector<Piece>;
using Block = std::vector<Line>;

bool haveOneForm(const Block& left, const Block& right) {
    const auto pieceIsAlike = [](const Piece& one, const Piece& other) {
        return one.variable == other.variable && (!one.variable.empty() || one.text == other.text);
    };
    return std::ranges::equal(
        left, right, [&](const Line& one, const Line& other) { return std::ranges::equal(one, other, pieceIsAlike); });
}

/// The blocks as one loop, whose variables are the values that differ among them.
Block asLoop(const std::vector<const Block*>& blocks, int& variableCount) {
    Block body = *blocks.front();
    if (blocks.size() == 1)
        return body;
    std::vector<std::vector<std::string>> columns;
    std::vector<std::string> variables;
    for (std::size_t line = 0; line < body.size(); ++line) {
        for (std::size_t place = 0; place < body[line].size(); ++place) {
            std::vector<std::string> column;
            column.reserve(blocks.size());
            for (const Block* block : blocks)
                column.push_back((*block)[line][place].text);
            if (std::ranges::adjacent_find(column, std::not_equal_to()) == column.end())
                continue;
            Piece& piece = body[line][place];
            const auto known = static_cast<std::size_t>(std::ranges::find(columns, column) - columns.begin());
            if (known == columns.size()) {
                columns.push_back(std::move(column));
                variables.push_back(fmt::format("<{}:{}>", piece.variable, ++variableCount));
            }
            piece = {variables[known], ""};
        }
        body[line].insert(body[line].begin(), {"    ", ""});
    }
    std::vector<std::string> rows;
    for (std::size_t turn = 0; turn < blocks.size(); ++turn) {
        std::vector<std::string> row;
        row.reserve(columns.size());
        for (const std::vector<std::string>& column : columns)
            row.push_back(column[turn]);
        rows.push_back(row.size() == 1 ? row.front() : "(" + joined(row, ", ") + ")");
    }
    body.insert(body.begin(), Line{{fmt::format("for {} in ", variables.empty() ? "_" : joined(variables, ", ")), ""},
                                   {"[" + joined(rows, ", ") + "]", "layers"},
                                   {":", ""}});
    return body;
}

Piece numberPiece(Bytes bytes, std::string variable) {
    return {std::to_string(bytes.count()), std::move(variable)};
}

/// Names are the user's text, so they are keys and never Python's own names. Escapes keep two names apart, and keep
/// quotes, commas and the marks of variables out of the line.
std::string tensorText(const std::string& name) {
    std::string key;
    for (const char letter : name)
        key += scan::isNameLetter(letter) ? std::string(1, letter)
                                          : fmt::format("\\x{:02x}", static_cast<unsigned char>(letter));
    return fmt::format("made[\"{}\"]", key);
}

Block viewLines(const NamedSteps& statement, const ViewStep& step) {
    const View& view = step.view;
    std::vector<Count> shape;
    std::vector<Count> strides;
    for (const Axis& axis : view.axes) {
        shape.push_back(axis.count);
        strides.push_back(axis.stride / sizeOf(view.dtype));
    }
    const std::string source = tensorText(statement.sources.front());
    return {{{"view("},
             {std::to_string(view.group.index), "group"},
             {", "},
             {std::to_string(view.layer), "layer"},
             {", " + source + ", "},
             {fmt::format("torch.{}", nameOf(view.dtype)), "dtype"},
             {",  # " + statement.name}},
            {{"     "},
             {fmt::format("[{}]", fmt::join(shape, ", ")), "shape"},
             {", "},
             {fmt::format("[{}]", fmt::join(strides, ", ")), "strides"},
             {", "},
             numberPiece(view.offset, "offset"),
             {step.fromBufferStart ? " - " + source + ".storage_offset())" : ")"}}};
}

Block tensorLines(const NamedSteps& statement, const Step& step) {
    const Piece target{tensorText(statement.name) + " = "};
    if (const auto* allocation = std::get_if<AllocateStep>(&step))
        return {
            {target, {"torch.zeros("}, numberPiece(allocation->size, "size"), {", dtype=torch.int8, device=device)"}}};
    if (const auto* reservation = std::get_if<ReserveStep>(&step)) {
        return {
            {{"# An extensible cache maps memory behind only the start of each segment. PyTorch backs it all."}},
            {target, {"torch.empty("}, numberPiece(reservation->size, "size"), {", dtype=torch.int8, device=device)"}}};
    }
    std::vector<std::string> sources;
    std::ranges::transform(statement.sources, std::back_inserter(sources), tensorText);
    const auto* slice = std::get_if<SliceStep>(&step);
    if (slice == nullptr)
        return {{target, {"torch.cat([" + joined(sources, ", ") + "])"}}};
    if (slice->alignment == Bytes(1)) {
        return {{target,
                 {sources.front() + ".narrow(0, "},
                 numberPiece(slice->offset, "start"),
                 {", "},
                 numberPiece(slice->size, "size"),
                 {")"}}};
    }
    return {{{"rest = " + sources.front() + "["}, numberPiece(slice->offset, "start"), {":]"}},
            {target,
             {"rest.narrow(0, -rest.data_ptr() % "},
             numberPiece(slice->alignment, "alignment"),
             {", "},
             numberPiece(slice->size, "size"),
             {")"}}};
}

Block linesOf(const std::vector<NamedSteps>& statements, int variableCount) {
    Block all;
    for (const NamedSteps& done : statements) {
        std::vector<Block> blocks;
        for (const Step& step : done.steps) {
            const auto* view = std::get_if<ViewStep>(&step);
            blocks.push_back(view != nullptr ? viewLines(done, *view) : tensorLines(done, step));
        }
        // An inner loop numbers its variables past those of the loops around it.
        for (const std::vector<NamedSteps>& turn : done.turns)
            blocks.push_back(linesOf(turn, variableCount + 100));
        std::erase_if(blocks, [](const Block& block) { return block.empty(); });
        for (auto first = blocks.begin(); first != blocks.end();) {
            std::vector<const Block*> alike;
            for (const Block& form = *first; first != blocks.end() && haveOneForm(form, *first); ++first)
                alike.push_back(&*first);
            int count = variableCount;
            for (Line& line : asLoop(alike, count))
                all.push_back(std::move(line));
        }
    }
    return all;
}

/// Turns each "<layer:7>" into `layer`, or `layer2` if that is another variable's name.
std::string withPlainVariables(std::string text, std::map<std::string, std::string>& names) {
    for (std::size_t at = text.find('<'); at != std::string::npos; at = text.find('<', at)) {
        const std::string mark = text.substr(at, text.find('>', at) + 1 - at);
        const std::string stem = mark.substr(0, mark.find(':') + 1);
        const auto earlier =
            std::ranges::count_if(names, [&](const auto& name) { return name.first.starts_with(stem); });
        const std::string name = stem.substr(1, stem.size() - 2) + (earlier > 0 ? std::to_string(earlier + 1) : "");
        text.replace(at, mark.size(), names.try_emplace(mark, name).first->second);
    }
    return text;
}

/// Python joins lines within brackets, and only a loop's list makes a line long.
std::string brokenAtCommas(std::string line) {
    constexpr std::size_t width = 116;
    const std::string indent(line.find_first_not_of(' ') + 8, ' ');
    std::string text;
    const std::string_view gap = scan::holds(line, " in [(") ? "), " : ", "; // A row of the list stays whole.
    for (std::size_t least = line.find(" in ["); line.size() > width && least != std::string::npos; least = 0) {
        const std::size_t last = line.rfind(gap, width);
        const std::size_t cut = last != std::string::npos && last > least ? last : line.find(gap, least);
        if (cut == std::string::npos)
            break;
        text += line.substr(0, cut + gap.size() - 1) + "\n";
        line.replace(0, cut + gap.size(), indent);
    }
    return text + line + "\n";
}

} // namespace

std::string moduleOf(const std::vector<NamedSteps>& statements) {
    std::string code(preamble);
    std::map<std::string, std::string> variables;
    for (const Line& line : linesOf(statements, 0)) {
        std::string text = "    ";
        for (const Piece& piece : line)
            text += piece.text;
        code += brokenAtCommas(withPlainVariables(std::move(text), variables));
    }
    return code + "    return caches\n";
}

} // namespace kvatlas::pytorch
