#pragma once

#include "base/bytes.h"
#include "base/names.h"
#include "map/address_preset.h"
#include "model/config_file.h"
#include "plan/note.h"
#include "plan/proposal.h"

#include <map>
#include <optional>
#include <vector>

namespace kvatlas {

class ModelMemo;
enum class Fence;

/// Whose allocation steps run: the engine's, or our own.
enum class Strategy { Engine, Packed };

constexpr Names<2> namesOf(Strategy /*tag*/) {
    return {"engine", "packed"};
}

using Environment = std::map<std::string, std::string>;

/// How the engine was started when it measured a budget.
struct MeasuredSetup {
    std::vector<std::string> flags;
    Environment environment;
    std::string engine;      ///< Empty for the scenario's own.
    std::string accelerator; ///< The same.
    std::optional<std::vector<double>> deviceGib;

    friend bool operator==(const MeasuredSetup&, const MeasuredSetup&) = default;
};

/// The sizes of an engine's pools, where it fixes them at start-up. What a run did not tell is missing.
struct PoolCounts {
    std::optional<Count> tokens;
    std::optional<Count> windowTokens;
    std::optional<Count> stateSlots;
    std::optional<Count> requests;
};

/// The config of the draft model that --speculative-config names.
struct DraftSource {
    std::string name; ///< As the flag spells it.
    ModelConfig config;
};

/// Every input of a plan.
struct Scenario {
    std::string modelName;                  ///< For titles.
    std::string source;                     ///< As the user named it, for the command that reproduces a result.
    std::optional<std::string> modelSource; ///< --model, if it was given beside a source that is no model.
    ModelConfig config;                     ///< Empty beside a capture or a snapshot that has no model.
    std::optional<DraftSource> draft;       ///< Not used if the flags name another.
    std::vector<std::string> flags;         ///< The words of `vllm serve`, without the model.
    Environment environment;
    std::string engine = "vllm";
    std::string accelerator; ///< Empty for the engine's usual one.
    /// The card's memory in place of the listed: one value, or one for each pipeline stage.
    std::optional<std::vector<double>> deviceGib;
    bool namesCard = false;           ///< The user chose it, so an attached one does not take its place. Not saved.
    bool namesEngine = false;         ///< The same for the engine.
    std::optional<Count> cardLimit;   ///< The cards that the server is given, which its ranks must not exceed.
    bool hasOwnVariables = false;     ///< It runs in a container, which does not inherit the shell's. Not saved.
    std::vector<double> availableGib; ///< As a log prints it: none, one, or one for each pipeline stage.
    /// With this, `availableGib` turns into an estimate once a change would make the engine profile again.
    std::optional<MeasuredSetup> measuredWith;
    bool isBudgetKept = false;     ///< It is what an extensible cache kept after warm-up, and not what it first logged.
    std::vector<double> loggedGib; ///< Beside a kept budget, the one that was first logged, if it is known.
    bool isBudgetFromRun = false;  ///< A log or a capture shows that it fitted beside the weights, whatever we count.
    /// Those of the measured run, if no budget gives them. They hold with `measuredWith` alone. Not saved: a log's are.
    std::optional<PoolCounts> runCounts;
    std::optional<Bytes> checkpointBytes; ///< All the tensors of the model's files, if their sizes are known.
    std::optional<double> weightsGib;     ///< In place of `checkpointBytes` and of our own count.
    Strategy strategy = Strategy::Engine;
    std::optional<Proposal> proposal;      ///< Its steps run in place of those of the strategy.
    std::optional<Count> rank;             ///< pp_rank * tp + tp_rank. None for the rank that limits the others.
    std::optional<Count> requestLength;    ///< None for max_model_len.
    std::optional<Count> decodeTp;         ///< The tensor parallelism of a second server that reads this one's blocks.
    std::optional<Fence> fence;            ///< What a save to a block pool is assumed to wait for.
    std::optional<AddressPreset> accessor; ///< How a consumer is assumed to address blocks.
    std::optional<AddressPreset> registered; ///< How a connector is assumed to size the ranges that it registers.
    std::shared_ptr<ModelMemo> memo;         ///< No input: a search sets it, so that the config is read only once.
    std::optional<std::vector<Note>> notes;  ///< On how its source was read. They lead the plan's own.

    void addNote(Note note) { (notes ? *notes : notes.emplace()).push_back(std::move(note)); }
    void addRemark(std::string text) { addNote({NoteKind::Remark, std::move(text)}); }
    void addCaveat(std::string text) { addNote({NoteKind::Unmodelled, std::move(text)}); }
};

[[nodiscard]] inline MeasuredSetup setupOf(const Scenario& scenario) {
    return {scenario.flags, scenario.environment, scenario.engine, scenario.accelerator, scenario.deviceGib};
}

/// Ties a logged budget to the present settings, unless it is tied already.
inline void anchorBudget(Scenario& scenario) {
    if (!scenario.availableGib.empty() && !scenario.measuredWith)
        scenario.measuredWith = setupOf(scenario);
}

inline void dropMeasuredBudget(Scenario& scenario) {
    scenario.availableGib.clear();
    scenario.loggedGib.clear();
    scenario.measuredWith.reset();
    scenario.runCounts.reset();
    scenario.isBudgetKept = scenario.isBudgetFromRun = false;
}

} // namespace kvatlas
