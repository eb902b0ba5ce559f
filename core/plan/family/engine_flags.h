#pragma once

#include "map/flag_names.h"
#include "plan/family/serve_line.h"
#include "plan/plan.h"

namespace kvatlas {

/// A model on this machine or on the Hub.
struct ModelReference {
    std::string name;
    std::string revision; ///< Empty for the main branch.
};

/// The flags and variables of every release of an engine. What one release makes of them, Engine says.
class EngineFlags {
public:
    virtual ~EngineFlags() = default;

    /// Parts words as the engine's parser does. Throws InputError for a flag that is unknown, ambiguous or lacks its
    /// value.
    [[nodiscard]] virtual ParsedServeLine parse(const std::vector<std::string>& words) const = 0;
    /// Takes the model out. Throws InputError.
    [[nodiscard]] virtual ServeLine split(const std::vector<std::string>& words) const = 0;
    /// Results are saved and shared, and no list of secret names is complete. So of free-form settings this keeps only
    /// what a plan reads.
    [[nodiscard]] virtual std::vector<std::string> kept(const std::vector<std::string>& words) const = 0;
    /// Whether a plan may depend on this variable. No other is kept in a scenario.
    [[nodiscard]] virtual bool affectsPlan(std::string_view variable) const = 0;
    /// The draft model whose config a plan needs. Flags that cannot be read name none; planning reports them.
    [[nodiscard]] virtual std::optional<ModelReference> draftModel(const std::vector<std::string>& words) const = 0;

    /// The variable that makes the engine take its models from ModelScope.
    [[nodiscard]] virtual std::string modelScopeVariable() const = 0;

    [[nodiscard]] virtual const FlagNames& names() const = 0;
    /// A few common flags with values, as a hint for an empty field.
    [[nodiscard]] virtual std::string_view example() const = 0;

    /// `flags` and then `later`, without what is secret in those, and without the flags that they give again.
    [[nodiscard]] std::vector<std::string> appended(const std::vector<std::string>& flags,
                                                    const std::vector<std::string>& later) const;
};

} // namespace kvatlas
