#include "cuda/card_survey.h"

#include "base/scan.h"
#include "cuda/cuda_errors.h"
#include "cuda/driver.h"
#include "cuda/nvml.h"
#include "memory/host/host_limits.h"

#include <cudaTypedefs.h>
#include <sys/utsname.h>

namespace kvatlas {
namespace {

std::string versionText(int version) {
    return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

int attributeOf(int index, cudaDeviceAttr attribute) {
    int value = 0;
    requireSuccess(cudaDeviceGetAttribute(&value, attribute, index), "identify the card");
    return value;
}

/// The driver's own call, since it alone promises a MIG instance's id and not its parent's.
std::optional<std::string> uuidOf(int index) {
    const auto getDevice = findInDriver<PFN_cuDeviceGet_v2000>("cuDeviceGet");
    const auto getUuid = findInDriver<PFN_cuDeviceGetUuid_v11040>("cuDeviceGetUuid_v2");
    CUdevice device = 0;
    CUuuid uuid{};
    if (getDevice == nullptr || getUuid == nullptr || getDevice(&device, index) != CUDA_SUCCESS ||
        getUuid(&uuid, device) != CUDA_SUCCESS)
        return std::nullopt;
    std::string text;
    for (const char byte : uuid.bytes)
        text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    for (const std::size_t place : {8U, 13U, 18U, 23U})
        text.insert(place, 1, '-');
    return text;
}

std::optional<Bytes> freeWithoutContext(int index, Bytes total) {
    if (sharesSystemMemory(index))
        return std::min(systemAvailableBytes(), total);
    // NVML numbers every card of the machine in an order of its own, so only the UUID finds the same one.
    const std::optional<std::string> uuid = uuidOf(index);
    const std::optional<Bytes> free = uuid ? freeByNvml(*uuid) : std::nullopt;
    return free ? std::optional(std::min(*free, total)) : std::nullopt;
}

} // namespace

int countCards() {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess && count > 0)
        return count;
    // The runtime blames an old driver even when there is none.
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (driver == 0 || status == cudaErrorStubLibrary)
        throw DeviceError("no NVIDIA driver was found on this machine");
    if (status == cudaErrorInsufficientDriver) {
        throw DeviceError(fmt::format("the NVIDIA driver supports CUDA {}, and this kvatlas was built with CUDA {}; "
                                      "update the driver or build with an older toolkit",
                                      versionText(driver), versionText(CUDART_VERSION)));
    }
    if (status != cudaErrorNoDevice)
        requireSuccess(status, "list the cards");
    throw DeviceError("the NVIDIA driver shows no card; check nvidia-smi and CUDA_VISIBLE_DEVICES");
}

DeviceInfo surveyCard(int index) {
    cudaDeviceProp properties{};
    requireSuccess(cudaGetDeviceProperties(&properties, index), "identify the card");
    DeviceInfo card{.id = fmt::format("cuda:{}", index),
                    .name = properties.name,
                    .total = Bytes(properties.totalGlobalMem),
                    .capability = properties.major * 10 + properties.minor};
    const std::optional<Bytes> free = freeWithoutContext(index, card.total);
    card.free = free.value_or(Bytes());
    card.knowsFree = free.has_value();
    if (attributeOf(index, cudaDevAttrComputeMode) == cudaComputeModeProhibited)
        card.unavailable = "its compute mode is Prohibited; see nvidia-smi --compute-mode";
    return card;
}

// device_memory_info in vLLM's utils/mem_utils.py: under WSL, the guest's memory says nothing of the card's.
bool sharesSystemMemory(int index) {
    utsname system{};
    const bool isWsl = uname(&system) == 0 && scan::holds(scan::lowered(system.release), "microsoft");
    return !isWsl && attributeOf(index, cudaDevAttrIntegrated) != 0;
}

} // namespace kvatlas
