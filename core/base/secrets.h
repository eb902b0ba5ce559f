#pragma once

#include <string>
#include <string_view>
#include <vector>

// Results are saved and shared, so what looks like a credential is dropped as soon as it is read. It is told by
// its name or its form, so a secret under an ordinary name stays.
namespace kvatlas {

inline constexpr std::string_view hiddenSecret = "hidden";

/// Whether a variable, flag or key of this name holds one: HF_TOKEN, --api-key, redis_password; not MAX_TOKEN.
[[nodiscard]] bool namesSecret(std::string_view name);

/// Hides the values of such names, a URL's user and password, and Hub and bearer tokens. JSON stays JSON.
[[nodiscard]] std::string withoutSecrets(std::string_view text);

/// The same for an exception's message, without the objects in it, which may hold a key under any name.
[[nodiscard]] std::string quotableError(std::string_view message);

/// The same for each word of a command, where a value may also be the word after its name.
[[nodiscard]] std::vector<std::string> withoutSecrets(std::vector<std::string> words);

} // namespace kvatlas
