#pragma once

#include "base/json_document.h"
#include "plan/proposal.h"
#include "plan/proposal/vocabulary.h"

// A proposal's text, parsed. Everything here throws ProposalError.
namespace kvatlas::proposal {

inline constexpr std::string_view formatName = "kvatlas-layout";
inline constexpr Count formatVersion = 2; ///< Version 1 is a capture's form, which lists every view in numbers.

enum class Verb { For, Allocate, Reserve, Slice, Align, Concatenate, View };

constexpr Names<7> namesOf(Verb /*tag*/) {
    return {"for", "allocate", "reserve", "slice", "align", "concatenate", "view"};
}

/// A formula, or a name.
struct Phrase {
    std::string text;
    std::size_t line = 0;
};

struct Statement {
    Verb verb = Verb::For;
    std::string name; ///< Of the loop, the new tensor or the role.
    std::map<std::string, std::vector<Phrase>, std::less<>> keys;
    bool isTemporary = false;
    bool fromStorage = false;
    std::vector<Statement> body;
    std::size_t index = 0; ///< In Program::lines.

    /// Null if it is not given.
    [[nodiscard]] const Phrase* phrase(std::string_view key) const {
        const auto found = keys.find(key);
        return found == keys.end() ? nullptr : &found->second.front();
    }
};

struct Program {
    JsonDocument document;
    std::string name;
    const nlohmann::json* defined = nullptr; ///< In the document.
    std::optional<Phrase> blocks;
    std::vector<Statement> steps;
    std::vector<StepLines> lines;
    std::size_t stepsLine = 1;
};

[[nodiscard]] Program parseProgram(std::string_view text);

/// Each step with an example, and then the keys, for the manual and the editor.
[[nodiscard]] std::span<const Term> stepTerms();

/// Gives any InputError of the action that line.
auto atLine(std::size_t line, const auto& action) try { return action(); } catch (const ProposalError&) {
    throw;
} catch (const InputError& error) {
    throw ProposalError(line, error.what());
}

} // namespace kvatlas::proposal
