#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace kvatlas {

/// A deployment, put in terms of the shell.
struct Manifest {
    std::vector<std::string> scripts;         ///< For each container, the `docker run` that would start it.
    std::map<std::string, std::string> files; ///< Those of its ConfigMaps, by name.
};

/// Whether it looks like Kubernetes or Compose YAML, a list of arguments cut from one, or a Dockerfile.
[[nodiscard]] bool isManifest(std::string_view text);

/// Throws InputError.
[[nodiscard]] Manifest readManifest(std::string_view text, const std::string& origin);

} // namespace kvatlas
