#pragma once

#include <chrono>

namespace kvatlas::cli {

/// Ctrl+C and `kill` then say so before they end the process, and a closed pipe or a file size limit is an error that
/// can be reported.
void handleSignals();

/// The user's letting go of held memory. While this lives, Ctrl+C and `kill` mean only that. So does a line on standard
/// input, or its end, if that is a terminal or a pipe: a background job's /dev/null says nothing.
class Release {
public:
    explicit Release(bool mayReadInput);
    Release(const Release&) = delete;
    Release& operator=(const Release&) = delete;
    ~Release() { handleSignals(); }

    [[nodiscard]] bool watchesInput() const { return m_watchesInput; }
    [[nodiscard]] bool comesWithin(std::chrono::milliseconds wait);

private:
    bool m_watchesInput;
};

} // namespace kvatlas::cli
