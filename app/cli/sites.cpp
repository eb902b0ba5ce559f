#include "sites.h"

#include "base/text.h"
#include "devices.h"
#include "memory/framework/framework_name.h"
#include "memory/framework/framework_site.h"
#include "pipeline/inspect.h"
#include "source/device_names.h"
#include "source/options/options.h"
#include "source/shell_words.h"

#include <fmt/core.h>

namespace kvatlas::cli {
namespace {

std::vector<std::string> prefixWords(const std::string& via) try {
    std::vector<std::string> words = splitWords(via);
    if (!words.empty() && words.front().find('=') < words.front().find('/'))
        throw InputError("no shell runs it, so put env before a variable");
    return words;
} catch (const InputError& error) {
    throw InputError(fmt::format("--via: {}", error.what()));
}

PythonPlace pythonBehind(const std::string& via) {
    const auto variable = [](const char* name) -> std::string {
        const char* value = std::getenv(name);
        return value == nullptr ? "" : value;
    };
    PythonPlace place{.prefix = prefixWords(via)};
    if (std::string python = variable("KVATLAS_PYTHON"); !python.empty())
        place.python = std::move(python);
    if (const std::string text = variable("KVATLAS_TIMEOUT"); !text.empty()) {
        const Count seconds = parseCount(text).value_or(0);
        if (seconds < 1 || seconds > 1'000'000)
            throw InputError(fmt::format("KVATLAS_TIMEOUT={} should be seconds, from 1 to 1000000", text));
        place.patience = std::chrono::seconds(seconds);
    }
    return place;
}

} // namespace

std::vector<DeviceInfo> listFrameworks(const std::string& via, const ProgressSink& progress) {
    const PythonPlace place = pythonBehind(via);
    try {
        return listFrameworkDevices(place, progress);
    } catch (const DeviceError& error) {
        // A machine need not have Python, but a prefix that fails is a fault.
        if (!place.prefix.empty())
            throw;
        return {{.id = "torch", .name = "PyTorch", .unavailable = error.what()},
                {.id = "jax", .name = "JAX", .unavailable = error.what()}};
    }
}

std::unique_ptr<CacheSite> openSite(const std::string& id, const std::string& via, const ObservedScenario& asked,
                                    const ProgressSink& progress) {
    if (!isFrameworkDevice(id)) {
        if (!via.empty()) {
            throw InputError(fmt::format("--via runs PyTorch or JAX elsewhere, and '{}' is on this machine; try "
                                         "--allocate torch:cuda or torch:cpu",
                                         id));
        }
        std::ignore = inspect(asked.scenario, asked.observation);
        return siteOn(openDevice(id));
    }
    const std::optional<FrameworkDevice> device = FrameworkDevice::named(id);
    if (!device)
        throw badOptionValue(Option::Allocate, id,
                             "torch:cuda, torch:npu, torch:xpu, torch:cpu or jax, and then any :N");
    const PythonPlace place = pythonBehind(via);
    const DeviceInfo likely{.platform = device->kind == "npu" ? "ascend" : ""};
    return openFrameworkSite(*device, place, allocatorSettingsOf(onAttachedCard(asked, likely)), progress);
}

} // namespace kvatlas::cli
