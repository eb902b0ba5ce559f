#include "plan/proposal/program.h"

#include "base/json_places.h"
#include "base/json_value.h"
#include "base/scan.h"
#include "base/text.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace kvatlas::proposal {
namespace {

using nlohmann::json;

constexpr Bytes longestText = KiB * 256;

constexpr std::array keyTerms = {
    Term{"for", "Repeats its steps for each planned \"tensor\", \"layer\", \"group\" or \"slot\".",
         R"({"for": "tensor", "do": []})"},
    Term{"allocate", "torch.zeros of so many bytes.", R"({"allocate": "cache", "size": "tensor_size"})"},
    Term{"slice", "A range of a tensor's bytes.",
         R"({"slice": "v", "of": "cache", "offset": "tensor_size / 2", "size": "tensor_size / 2"})"},
    Term{"align", "A slice that starts at the next multiple of \"to\".",
         R"({"align": "cache", "of": "raw", "to": "2 * MiB", "size": "tensor_size"})"},
    Term{"concatenate", "torch.cat: a new buffer with a copy of the parts.",
         R"({"concatenate": "joined", "of": ["k", "v"]})"},
    Term{"reserve", "Addresses for each segment of an extensible cache, with memory behind the first bytes.",
         R"({"reserve": "cache", "size": "segment_size", "commit": "blocks * segment_bytes"})"},
    Term{"view", "Gives each layer here its tensor of that role: kv, k, v, latent, conv, ssm and so on.",
         R"({"view": "k", "of": "cache", "shape": ["blocks * rows", "tokens", "heads", "width"]})"},
    Term{"offset", "Bytes from the start of the tensor that \"of\" names.", R"("offset": "layer_offset")"},
    Term{"block_stride", "Bytes from one id to the next. With \"page\", an id is the same bytes in every view.",
         R"("block_stride": "page")"},
    Term{"order", "The axes from outermost to innermost, if not as in the shape.",
         R"("order": ["blocks", "heads", "tokens", "width"])"},
    Term{"strides", "Each stride, in elements as PyTorch prints them, in place of those two.",
         R"("strides": ["tokens * heads * width", "heads * width", "width", 1])"},
    Term{"rows", "The kernel blocks in one id, if not the engine's.", R"("rows": 1)"},
    Term{"from_storage", "The offset counts from the buffer's start, as with torch.as_strided.",
         R"("from_storage": true)"},
    Term{"where", "Any step is skipped where this is false.", R"("where": "kind == 'mamba'")"},
    Term{"temporary", "The next tensor of this name releases it. Others live until the steps end.",
         R"("temporary": true)"},
    Term{"define", "Beside \"steps\": names of your own.",
         R"json("define": {"padded": "round_up(page, 4 * KiB)"})json"},
    Term{"blocks", "Beside \"steps\": the block count, if not the engine's.",
         R"("blocks": "(budget - tensors * 2 * MiB) / block_bytes")"},
};

struct Grammar {
    std::vector<std::string_view> needed;
    std::vector<std::string_view> optional;
};

Grammar grammarOf(Verb verb) {
    switch (verb) {
    case Verb::For:
        return {{"do"}, {}};
    case Verb::Allocate:
        return {{"size"}, {"temporary"}};
    case Verb::Reserve:
        return {{"size", "commit"}, {}};
    case Verb::Slice:
        return {{"of", "size"}, {"offset"}};
    case Verb::Align:
        return {{"of", "to", "size"}, {"offset"}};
    case Verb::Concatenate:
        return {{"of"}, {"temporary"}};
    case Verb::View:
        break;
    }
    return {{"of", "shape"}, {"offset", "order", "block_stride", "strides", "rows", "from_storage"}};
}

/// The parsers' messages start with the line: "line 3, column 7: ...".
ProposalError atQuotedLine(const InputError& error) {
    const std::string_view rest = scan::after(error.what(), "line ");
    const std::optional<Count> line = parseCount(rest.substr(0, rest.find_first_of(",:")));
    if (!line)
        return {1, error.what()};
    // These come up all the time in the editor, and the JSON parser's words for them are its own.
    const std::string_view reason = scan::after(rest, ": ");
    if (scan::holds(reason, "U+000A")) // It has counted that line end.
        return {std::max<Count>(*line, 2) - 1, "a quote is not closed"};
    if (scan::holds(reason, "unexpected end of input"))
        return {*line, "the text ends before its brackets are closed"};
    if (scan::holds(reason, "invalid literal"))
        return {*line, "keys, names and formulas go in double quotes"};
    if (const std::string_view closing = scan::after(reason, "; expected "); closing == "'}'" || closing == "']'")
        return {*line, fmt::format("a comma or {} is missing, on this line or the one before", closing)};
    return {*line, std::string(scan::holds(reason, " - ") ? scan::after(reason, " - ") : reason)};
}

class Parser {
public:
    Parser(Program& program, JsonPlaces places) : m_program(program), m_places(std::move(places)) {}

