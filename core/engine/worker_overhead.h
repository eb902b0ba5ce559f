#pragma once

#include "engine/guess.h"
#include "engine/parallelism.h"

// What a worker keeps between steps, beside its weights and its experts' workspace.
namespace kvatlas {

/// Kernels' code and the handles of libraries.
[[nodiscard]] Guess libraryMemory(const Deployment& deployment);

/// The buffers of all-reduce and the like, as far as the engine counts them.
[[nodiscard]] Guess communicatorMemory(const Deployment& deployment);

/// The model runner's own tensors, as far as the engine counts them.
[[nodiscard]] Guess runnerMemory(const Deployment& deployment, LayerRange range);

/// The captured graphs, as far as the engine counts them.
[[nodiscard]] Guess graphMemory(const Deployment& deployment);

/// Those that the engine captures without taking them out of the budget.
[[nodiscard]] double graphsBeyondBudget(const Deployment& deployment);

/// What warm-up leaves behind beside graphs: attention's workspaces, and kernels that load on first use.
[[nodiscard]] Guess warmUpMemory(const Deployment& deployment);

/// What is gone before the worker first measures the card: its context, and NCCL's buffers.
[[nodiscard]] Guess contextMemory(const Deployment& deployment);

} // namespace kvatlas
