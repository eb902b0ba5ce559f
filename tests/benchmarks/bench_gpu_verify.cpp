#include "benchmarks/verification_speed.h"
#include "cuda/cuda_device.h"
#include "support/card.h"

using namespace kvatlas;

// The aim is a ratio of 0.9 to cudaMemset.
int main(int argc, char** argv) {
    if (!test::findsCard())
        return 0;
    const std::unique_ptr<Device> device = openCudaDevice(0);
    return benchmarkVerification(*device, std::min(GiB * 64, device->describe().free / 10 * 9), argc, argv);
}
