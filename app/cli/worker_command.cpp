#include "base/files.h"
#include "commands.h"
#include "devices.h"
#include "document/worker_protocol.h"
#include "pipeline/inspect.h"
#include "pipeline/transfer/measure_moves.h"
#include "pipeline/transfer/transfer.h"
#include "sites.h"
#include "source/device_names.h"

#include <array>
#include <chrono>
#include <future>
#include <iostream>
#include <thread>
#include <unistd.h>

namespace kvatlas::cli {
namespace {

/// Ready once standard input has closed. The work then has two seconds to unwind, in which a framework gives its memory
/// back. After that this thread ends the process, so that it works even while a driver call hangs.
std::shared_future<void> watchInput() {
    std::promise<void> closed;
    std::shared_future<void> future = closed.get_future();
    std::thread([closed = std::move(closed)]() mutable {
        std::array<char, 256> ignored{};
        while (read(STDIN_FILENO, ignored.data(), ignored.size()) > 0) {
        }
        closed.set_value();
        std::this_thread::sleep_for(std::chrono::seconds(2));
        _exit(static_cast<int>(ExitStatus::DeviceOrOutputFailed));
    }).detach();
    return future;
}

ProgressSink progressLines() {
    using Clock = std::chrono::steady_clock;
    return [nextReport = Clock::time_point()](const Progress& progress) mutable {
        if (Clock::now() < nextReport)
            return;
        nextReport = Clock::now() + std::chrono::milliseconds(30);
        writeStandardOutput(encodeMessage(progress));
    };
}

void answer(const ListDevicesRequest& request) {
    writeStandardOutput(
        encodeMessage(request.frameworks ? listFrameworks(request.via, progressLines()) : listDevices()));
}

void answer(AllocateRequest request) {
    const std::shared_future<void> closed = watchInput();
    const ProgressSink report = [&closed, write = progressLines()](const Progress& progress) {
        if (closed.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
            throw Cancelled();
        write(progress);
    };
    if (request.fence) {
        if (request.hold || !request.via.empty())
            throw InputError("a transfer can neither hold its memory nor run behind a framework's prefix");
        writeStandardOutput(
            encodeMessage(measureMoves(planTransfer(request.asked, request.decode), *openDevice(request.device),
                                       {*request.fence, request.verify}, report)));
        return;
    }
    request.asked.scenario.namesCard = request.namesCard;
    request.asked.scenario.namesEngine = request.namesEngine;
    std::unique_ptr<CacheSite> site = openSite(request.device, request.via, request.asked, report);
    const WorkerMessage result =
        inspectOn(onAttachedCard(request.asked, site->describe()), *site, request.verify, report);
    if (!request.hold)
        site.reset();
    writeStandardOutput(encodeMessage(result));
    while (site && closed.wait_for(std::chrono::seconds(1)) != std::future_status::ready)
        site->confirmHold();
}

} // namespace

ExitStatus runWorker(Words words) { // NOLINT(performance-unnecessary-value-param): all commands have one signature
    try {
        std::string line;
        if (!words.empty() || !std::getline(std::cin, line))
            throw InputError("the worker takes one request on standard input, and no arguments");
        std::visit([](auto&& request) { answer(std::forward<decltype(request)>(request)); }, decodeRequest(line));
        return ExitStatus::Done;
    } catch (const Cancelled&) {
        return ExitStatus::DeviceOrOutputFailed;
    } catch (const std::exception& error) {
        writeStandardOutput(encodeMessage(WorkerFailure{error.what()}));
        throw;
    }
}

} // namespace kvatlas::cli
