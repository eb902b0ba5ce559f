#pragma once

#include "base/progress.h"
#include "pipeline/result.h"
#include "transfer/pool/pool_trial.h"

#include <variant>

// `kvatlas worker` reads one request line and answers with lines of JSON: any progress, then one final message. It
// stops and frees its memory as soon as its standard input closes, since killing `ssh` would not end it. That is
// also how memory that it holds is released. Every line has "kvatlas_worker", the protocol's version, and a "type"; an
// answer's body stands under the key that its type names: "progress", "result", "devices" or "failure". The requests:
//
//     {"kvatlas_worker": 1, "type": "list_devices"}
//     {"kvatlas_worker": 1, "type": "allocate", "device": "cuda:0", "verify": true, "scenario": {}}
//     {"kvatlas_worker": 1, "type": "transfer", "device": "host", "verify": false, "fence": "step", "scenario": {}}
namespace kvatlas {

struct ListDevicesRequest {
    bool frameworks = false; ///< The devices of PyTorch and JAX, in place of the native ones. This takes seconds.
    std::string via;         ///< The command prefix behind which those are sought.
};

struct AllocateRequest {
    ObservedScenario asked;
    std::string device; ///< A DeviceInfo's id.
    bool verify = false;
    std::optional<Fence> fence; ///< If set, a request is moved to a second cache and saved behind this fence.
    std::optional<ObservedScenario> decode; ///< That second cache's, unless it follows from the first.
    std::string via;                        ///< The command prefix behind which a framework's device lies.
    /// The worker outlives its result, and keeps the memory. Should that be lost, a failure follows.
    bool hold = false;
    bool namesCard = true; ///< As in a Scenario, which does not save these two.
    bool namesEngine = true;
};

using WorkerRequest = std::variant<ListDevicesRequest, AllocateRequest>;

struct WorkerFailure {
    std::string message;
};

using WorkerMessage = std::variant<Progress, std::vector<DeviceInfo>, Result, WorkerFailure>;

/// One line, with its newline.
[[nodiscard]] std::string encodeRequest(const WorkerRequest& request);
[[nodiscard]] std::string encodeMessage(const WorkerMessage& message);

/// These throw InputError for anything else, another version of the protocol included.
[[nodiscard]] WorkerRequest decodeRequest(std::string_view line);
[[nodiscard]] WorkerMessage decodeMessage(std::string_view line);

} // namespace kvatlas
