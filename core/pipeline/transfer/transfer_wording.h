#pragma once

#include "pipeline/transfer/transfer_report.h"
#include "pipeline/verdict/verdict.h"

// A transfer in words. Each result must have one.
namespace kvatlas {

/// Makes the transfer the headline. A refusal of the prefill side stays as a detail.
void leadWithTransfer(Verdict& verdict, const Result& result);

/// For the finding stale-blocks, predicted or measured. This one needs no transfer.
[[nodiscard]] std::string staleHeadline(const Result& result, const Finding& finding);
/// The runs of both stride orders. The report must have the other one.
[[nodiscard]] std::string runsHeadline(const TransferReport& report);

/// "16,384 of 16 KiB", "72 of 6 KiB to 1 MiB"
[[nodiscard]] std::string runsText(const RunTotals& totals);

/// "heads 4-7 of 8", "state part 2 of 4"
[[nodiscard]] std::string shareText(const RankShare& share);

/// The shell commands that give this result again.
[[nodiscard]] std::vector<std::string> transferCommands(const Result& result);

} // namespace kvatlas
