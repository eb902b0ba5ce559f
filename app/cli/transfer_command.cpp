#include "commands.h"
#include "devices.h"
#include "document/answers.h"
#include "output.h"
#include "pipeline/transfer/measure_moves.h"
#include "pipeline/transfer/transfer.h"
#include "progress_line.h"
#include "source/arguments.h"
#include "source/device_names.h"

namespace kvatlas::cli {

ExitStatus runTransfer(Words words) {
    const Output output(words);
    const AllocateOptions allocation(words);
    Result result = transferBetweenSources(std::move(words), processEnvironment());
    output.checkDestinations();
    if (allocation.device) {
        const std::unique_ptr<Device> device = openDevice(*allocation.device);
        const DeviceInfo attached = device->describe();
        if (attached.capability)
            result = planTransfer(onAttachedCard(basisOf(result), attached),
                                  onAttachedCard(basisOf(result.transfer->decode), attached));
        const MoveOptions options{result.scenario.fence.value_or(Fence::PerLayer), allocation.verify};
        ProgressLine line;
        result =
            measureMoves(std::move(result), *device, options, [&](const Progress& progress) { line.show(progress); });
    }
    return output.deliver(std::make_shared<const Result>(std::move(result)));
}

} // namespace kvatlas::cli
