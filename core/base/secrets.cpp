#include "base/secrets.h"

#include "base/scan.h"
#include <algorithm>

namespace kvatlas {
namespace {

bool isKeyLetter(char letter) {
    return scan::isNameLetter(letter) || letter == '-' || letter == '.';
}

bool looksLikeToken(std::string_view word) {
    return word.size() >= 20 &&
           (word.starts_with("sk-") || (word.starts_with("hf_") && word.find_first_of("_-.", 3) == scan::nowhere));
}

/// As MAX_TOKEN and num_experts_per_token do.
bool countsTokens(std::string name) {
    std::ranges::replace_if(name, [](char letter) { return letter == '-' || letter == '.'; }, '_');
    return std::ranges::any_of(scan::split(name, '_'), [](std::string_view part) {
        return scan::isAmong(part, {"max", "num", "per", "batch", "batched"});
    });
}

/// The length of the quoted text, list or bare word that `rest` begins with.
std::size_t secretLength(std::string_view rest) {
    const char open = rest.front();
    if (open != '"' && open != '\'' && open != '[')
        return std::min(rest.find_first_of(" \t\r\n,;&})\"'"), rest.size());
    std::size_t end = 1;
    while (end < rest.size() && rest[end] != (open == '[' ? ']' : open))
        end += rest[end] == '\\' ? 2 : 1;
    return std::min(end + 1, rest.size());
}

/// Where the @ is in `url`, which begins with ://. A password may hold a slash, but then no port follows the colon.
std::size_t endOfUser(std::string_view url) {
    const std::string_view host = url.substr(0, url.find_first_of("/ \t\n\"'", 3));
    const std::size_t colon = host.find(':', 3);
    const bool isCut = !scan::holds(host, "@") && colon != scan::nowhere &&
                       host.find_first_not_of("0123456789", colon + 1) != scan::nowhere;
    constexpr std::size_t longestUser = 512;
    const std::string_view start = url.substr(0, longestUser);
    return (isCut ? start.substr(0, start.find_first_of(" \t\n\"'")) : host).rfind('@');
}

/// `rest` follows a secret flag in a command, as a shell or a Python list writes one. Hides all its values.
bool hideFlagValues(std::string_view& rest, std::string& result) {
    const std::size_t begin = rest.find_first_not_of(" ,'\"\\");
    if (begin == 0 || begin == scan::nowhere || scan::holds("=:]-", rest.substr(begin, 1)))
        return false;
    std::size_t end = std::min(rest.find_first_of("]\n", begin), rest.size());
    for (const std::string_view nextFlag : {" --", "'--", "\"--"})
        end = std::min(end, rest.find(nextFlag, begin));
    end = rest.find_last_not_of(" ,'\"\\", end - 1) + 1;
    result.append(rest.substr(0, begin)).append(hiddenSecret);
    rest.remove_prefix(end);
    return true;
}

/// `rest` follows a secret's name. Moves past its value, if it is given one.
void hideValue(std::string_view& rest, std::string& result) {
    const bool isQuoted = rest.starts_with('"') || rest.starts_with('\'');
    const std::size_t sign = rest.find_first_not_of(' ', isQuoted ? 1 : 0);
    if (sign == scan::nowhere || (rest[sign] != ':' && rest[sign] != '='))
        return;
    const std::size_t begin = rest.find_first_not_of(' ', sign + 1);
    if (begin == scan::nowhere)
        return;
    const std::string_view value = rest.substr(begin, secretLength(rest.substr(begin)));
    if (value.starts_with('{') || scan::isAmong(scan::lowered(value), {"", "true", "false", "null", "none", "bearer"}))
        return;
    const std::string_view quote = rest.substr(0, isQuoted ? 1 : 0);
    result.append(rest.substr(0, begin)).append(quote).append(hiddenSecret).append(quote);
    rest.remove_prefix(begin + value.size());
}

} // namespace

bool namesSecret(std::string_view name) {
    const std::string plain = scan::lowered(name);
    const std::string_view last = std::string_view(plain).substr(plain.find_last_of("_-.") + 1);
    const bool isToken = last.ends_with("token") && !countsTokens(plain);
    return scan::holdsAny(plain, {"secret", "passw", "credential", "access_key"}) || isToken || name.ends_with("Key") ||
           (last == "pwd" && name != "PWD") ||
           scan::isAmong(last,
                         {"key", "keys", "apikey", "accesskey", "auth", "authorization", "pass", "sig", "signature"});
}

std::string withoutSecrets(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        const std::string_view word = text.substr(0, std::max<std::size_t>(scan::leading(text, isKeyLetter).size(), 1));
        text.remove_prefix(word.size());
        result += looksLikeToken(word) ? hiddenSecret : word;
        if (text.starts_with("://")) {
            const std::size_t user = endOfUser(text);
            if (user != scan::nowhere) {
                result.append("://").append(hiddenSecret);
                text.remove_prefix(user);
            }
        } else if (word == "Bearer" && text.size() > 1 && text.front() == ' ') {
            result.append(" ").append(hiddenSecret);
            text.remove_prefix(std::min(text.find_first_of(" \n\"'", 1), text.size()));
        } else if (namesSecret(word) && !(word.starts_with("--") && hideFlagValues(text, result))) {
            hideValue(text, result);
        }
    }
    return result;
}

std::string quotableError(std::string_view message) {
    const std::size_t open = message.find('{');
    if (open == scan::nowhere)
        return withoutSecrets(message);
    // A message may have been cut short inside its object.
    const std::size_t close = message.rfind('}');
    const bool isWhole = std::ranges::count(message, '{') <= std::ranges::count(message, '}') && close > open;
    return withoutSecrets(
        std::string(message.substr(0, open)).append("{...}").append(isWhole ? message.substr(close + 1) : ""));
}

std::vector<std::string> withoutSecrets(std::vector<std::string> words) {
    bool followsName = false;
    for (std::string& word : words) {
        const bool isFlag = word.starts_with("--");
        word = followsName && !isFlag ? std::string(hiddenSecret) : withoutSecrets(word);
        followsName = isFlag && !scan::holds(word, "=") && namesSecret(word);
    }
    return words;
}

} // namespace kvatlas
