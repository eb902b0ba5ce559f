#include "source/launch/deployments/compose.h"

#include "base/errors.h"
#include "base/scan.h"
#include "base/secrets.h"
#include "base/text.h"
#include "source/launch/deployments/docker_run.h"
#include "source/launch/deployments/dockerfile.h"
#include "source/launch/shell/shell_variables.h"
#include "source/placeholders.h"

#include <cstdlib>
#include <fmt/core.h>
#include <span>

namespace kvatlas {
namespace {

constexpr int maxExtendsDepth = 8;

/// A list, or one item in its place.
std::span<const YamlNode> oneOrMany(const YamlNode& node) {
    return node.kind == YamlNode::Kind::List ? std::span(node.children) : std::span(&node, node ? 1 : 0);
}

/// Takes a value of a .env file off the text. One in quotes may span lines.
std::string takeEnvValue(std::string_view& text) {
    const char quote = text.starts_with('"') || text.starts_with('\'') ? text.front() : '\0';
    if (quote == '\0') {
        const std::string_view line = scan::firstLine(text);
        text.remove_prefix(line.size());
        return std::string(scan::trimmed(line.substr(0, std::min(line.find(" #"), line.find("\t#")))));
    }
    std::string value;
    std::size_t at = 1;
    for (; at < text.size() && text[at] != quote; ++at) {
        if (text[at] == '\\' && at + 1 < text.size() && text[at + 1] == quote)
            ++at;
        value.append(quote == '\'' && text[at] == '$' ? 2 : 1, text[at]);
    }
    text = scan::from(text, at + 1);
    return value;
}

bool hasComment(std::string_view command) {
    ShellLexer lexer(command);
    while (const std::optional<ShellToken> token = lexer.next()) {
        if (token->kind != ShellToken::Kind::Text && !token->isQuoted && token->kind != ShellToken::Kind::Expansion &&
            scan::holds(token->text, "#"))
            return true;
    }
    return false;
}

/// Compose does not start such a project without a .env, and then fills in the file's own variables from that too.
bool needsDotEnv(const YamlNode& project) {
    return std::ranges::any_of(project["services"].children, [](const YamlNode& service) {
        return std::ranges::any_of(oneOrMany(service["env_file"]), [](const YamlNode& file) {
            return scan::isAmong(file["path"] ? file["path"].text : file.text, {".env", "./.env"}) &&
                   !file["required"].isFalse();
        });
    });
}

class ComposeProject {
public:
    ComposeProject(const YamlNode& project, const Site& site) : m_site(site.inner()), m_variables(site.budget) {
        if (const std::optional<std::string> text = m_site.companion(".env")) {
            readEnvFile(*text, [&](const std::string& name, const std::string& value) {
                if (std::getenv(name.c_str()) == nullptr)
                    m_variables.set(name, value);
            });
            m_site.addNote(NoteKind::Remark, "The .env beside the Compose file is read, as Compose reads it.");
        } else if (needsDotEnv(project) && m_site.miss(missingFile("the env_file", ".env"))) {
            m_variables.doubtAll("the missing .env may set it");
        }
        m_variables.set("PWD", ".");
    }

    /// Each later definition is laid over the earlier.
    Container service(const std::string& name, std::span<const YamlNode> projects) {
        m_variables.defaulted.clear();
        m_fromShell.clear();
        Service service{.container = {.site = m_site.inner()}};
        service.container.site.addName(name);
        for (const YamlNode& project : projects)
            lay(service, project["services"][name], project, 0);
        Container container = withImage(std::move(service));
        container.site.defaulted.merge(m_variables.defaulted);
        if (!m_fromShell.empty()) {
            container.site.addNote(NoteKind::Remark,
                                   fmt::format("As in Compose, these variables come from the shell: {:.300}.",
                                               joined(std::vector(m_fromShell.begin(), m_fromShell.end()), ", ")));
        }
        return container;
    }

private:
    struct Service {
        Container container; ///< Its environment is that of env_file, which `variables` win over.
        Environment variables;
        std::optional<std::vector<std::string>> command;
        std::optional<Container> built;
        bool isPrivileged = false;
    };

    /// The shell's variables win over those of .env.
    void lookUp(const std::string& name) {
        if (const char* value = std::getenv(name.c_str()); value != nullptr && name != "PWD") {
            m_variables.set(name, withoutSecrets(value));
            if (name != "HOME" && !namesSecret(name))
                m_fromShell.insert(name);
        }
    }

