#include "devices.h"

#include "base/text.h"
#include "cuda/cuda_device.h"
#include "memory/framework/framework_name.h"
#include "memory/host/host_device.h"
#include "source/options/options.h"

#include <utility>

namespace kvatlas::cli {

std::vector<DeviceInfo> listDevices() {
    std::vector<DeviceInfo> devices = listCudaDevices();
    devices.insert(devices.begin(), describeHost());
    return devices;
}

std::unique_ptr<Device> openDevice(std::string_view id) {
    constexpr std::string_view prefix = "cuda:";
    if (id == "host")
        return openHostDevice();
    if (id == "cuda")
        return openCudaDevice(0);
    const std::optional<Count> index = parseCount(id.starts_with(prefix) ? id.substr(prefix.size()) : "");
    if (isFrameworkDevice(id))
        throw InputError("--allocate: blocks are moved on host, cuda or cuda:N, and not through PyTorch or JAX");
    if (!index || !std::in_range<int>(*index))
        throw badOptionValue(Option::Allocate, id, "host, cuda or cuda:N; or, for inspect, torch:DEVICE or jax");
    return openCudaDevice(static_cast<int>(*index));
}

AllocateOptions::AllocateOptions(std::vector<std::string>& words)
    : device(takeOption(words, Option::Allocate)), verify(takeSwitch(words, Option::Verify)) {
    if (verify && !device)
        throw InputError("--verify needs real memory: add --allocate host or --allocate cuda");
}

} // namespace kvatlas::cli
