#include "engines/vllm/version.h"

#include "base/scan.h"
#include "base/text.h"
#include "engines/vllm/ascend/platform.h"
#include "engines/vllm/platforms/plugins.h"
#include "engines/vllm/tpu/platform.h"
#include "engines/vllm/v0_10/core.h"
#include "plan/family/releases.h"

#include <cmath>
#include <fmt/core.h>

namespace kvatlas::vllm {
namespace {

constexpr std::string_view vllmPrefix = "vllm-";

/// Those with answers in tests/goldens, the newest first.
constexpr std::array<std::pair<Release, std::string_view>, 14> verifiedReleases = {{
    {{0, 36, 0}, "8-bit state, and fp8 windows in an nvfp4 cache"},
    {{0, 35, 0}, "blocks of 64 tokens, and a state kept for the next turn"},
    {{0, 32, 0}, "a Mamba 2 state saved during prefill"},
    {{0, 29, 0}, "one buffer for the whole cache, and Model Runner V2"},
    {{0, 27, 1}, "packed groups without padding, and concurrency by group"},
    {{0, 26, 0}, "K and V side by side, and windows sized for two batches"},
    {{0, 24, 0}, "blocks outermost, and attention pages padded"},
    {{0, 22, 1}, "connectors that keep the hybrid manager on"},
    {{0, 20, 1}, "tokens logged from concurrency"},
    {{0, 19, 1}, "a start-up check that counts every group"},
    {{0, 17, 1}, "Mamba cache modes, and a start-up check for each stage"},
    {{0, 13, 0}, "unequal pages made equal"},
    {{0, 11, 2}, "one grouping for all stages, and kernel blocks"},
    {{0, 10, 2}, "a buffer for each planned tensor, with K and V in planes"},
}};

/// Those with answers in tests/goldens/connectors, the oldest first.
constexpr std::array connectorRuns = {Release{0, 10, 2}, Release{0, 11, 2}, Release{0, 19, 1}, Release{0, 24, 0},
                                      Release{0, 27, 1}, Release{0, 35, 0}, Release{0, 36, 0}};

/// Those with answers in tests/goldens/replay.
constexpr std::array schedulerRuns = {Release{0, 27, 1}, Release{0, 36, 0}};
constexpr Release offloadingRun{0, 36, 0};

// The plugins' releases. Each pairs with the vLLM of the same number.
constexpr Release firstAscendPlanes{0, 17, 0};
constexpr Release verifiedAscendPlanes{0, 23, 0};
constexpr Release afterAscendPlanes{0, 27, 0};
constexpr Release verifiedAscendPages{0, 35, 0};
constexpr Release verifiedTpu{0, 32, 0};

Version named(Version version, std::string name, std::string description, std::string_view bareName = {}) {
    version.name = std::move(name);
    version.description = std::move(description);
    version.bareName = bareName;
    return version;
}

Version ascendVersion(Release release) {
    Version version = pluginVersion(release, ascend::npuPlatform());
    version.name = "ascend-" + toText(release);
    version.platforms = {Platform::Ascend};
    version.usualAccelerator = "ascend-910b";
    version.hardware.allocatorVariables = {"PYTORCH_NPU_ALLOC_CONF"};
    version.hardware.expandsSegments = true;
    version.hasCheckedScheduler = release == verifiedAscendPlanes;
    version.changes.set(Change::BatchesInFlight, release >= verifiedAscendPlanes); // It took this up ahead of vLLM.
    version.changes.set(Change::UnpaddedTuples, false);
    return version;
}

Version ascendRevision(v0_10::AscendRevision revision) {
    Version version = gpuVersion(verifiedReleases.back().first);
    std::vector<Variable>& variables = version.hardware.allocatorVariables;
    variables.insert(variables.begin(), "PYTORCH_NPU_ALLOC_CONF");
    version.core = &v0_10::ascendCore(revision);
    version.hasKnownParser = false;
    version.platforms = {Platform::Ascend};
    version.usualAccelerator = "ascend-910b";
    return version;
}

Version onTpu(Version version) {
    version.platforms = {Platform::Tpu};
    version.usualAccelerator = "tpu-v6e";
    version.hardware.allocatorVariables.clear();
    version.hardware.hasFp8Dtypes = true;
    return version;
}

Version tpuVersion() {
    return onTpu(pluginVersion(verifiedTpu, tpu::tpuPlatform()));
}

Version tpuRevision(v0_10::TpuRevision revision) {
    Version version = onTpu(gpuVersion(verifiedReleases.back().first));
    version.core = &v0_10::tpuCore(revision);
    version.hasKnownParser = revision == v0_10::TpuRevision::Release;
    version.hardware.onlyDtype = DType::BFloat16;
    return version;
}

std::vector<Version> pluginVersions() {
    using v0_10::AscendRevision;
    using v0_10::TpuRevision;
    return {named(ascendVersion(verifiedAscendPlanes), "ascend-0.23.0",
                  "vllm-ascend 0.23.0: contiguous tensors, and three planes in a hybrid's buffer", "ascend"),
            named(ascendVersion(verifiedAscendPages), "ascend-0.35.0rc1",
                  "vllm-ascend 0.35.0rc1: K and V side by side, and buffers of their own for sliding layers"),
            named(ascendRevision(AscendRevision::Pr3007), "ascend-pr3007",
                  "vllm-ascend at PR 3007: every layer gets buffers of its own"),
            named(ascendRevision(AscendRevision::Pr3404), "ascend-pr3404",
                  "vllm-ascend at PR 3404, never merged: K and V are the halves of one shared buffer"),
            named(ascendRevision(AscendRevision::Pr3760), "ascend-pr3760",
                  "vllm-ascend at PR 3760: attention and state each get their own buffers"),
            named(tpuVersion(), "tpu-0.32.0",
                  "tpu-inference 0.32.0: padded JAX arrays, and a pool of its own for state", "tpu"),
            named(tpuRevision(TpuRevision::Release), "tpu-vllm-0.10.2", "vLLM 0.10.2 on Google TPUs"),
            named(tpuRevision(TpuRevision::Pr20415), "tpu-pr20415",
                  "vLLM on TPUs at PR 20415: the update kernel underrates its pages")};
}

Version unlistedAscend(Release release, std::string_view number) {
    const bool isPlanar = release >= firstAscendPlanes && release < afterAscendPlanes;
    if (!isPlanar && release < verifiedAscendPages) {
        throw InputError(
            fmt::format("--engine: the rules of vllm-ascend {} are not known. Those of 0.17 to 0.26 and of "
                        "0.35 are, and ascend-pr3760 is from the time of 0.11",
                        number));
    }
    Version version = ascendVersion(std::min(release, verifiedAscendPages));
    if (number == "0.23.0.post1") // Its source differs from 0.23.0's in nothing that touches the cache.
        return version;
    version.caveat = fmt::format("vllm-ascend {} is unverified: these are the rules of {}, on vLLM {}.", number,
                                 isPlanar ? "0.23.0" : "0.35.0rc1", toText(version.release));
    return version;
}

Version unlistedTpu(Release release, std::string_view number) {
    if (release < verifiedTpu) {
        throw InputError(fmt::format("--engine: the rules of tpu-inference {} are not known; those of {} are", number,
                                     toText(verifiedTpu)));
    }
    Version version = tpuVersion();
    version.caveat =
        fmt::format("tpu-inference {} is unverified: these are the rules of {}.", number, toText(verifiedTpu));
    return version;
}

std::optional<Version> unlistedVllm(std::string_view name) {
    if (!name.starts_with(vllmPrefix))
        return std::nullopt;
    const std::string_view number = name.substr(vllmPrefix.size());
    if (scan::holds(number, "dev")) {
        throw InputError(fmt::format("--engine: \"{:.80}\" is a development build, so its rules are unknown, however "
                                     "low its number. Name the release nearest to its commit, as in {}",
                                     name, listedVersions().front().name));
    }
    const std::optional<Release> release = releaseOfVersion(number);
    if (!release)
        return std::nullopt;
    const Release newest = verifiedReleases.front().first;
    const Release oldest = verifiedReleases.back().first;
    Version version = gpuVersion(std::clamp(*release, oldest, newest));
    version.name = name;
    version.caveat = fmt::format("vLLM {} is unverified: these are the rules in force at it, by its source.", number);
    version.hasKnownParser = *release == version.release && !scan::holds(number, "rc");
    version.isNewerThanKnown = *release > newest;
    if (*release < oldest || *release > newest) {
        version.caveat = fmt::format("vLLM {} is unverified: these are the rules of {}, the {} release that is known.",
                                     number, toText(version.release), *release < oldest ? "oldest" : "newest");
    }
    return version;
}

std::optional<Version> unlistedPlugin(std::string_view name) {
    const std::string_view line = name.substr(0, name.find('-'));
    const std::string_view number = scan::after(name, "-");
    const std::optional<Release> release = releaseOfVersion(number);
    if (!release || (line != "ascend" && line != "tpu"))
        return std::nullopt;
    Version version = line == "tpu" ? unlistedTpu(*release, number) : unlistedAscend(*release, number);
    version.name = name;
    version.hasKnownParser = version.caveat.empty();
    version.isNewerThanKnown = *release > verifiedReleases.front().first;
    return version;
}

} // namespace

Version gpuVersion(Release release, std::optional<ChangeSet> changes) {
    static const PlatformPlugin gpu;
    Version version{
        .name = "vllm-" + toText(release),
        .release = release,
        .changes = changes ? *changes : changesInForce(release),
        .platforms = {Platform::Cuda, Platform::Rocm},
        .usualAccelerator = "h100",
        .hardware = {.allocatorVariables = {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF", "PYTORCH_ALLOC_CONF"}},
        .core = &gpu};
    if (!version.has(Change::WholeModelGroups))
        version.core = &v0_10::gpuCore();
    return version;
}

const std::vector<Version>& listedVersions() {
    static const std::vector<Version> all = [] {
        std::vector<Version> versions;
        for (const auto& [release, trait] : verifiedReleases) {
            Version& version = versions.emplace_back(gpuVersion(release));
            version.description = fmt::format("vLLM {}: {}", toText(release), trait);
            version.hasCheckedScheduler = std::ranges::count(schedulerRuns, release) > 0;
            version.hasCheckedOffloading = release == offloadingRun;
        }
        versions.front().bareName = "vllm";
        std::ranges::move(pluginVersions(), std::back_inserter(versions));
        return versions;
    }();
    return all;
}

Release nearestConnectorRun(const Version& version) {
    // The last run up to this release; but none from before Change::OneBuffer can stand for a release with it.
    const auto* first = version.has(Change::OneBuffer)
                            ? std::ranges::lower_bound(connectorRuns, firstReleaseWith(Change::OneBuffer))
                            : connectorRuns.begin();
    return *std::prev(std::upper_bound(std::next(first), connectorRuns.end(), version.release));
}

bool wereConnectorsRun(const Version& version) {
    return std::ranges::binary_search(connectorRuns, version.release);
}

std::vector<Version> versionsNear(std::string_view line, std::optional<Release> release) {
    std::vector<Version> versions = listedVersions();
    // Of the pull requests, only the last that was merged stands for the plugin of its time.
    std::erase_if(versions, [&](const Version& each) {
        return !each.name.starts_with(line) || (scan::holds(each.name, "-pr") && each.name != "ascend-pr3760");
    });
    if (line == "ascend") {
        for (const Release edge : {firstAscendPlanes, Release{0, afterAscendPlanes.minor - 1, 0}})
            versions.push_back(findVersion("ascend-" + toText(edge)));
    }
    const auto place = [](Release each) { return (each.major * 1000.0) + each.minor + (each.patch / 100.0); };
    if (release) {
        std::ranges::stable_sort(versions, {},
                                 [&](const Version& each) { return std::abs(place(each.release) - place(*release)); });
    }
    return versions;
}

bool isAmongKnownReleases(Release release) {
    return release >= verifiedReleases.back().first && release <= verifiedReleases.front().first;
}

bool isBeforeAnyServer(Release release) {
    return release < Release{0, 4, 0};
}

bool isNewer(const Version& version, const Version& other) {
    return version.release > other.release;
}

Version findVersion(std::string_view name) {
    std::vector<std::string> names;
    for (const Version& engine : listedVersions()) {
        for (const std::string_view known : {engine.bareName, std::string_view(engine.name)}) {
            if (known.empty())
                continue;
            if (known == name)
                return engine;
            names.emplace_back(known);
        }
    }
    if (std::optional<Version> version = unlistedPlugin(name))
        return std::move(*version);
    if (std::optional<Version> version = unlistedVllm(name))
        return std::move(*version);
    throw InputError(fmt::format("--engine: expected vllm-X.Y.Z, ascend-X.Y.Z or one of {}, not \"{:.80}\"",
                                 joined(names, ", "), name));
}

} // namespace kvatlas::vllm