    /// A variable without a value stays a placeholder, since an empty word would shift a command's flags.
    std::string filled(std::string_view text) {
        for (std::string_view rest = scan::after(text, "$"); !rest.empty(); rest = scan::after(rest, "$")) {
            if (rest.starts_with('$'))
                rest.remove_prefix(1);
            else
                lookUp(std::string(scan::leading(rest.substr(rest.starts_with('{') ? 1 : 0), scan::isNameLetter)));
        }
        m_site.budget->spend(text.size() / 2);
        return m_variables.expand(text, ShellVariables::Quoting::Compose);
    }

    std::string filledOrBlank(std::string_view text) {
        std::string value = filled(text);
        const OpenValue open(value);
        if (!value.ends_with("!}") || findPlaceholder(value) != value)
            return value;
        if (!namesSecret(open.name))
            m_variables.defaulted.insert(open.name.substr(1));
        return "";
    }

    std::vector<std::string> wordsOf(YamlNode command, Container& container) {
        command.text = filled(command.text);
        // No shell reads it, so what looks like a comment reaches the server.
        if (hasComment(command.text)) {
            container.obstacle =
                fmt::format("its {} has a #, which starts no comment there, so the server would get it and "
                            "fail; remove it",
                            command.key);
        }
        for (YamlNode& item : command.children)
            item.text = filled(item.text);
        return commandWords(command);
    }

    void readEnvFile(std::string_view text, const auto& take) {
        for (; !text.empty(); text = scan::after(text, "\n")) {
            std::string_view line = scan::trimmed(scan::firstLine(text));
            line = scan::trimmed(line.substr(line.starts_with("export ") ? 7 : 0));
            const std::string name(scan::leading(line, scan::isNameLetter));
            const std::string_view sign = scan::trimmed(line.substr(name.size()));
            if (name.empty() || (!sign.starts_with('=') && !sign.starts_with(':')))
                continue;
            text.remove_prefix(static_cast<std::size_t>(sign.data() - text.data()) + 1);
            text = scan::from(text, text.find_first_not_of(" \t"));
            take(name, filledOrBlank(takeEnvValue(text)));
        }
    }

    /// From a map, or a list of NAME=value. A name alone takes its value from the shell or .env.
    Environment variablesOf(const YamlNode& node) {
        Environment variables;
        for (const YamlNode& entry : node.children) {
            const bool isListed = node.kind == YamlNode::Kind::List;
            const std::string name = isListed ? entry.text.substr(0, entry.text.find('=')) : entry.key;
            if (isListed ? name != entry.text : static_cast<bool>(entry)) {
                variables[name] = filledOrBlank(isListed ? scan::after(entry.text, "=") : entry.text);
                continue;
            }
            lookUp(name);
            if (const std::vector<std::string> value = m_variables.itemsOf(name); !value.empty())
                variables[name] = value.front();
        }
        return variables;
    }

    void layExtended(Service& service, const YamlNode& extends, const YamlNode& project, int depth) {
        const std::string name = extends["service"] ? extends["service"].text : extends.text;
        const std::string path = filled(extends["file"].text);
        const std::optional<std::string> text = path.empty() ? std::nullopt : m_site.companion(path);
        const std::vector<YamlNode> other = readYaml(text.value_or(""), path);
        const YamlNode& home = other.empty() ? project : other.front();
        if ((path.empty() || !other.empty()) && home["services"][name] && depth < maxExtendsDepth) {
            lay(service, home["services"][name], home, depth + 1);
            return;
        }
        service.container.obstacle = fmt::format(
            "it extends the service {:.60}, which was not found; use `docker compose config | kvatlas inspect -`",
            name);
    }

    void layBuild(Service& service, const YamlNode& build) {
        const std::string context = filled(build["context"]         ? build["context"].text
                                           : build.children.empty() ? build.text
                                                                    : ".");
        const std::string file = build["dockerfile"] ? filled(build["dockerfile"].text) : "Dockerfile";
        const std::optional<std::string> text = build["dockerfile_inline"]
                                                    ? filled(build["dockerfile_inline"].text)
                                                    : m_site.companion(fmt::format("{}/{}", context, file));
        if (text && !build["target"] && familyNamedIn(*text) != nullptr)
            service.built = readDockerfile(*text, m_site, context, variablesOf(build["args"]));
    }