    void readWhole() {
        const json& root = *m_program.document.values;
        require(!root.contains("scenario"), "/scenario", "the model and flags are set outside the layout's text");
        allowOnly(root, "", {"$schema", "format", "version", "name", "define", "blocks", "steps"}, "a layout");
        require(memberOrNull(root, "format") == formatName, "/format",
                fmt::format("\"format\" should be \"{}\"", formatName));
        require(memberOrNull(root, "version") == formatVersion, "/version",
                fmt::format("\"version\" should be {}; a later one needs a newer kvatlas", formatVersion));
        if (root.contains("name"))
            m_program.name = word(root["name"], "/name").text;
        if (root.contains("blocks"))
            m_program.blocks = formula(root["blocks"], "/blocks");
        if (root.contains("define")) {
            m_program.defined = &root["define"];
            require(root["define"].is_object(), "/define", "\"define\" should be an object of names");
            for (const auto& [name, value] : root["define"].items()) {
                if (value.is_string())
                    (void)formula(value, "/define/" + name);
            }
        }
        m_program.stepsLine = placeOf("/steps").firstLine;
        m_program.steps = statements(memberOrNull(root, "steps"), "/steps", {});
    }

private:
    /// That of the nearest value around it, if it is absent.
    [[nodiscard]] JsonPlace placeOf(std::string path) const {
        for (; !path.empty(); path.erase(path.rfind('/'))) {
            if (const auto found = m_places.find(path); found != m_places.end())
                return found->second;
        }
        return {};
    }

    void require(bool holds, const std::string& path, std::string_view reason) const {
        if (!holds)
            throw ProposalError(placeOf(path).firstLine, std::string(reason));
    }

    void allowOnly(const json& object, const std::string& path, const std::vector<std::string_view>& known,
                   std::string_view what) const {
        for (const auto& [key, value] : object.items()) {
            if (key != "comment" && std::ranges::find(known, key) == known.end()) {
                require(false, fmt::format("{}/{}", path, key),
                        fmt::format("{} has no key \"{}\"; it takes {}", what, key, fmt::join(known, ", ")));
            }
        }
    }

    [[nodiscard]] Phrase word(const json& value, const std::string& path) const {
        require(value.is_string(), path, "a name in quotes is needed here");
        return {value.get<std::string>(), placeOf(path).firstLine};
    }

    [[nodiscard]] Phrase formula(const json& value, const std::string& path) const {
        require(value.is_string() || value.is_number(), path, "a number, or a formula in quotes, is needed here");
        Phrase phrase{Value::of(value).text(), placeOf(path).firstLine};
        atLine(phrase.line, [&] { return namesIn(phrase.text); });
        return phrase;
    }

    std::vector<Statement> statements(const json& list, const std::string& path,
                                      const std::vector<std::string>& loops) {
        require(list.is_array(), path, fmt::format("\"{}\" should be a list of steps", scan::baseName(path)));
        std::vector<Statement> read;
        for (const json& step : list)
            read.push_back(statement(step, fmt::format("{}/{}", path, read.size()), loops));
        return read;
    }

