#include "source/open/source_file.h"

#include "base/files.h"
#include "base/scan.h"
#include "base/text_file.h"
#include "engines/engines.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace kvatlas {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t headSize = std::size_t{64} << 10U;
constexpr std::string_view openTheConfig = "open the model's folder or its config.json";

struct Signature {
    std::size_t offset;
    std::string_view bytes;
    std::string_view what;
    std::string_view advice;
};

constexpr std::array signatures = {
    Signature{0, "GGUF", "a GGUF file of weights", "open the config.json of the model that it was made from"},
    Signature{4, "\0\0\0\0{"sv, "a safetensors file of weights", openTheConfig},
    Signature{0, "PK\3\4", "a zip archive, or PyTorch weights", "unpack it, or open the model's config.json"},
    Signature{0, "\x1F\x8B", "compressed with gzip", "unpack it, or pipe it through zcat"},
    Signature{0, "\x28\xB5\x2F\xFD", "compressed with zstd", "unpack it, or pipe it through zstdcat"},
    Signature{1, "7zXZ\0"sv, "compressed with xz", "unpack it, or pipe it through xzcat"},
    Signature{4, "1AY&SY", "compressed with bzip2", "unpack it, or pipe it through bzcat"},
    Signature{257, "ustar", "a tar archive", "unpack it"},
    Signature{0, "\x89PNG", "a picture", "open the text that it shows, or the saved .json of a report"},
    Signature{0, "\xFF\xD8\xFF", "a picture", "open the text that it shows"},
    Signature{0, "%PDF-", "a PDF document", "of a report only the saved .json reopens"},
    Signature{0, "\177ELF", "a program", openTheConfig},
    Signature{0, "\x93NUMPY", "a NumPy array", openTheConfig},
    Signature{4, "\n\x05<unk>", "a SentencePiece tokenizer", openTheConfig},
    Signature{2, "\n\x05<unk>", "a SentencePiece tokenizer", openTheConfig},
};

void refuseBinary(std::string_view head, const std::string& origin) {
    for (const Signature& signature : signatures) {
        if (scan::from(head, signature.offset).starts_with(signature.bytes))
            throw InputError(fmt::format("{} is {}; {}", origin, signature.what, signature.advice));
    }
    // A log that was cut while it was written has some zeros too.
    const bool isPickle = head.starts_with('\x80');
    if (!isPickle && !declaresUtf16(head) && scan::holds(head, "\0"sv) && !scan::holds(head, "INFO "))
        throw InputError(fmt::format("{} is binary and not a PyTorch memory snapshot, or UTF-16 without a byte-order "
                                     "mark; save text as UTF-8, or {}",
                                     origin, openTheConfig));
}

} // namespace

Bytes limitOfSource(std::string_view head, const std::string& origin) {
    refuseBinary(head, origin);
    return looksLikeJson(head) && !looksLikeJsonLines(head) ? maxInputSize : maxSourceSize;
}

std::string readSourceFile(const std::filesystem::path& path, const std::string& origin) {
    return readFile(path, [&](std::string_view head) { return limitOfSource(head, origin); });
}

bool looksLikeJson(std::string_view text) {
    while (true) {
        text = scan::from(text, text.find_first_not_of(scan::blanks));
        if (!text.starts_with("//") && !text.starts_with("/*") && !text.starts_with("```"))
            return text.starts_with('{') && !text.starts_with("{{");
        text = scan::after(text, text.starts_with("/*") ? "*/" : "\n");
    }
}

bool looksLikeJsonLines(std::string_view text) {
    text = scan::trimmed(text.substr(0, headSize));
    return text.starts_with('{') && scan::trimmed(scan::firstLine(text)).ends_with('}') &&
           scan::after(text, "\n").starts_with('{');
}

void refuseOtherLaunches(std::string_view text, const std::string& origin) {
    const auto refuseIf = [&](std::initializer_list<std::string_view> marks, std::string_view what) {
        if (scan::holdsAny(text.substr(0, headSize), marks))
            throw InputError(fmt::format("{} {}; give the model and its serve flags instead", origin, what));
    };
    refuseIf({"trtllm-serve ", "lmdeploy serve ", "text-generation-launcher ", "llama-server ", "ollama run "},
             fmt::format("starts another server than {}, which kvatlas models", engineTitles()));
    refuseIf({"EngineArgs(", "ServerArgs(model"},
             "is Python that builds an engine's arguments, which it may change as it runs");
    refuseIf({"LLM("}, "has a call LLM(...) that is not plainly an engine's own");
    refuseIf({"vllmConfig:"},
             "holds a Helm chart's values, which are read only once `helm template` has filled them in");
    refuseIf({"=\"vllm serve ", "=\"sglang serve ", "sglang.launch_server ", ".api_server "},
             "names a server's command, but not where it is run for certain, as when a variable builds it up");
}

void refuseOtherJson(const ModelConfig& config) {
    const nlohmann::json& values = *config.values;
    const auto hasAny = [&](std::initializer_list<const char*> keys) {
        return std::ranges::any_of(keys, [&](const char* key) { return values.contains(key); });
    };
    if (hasAny({"model_type", "architectures", "text_config", "num_hidden_layers", "hidden_size", "n_layer"}))
        return;
    const auto refuseIf = [&](std::initializer_list<const char*> keys, std::string_view what,
                              std::string_view advice = openTheConfig) {
        if (hasAny(keys))
            throw InputError(fmt::format("{} is {}, not a model's config; {}", config.origin, what, advice));
    };
    refuseIf({"peft_type"}, "a LoRA adapter's config", "open the base model that it names");
    refuseIf({"weight_map"}, "the index of a checkpoint's files");
    refuseIf({"tokenizer_class", "added_tokens_decoder", "model_max_length", "chat_template", "eos_token"},
             "a tokenizer's config");
    refuseIf({"added_tokens", "pre_tokenizer", "<|endoftext|>"}, "a tokenizer");
    refuseIf({"image_processor_type", "processor_class", "feature_extractor_type"}, "a preprocessor's config");
    refuseIf({"_from_model_config", "do_sample", "temperature", "eos_token_id", "top_p"}, "a generation config");
    refuseIf({"quantization", "quant_method", "bits"}, "a quantisation config");
    refuseIf({"_diffusers_version"}, "a diffusion pipeline's config", "it keeps no KV cache");
    refuseIf({"dim"}, "the params.json of a native checkpoint", "open the config.json of its Hugging Face form");
    refuseIf({"error"}, "a server's error reply", "a gated model is downloaded with a token");
    refuseIf({"nbformat"}, "a notebook", "paste the cell that starts the server");
}

} // namespace kvatlas
