#pragma once

#include "base/release.h"

#include <bitset>
#include <span>

namespace kvatlas::vllm {

/// What vLLM has changed since 0.10.2. A release is the set of those that it has taken up.
enum class Change {
#define KVATLAS_CHANGE(name, since, file, description) name,
#include "engines/vllm/changes.def"
#undef KVATLAS_CHANGE
};

inline constexpr std::size_t changeCount =
    std::initializer_list<Change>{
#define KVATLAS_CHANGE(name, since, file, description) Change::name,
#include "engines/vllm/changes.def"
#undef KVATLAS_CHANGE
    }
        .size();

class ChangeSet {
public:
    [[nodiscard]] bool has(Change change) const { return m_bits.test(static_cast<std::size_t>(change)); }
    void set(Change change, bool isInForce = true) { m_bits.set(static_cast<std::size_t>(change), isInForce); }

private:
    std::bitset<changeCount> m_bits;
};

/// A row of changes.def.
struct ChangeRow {
    Change change;
    std::string_view identifier; ///< "BatchesInFlight"
    Release since;
    std::string_view file;
    std::string_view description;
};

/// The oldest first.
[[nodiscard]] std::span<const ChangeRow> changeRows();

/// For messages that name the first release with a change.
[[nodiscard]] Release firstReleaseWith(Change change);

[[nodiscard]] ChangeSet changesInForce(Release release);

} // namespace kvatlas::vllm
