#include "memory/framework/python_link.h"

#include "base/embedded.h"
#include "base/json_value.h"
#include "base/scan.h"
#include "base/secrets.h"
#include "base/text.h"

#include <cstring>
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <sys/wait.h>

namespace kvatlas {
namespace {

constexpr std::string_view answerMark = R"({"kvatlas_worker")";

/// Takes the modules from the next line. Nothing is imported from the working folder. Even Python 2 can parse it.
constexpr std::string_view bootstrap = R"(import sys; sys.path[:] = [folder for folder in sys.path if folder]
if sys.version_info < (3, 9): sys.exit("it is Python %d.%d, and 3.9 is needed" % sys.version_info[:2])
import json, types
sys.stdout.write("\n" + json.dumps(dict(kvatlas_worker=1, type="result")) + "\n"); sys.stdout.flush()
for name, source in json.loads(sys.stdin.buffer.readline()):
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(source, name + ".py", "exec"), vars(module))
module.serve())";

/// ssh hands its words to a shell, and docker does not. A bare `sh` means the same to both, and is told the rest.
std::vector<std::string> pythonCommand(const PythonPlace& place) {
    if (place.prefix.empty())
        return {place.python, "-c", std::string(bootstrap)};
    std::vector<std::string> command = place.prefix;
    command.emplace_back("sh");
    return command;
}

std::string singleQuoted(std::string_view word) {
    return "'" + scan::replaced(word, "'", R"('\'')") + "'";
}

std::string asLine(const nlohmann::json& value) {
    return value.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) + '\n';
}

ChildProcess startPython(const PythonPlace& place, std::string_view subject) try {
    return {pythonCommand(place), !place.prefix.empty()};
} catch (const DeviceError& error) {
    throw DeviceError(fmt::format("{}: {}; {}", subject, error.what(),
                                  place.prefix.empty() ? "KVATLAS_PYTHON names the Python" : "check the prefix"));
}

} // namespace

PythonLink::PythonLink(PythonPlace place, std::string subject, ProgressSink progress)
    : m_place(std::move(place)),
      m_subject(std::move(subject)),
      m_progress(std::move(progress)),
      m_child(startPython(m_place, m_subject)) {
    if (!m_place.prefix.empty())
        m_child.send(fmt::format("exec {} -c {}\n", singleQuoted(m_place.python), singleQuoted(bootstrap)));
    // The shell would swallow whatever came before Python has taken its place.
    std::ignore = await({.phase = "Starting Python"}, m_place.patience);
    m_hasAnswered = true;
    nlohmann::json modules = nlohmann::json::array();
    for (const char* name : {"kvatlas_capture", "kvatlas_device"})
        modules.push_back(nlohmann::json::array({name, embeddedFile(fmt::format("resources/{}.py", name))}));
    m_child.send(asLine(modules));
}

JsonDocument PythonLink::ask(std::string_view type, nlohmann::json request, const Progress& state, Bytes largest) {
    request["kvatlas_worker"] = 1;
    request["type"] = type;
    m_child.send(asLine(request));
    return await(state, m_place.patience + std::chrono::seconds(largest / (MiB * 256)));
}

JsonDocument PythonLink::await(Progress state, std::chrono::seconds patience) {
    using Clock = std::chrono::steady_clock;
    // Counted in turns of at most two seconds, so that the time after Ctrl+Z is no silence.
    Clock::duration silence{};
    for (Clock::time_point last = Clock::now(); silence < patience;) {
        if (m_progress && !state.phase.empty())
            m_progress(state);
        const std::optional<std::string> line = m_child.nextLine(std::chrono::seconds(1));
        if (!line && m_child.hasGone())
            failByDeath();
        const Clock::time_point before = std::exchange(last, Clock::now());
        silence += std::min<Clock::duration>(last - before, std::chrono::seconds(2));
        // Login scripts and schedulers print lines of their own, and labels before ours.
        const std::size_t start = line ? line->find(answerMark) : std::string::npos;
        if (start == std::string::npos)
            continue;
        auto values =
            std::make_shared<const nlohmann::json>(nlohmann::json::parse(line->substr(start), nullptr, false));
        const nlohmann::json& type = memberOrNull(*values, "type");
        const nlohmann::json& done = memberOrNull(*values, "done");
        if (type == "result")
            return {.origin = m_subject, .values = std::move(values)};
        if (type == "failure" && memberOrNull(*values, "failure").is_string())
            fail(JsonValue(*values)["failure"].text());
        if (type != "progress" || !done.is_number_unsigned())
            fail(childName() + " gave an answer that cannot be read; a prefix must not open a terminal, as -t does");
        state.done = std::min(state.total, Bytes(done.get<Count>()));
        silence = {};
    }
    m_child.end();
    const std::string words = m_child.lastWords();
    fail(fmt::format("{} gave no answer for {} s{}, and was ended; KVATLAS_TIMEOUT gives it more seconds{}{}",
                     childName(), patience.count(), state.phase.empty() ? "" : " (" + state.phase + ")",
                     words.empty() ? "" : ". It said: ", words));
}

void PythonLink::failByDeath() {
    const int status = m_child.end().value_or(0);
    std::string text = childName();
    if (WIFSIGNALED(status))
        text += fmt::format(" died of signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
    else
        text += fmt::format(" ended with status {}", WEXITSTATUS(status));
    const std::string words = m_child.lastWords();
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL && m_place.prefix.empty())
        text += ", as when the system runs out of memory";
    else if (!m_hasAnswered && !m_place.prefix.empty() && status == 0)
        text += " before Python started; it must pass standard input on, as docker exec -i does";
    else if (!m_hasAnswered && (m_place.prefix.empty() || WEXITSTATUS(status) == 126 || WEXITSTATUS(status) == 127))
        text += " before it answered; KVATLAS_PYTHON names the Python";
    else if (!m_hasAnswered)
        text += " before Python answered";
    fail(words.empty() ? text : text + ". It said: " + words);
}

void PythonLink::fail(std::string_view cause) {
    m_child.end();
    throw DeviceError(fmt::format("{}: {}", m_subject, withoutSecrets(cause)));
}

std::string PythonLink::childName() const {
    return "'" + (m_place.prefix.empty() ? m_place.python : joined(withoutSecrets(m_place.prefix), " ")) + "'";
}

} // namespace kvatlas