    void layCards(CardClues& cards, const YamlNode& node) {
        for (const YamlNode& device : node["devices"].children)
            cards.signs.insert(device.text.substr(0, 60));
        const YamlNode& requests = node["gpus"] ? node["gpus"] : node["deploy"]["resources"]["reservations"]["devices"];
        if (requests.children.size() != 1)
            return;
        std::vector<std::string> ids;
        for (const YamlNode& id : requests.children.front()["device_ids"].children)
            ids.push_back(filled(id.text));
        cards.count =
            ids.empty() ? parseCount(filled(requests.children.front()["count"].text)) : devicesIn(joined(ids, ","));
        if (requests.children.front()["driver"].text == "nvidia")
            cards.signs.insert("nvidia.com/gpu");
    }

    void lay(Service& service, const YamlNode& node, const YamlNode& project, int depth) {
        Container& container = service.container;
        if (node["extends"])
            layExtended(service, node["extends"], project, depth);
        if (node["image"])
            container.site.image = filled(node["image"].text);
        if (node["build"])
            layBuild(service, node["build"]);
        if (node["entrypoint"])
            container.entrypoint = wordsOf(node["entrypoint"], container);
        if (node["command"])
            service.command = wordsOf(node["command"], container);
        for (const YamlNode& file : oneOrMany(node["env_file"])) {
            const std::string path = filled(file["path"] ? file["path"].text : file.text);
            if (const std::optional<std::string> text = m_site.companion(path))
                readEnvFile(*text, [&](const auto& name, const auto& value) { container.setVariable(name, value); });
            else if (!file["required"].isFalse())
                container.missVariables(missingFile("the env_file", path));
        }
        for (auto& [name, value] : variablesOf(node["environment"]))
            service.variables[name] = std::move(value);
        for (const YamlNode& volume : node["volumes"].children)
            container.site.addMount(
                filled(volume["target"] ? volume["source"].text + ':' + volume["target"].text : volume.text));
        for (const YamlNode& use : node["configs"].children) {
            const YamlNode& content = project["configs"][use["source"].text]["content"];
            if (content)
                container.site.files[std::string(scan::baseName(use["target"].text))] =
                    std::make_shared<const std::string>(filled(content.text));
        }
        layCards(container.site.cards, node);
        service.isPrivileged = service.isPrivileged || node["privileged"].isTrue();
    }

    /// An entrypoint that is given clears the image's command too.
    static Container withImage(Service service) {
        Container container = std::move(service.container);
        for (auto& [name, value] : service.variables)
            container.setVariable(name, std::move(value));
        if (service.isPrivileged)
            container.site.cards.count.reset();
        if (service.built) {
            container.site.image = service.built->site.image;
            container.environment.merge(service.built->environment);
            container.site.cards.signs.merge(service.built->site.cards.signs);
            std::ranges::move(service.built->site.mounts, std::back_inserter(container.site.mounts));
            if (!container.entrypoint) {
                container.entrypoint = std::move(service.built->entrypoint);
                container.arguments = std::move(service.built->arguments);
            }
        }
        if (service.command)
            container.arguments = std::move(*service.command);
        return container;
    }

    Site m_site;
    ShellVariables m_variables;
    std::set<std::string> m_fromShell;
};

} // namespace

std::vector<Container> readCompose(const YamlNode& project, const Site& site, const std::string& origin) {
    std::vector<YamlNode> projects = {project};
    Site home = site.inner();
    if (const std::filesystem::path file = origin; scan::isAmong(file.stem().string(), {"compose", "docker-compose"})) {
        for (const char* extension : {"yaml", "yml"}) {
            const std::string name = fmt::format("{}.override.{}", file.stem().string(), extension);
            if (const std::optional<std::string> text = site.companion(name); text && projects.size() == 1) {
                std::ranges::move(readYaml(*text, name), std::back_inserter(projects));
                home.addNote(NoteKind::Remark, fmt::format("{} is merged over the file, as Compose does.", name));
            }
        }
    }
    ComposeProject reader(project, home);
    std::vector<Container> containers;
    for (const bool needsProfile : {false, true}) {
        for (const YamlNode& service : project["services"].children) {
            site.budget->spend(1024);
            if (service["profiles"].children.empty() != needsProfile)
                containers.push_back(reader.service(service.key, projects));
        }
    }
    return containers;
}

} // namespace kvatlas
