#include "cuda/cuda_device.h"

namespace kvatlas {
namespace {

constexpr const char* reason = "this kvatlas was built without CUDA; install the CUDA Toolkit and build it again";

} // namespace

std::unique_ptr<Device> openCudaDevice(int /*index*/) {
    throw DeviceError(reason);
}

std::vector<DeviceInfo> listCudaDevices() {
    return {{.id = "cuda", .name = "CUDA", .unavailable = reason}};
}

} // namespace kvatlas
