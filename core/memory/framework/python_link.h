#pragma once

#include "base/json_document.h"
#include "base/progress.h"
#include "memory/framework/child_process.h"

namespace kvatlas {

/// Where the Python runs that has the framework.
struct PythonPlace {
    std::vector<std::string> prefix; ///< The words of "ssh npu-box"; none for this machine.
    std::string python = "python3";
    std::chrono::seconds patience{60}; ///< For each answer.
};

/// A Python that runs resources/kvatlas_device.py, and holds its memory for as long as this lives. Everything throws
/// DeviceError, after which the Python has ended.
class PythonLink {
public:
    /// `subject` leads every message: "torch:npu:0". While it is kept waiting, it tells `progress` so each second.
    PythonLink(PythonPlace place, std::string subject, ProgressSink progress);

    /// `state` is what to tell meanwhile; the answers may move it on. Touching `largest` bytes earns more patience.
    [[nodiscard]] JsonDocument ask(std::string_view type, nlohmann::json request, const Progress& state = {},
                                   Bytes largest = Bytes());
    [[noreturn]] void fail(std::string_view cause);

private:
    [[nodiscard]] JsonDocument await(Progress state, std::chrono::seconds patience);
    [[noreturn]] void failByDeath();
    [[nodiscard]] std::string childName() const;

    PythonPlace m_place;
    std::string m_subject;
    ProgressSink m_progress;
    ChildProcess m_child;
    bool m_hasAnswered = false;
};

} // namespace kvatlas
