#pragma once

#include "base/dtype.h"
#include "engines/vllm/args/variables.h"
#include "engines/vllm/changes.h"
#include "plan/accelerator.h"

namespace kvatlas::vllm {

class EngineCore;

/// Plain facts about the hardware that a version runs on.
struct Hardware {
    /// The variables that configure its caching allocator, the strongest first. Empty if that is not PyTorch's.
    std::vector<Variable> allocatorVariables;
    bool expandsSegments = false; ///< It turns expandable segments on unless the variable decides.
    bool hasFp8Dtypes = false;    ///< An fp8 cache has a dtype of its own, and is not kept as uint8.
    std::optional<DType> onlyDtype;
    std::optional<Count> usualBatch; ///< In place of the card's.
};

/// One release of vLLM, or of a hardware plugin on it.
struct Version {
    std::string name;
    std::string_view bareName; ///< Set on the release of its line that `pip install` takes.
    std::string description;
    std::string caveat;         ///< Set if no run of this release has been compared.
    bool hasKnownParser = true; ///< If not, it may take flags that `vllm` rejects.

    bool hasCheckedScheduler = false;  ///< It has answers in tests/goldens/replay.
    bool hasCheckedOffloading = false; ///< Some of those have a host cache.
    bool isNewerThanKnown = false;     ///< Then it may have flags that no known release has.

    Release release; ///< The vLLM that it is, or runs on. Rules ask `has`, and never compare this.
    ChangeSet changes;

    std::vector<Platform> platforms;
    std::string_view usualAccelerator;
    Hardware hardware;
    const EngineCore* core = nullptr;

    [[nodiscard]] bool isForGpus() const { return isGpu(platforms.front()); }
    [[nodiscard]] bool has(Change change) const { return changes.has(change); }
};

/// vLLM itself, with the changes in force at `release`, or with these.
[[nodiscard]] Version gpuVersion(Release release, std::optional<ChangeSet> changes = std::nullopt);

/// By exact or bare name. Throws InputError.
[[nodiscard]] Version findVersion(std::string_view name);

/// The release whose connectors were run and stand for this version's.
[[nodiscard]] Release nearestConnectorRun(const Version& version);
[[nodiscard]] bool wereConnectorsRun(const Version& version);

/// By the vLLM that each is, or runs on. It orders releases for advice; no rule goes by it.
[[nodiscard]] bool isNewer(const Version& version, const Version& other);

/// Those of a line ("vllm", "ascend" or "tpu") whose rules differ, the nearest to that vLLM first, or else the usual.
[[nodiscard]] std::vector<Version> versionsNear(std::string_view line, std::optional<Release> release);

/// From the oldest verified release to the newest.
[[nodiscard]] bool isAmongKnownReleases(Release release);
/// No release so low printed a line that is read, so such a number is a fork's.
[[nodiscard]] bool isBeforeAnyServer(Release release);

/// Exact releases, the default first.
[[nodiscard]] const std::vector<Version>& listedVersions();

} // namespace kvatlas::vllm