    Statement statement(const json& step, const std::string& path, std::vector<std::string> loops) {
        const auto verbs = namesOf(Verb{});
        const auto* verb = std::ranges::find_if(verbs, [&](std::string_view name) { return step.contains(name); });
        require(verb != verbs.end(), path, fmt::format("a step is an object with one of {}", fmt::join(verbs, ", ")));
        Statement read{.verb = static_cast<Verb>(verb - verbs.begin()), .index = m_program.lines.size()};
        m_program.lines.push_back({placeOf(path).firstLine, placeOf(path).lastLine});
        const std::string verbPath = fmt::format("{}/{}", path, *verb);
        read.name = word(step.at(*verb), verbPath).text;

        const Grammar grammar = grammarOf(read.verb);
        std::vector<std::string_view> known = {*verb};
        known.insert(known.end(), grammar.needed.begin(), grammar.needed.end());
        known.insert(known.end(), grammar.optional.begin(), grammar.optional.end());
        known.emplace_back("where");
        allowOnly(step, path, known, fmt::format("\"{}\"", *verb));
        for (const std::string_view key : grammar.needed)
            require(step.contains(key), path, fmt::format("\"{}\" needs \"{}\"", *verb, key));
        for (const auto& [key, value] : step.items()) {
            if (key != *verb && key != "do" && key != "comment")
                readKey(read, key, value, fmt::format("{}/{}", path, key));
        }
        if (read.verb == Verb::View) {
            require(fromName<Role>(read.name).has_value(), verbPath,
                    fmt::format("\"{}\" is no role; they are {}", read.name, fmt::join(namesOf(Role{}), ", ")));
            require(!step.contains("strides") || !(step.contains("order") || step.contains("block_stride")),
                    path + "/strides", R"("strides" stands in place of "order" and "block_stride")");
        } else if (read.verb == Verb::For) {
            require(fromName<Loop>(read.name).has_value(), verbPath,
                    fmt::format("\"for\" repeats over one of {}", fmt::join(namesOf(Loop{}), ", ")));
            require(std::ranges::find(loops, read.name) == loops.end(), verbPath,
                    fmt::format("this is inside a loop over each {} already", read.name));
            loops.push_back(read.name);
            read.body = statements(step["do"], path + "/do", loops);
        }
        return read;
    }

    void readKey(Statement& read, const std::string& key, const json& value, const std::string& path) const {
        if (key == "temporary" || key == "from_storage") {
            require(value.is_boolean(), path, fmt::format("\"{}\" is true or false", key));
            (key == "temporary" ? read.isTemporary : read.fromStorage) = value.get<bool>();
            return;
        }
        const auto one = [&](const json& item, const std::string& itemPath) {
            return key == "of" ? word(item, itemPath) : formula(item, itemPath);
        };
        std::vector<Phrase>& phrases = read.keys[key];
        if (!scan::isAmong(key, {"shape", "order", "strides"}) && (key != "of" || read.verb != Verb::Concatenate)) {
            phrases.push_back(one(value, path));
            return;
        }
        require(value.is_array() && !value.empty(), path, fmt::format("\"{}\" should be a list", key));
        for (const json& item : value)
            phrases.push_back(one(item, fmt::format("{}/{}", path, phrases.size())));
    }

    Program& m_program;
    JsonPlaces m_places;
};

} // namespace

Program parseProgram(std::string_view text) {
    if (Bytes(text.size()) > longestText)
        throw ProposalError(1, fmt::format("a layout's text may have at most {}", toText(longestText)));
    Program program;
    JsonPlaces places;
    try {
        program.document = parseJsonObject(text, "the layout");
        places = jsonPlacesOf(text);
    } catch (const InputError& error) {
        throw atQuotedLine(error);
    }
    Parser(program, std::move(places)).readWhole();
    return program;
}

std::span<const Term> stepTerms() {
    return keyTerms;
}

} // namespace kvatlas::proposal
