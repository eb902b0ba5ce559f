#pragma once

#include "document/fields.h"
#include "pipeline/verdict/verdict.h"
#include "source/recording/recording.h"

#include <nlohmann/json.hpp>

namespace kvatlas::json {

using Output = nlohmann::ordered_json;

/// Collects the members that a field list names.
class Writer {
public:
    Output members = Output::object();

    /// An ordered object that outgrows its room copies every member deeply, so it starts with enough.
    explicit Writer(std::size_t keys = 16) { members.get_ref<Output::object_t&>().reserve(keys); }

    void operator()(const char* key, const auto& value) { members[key] = from(value); }
    void added(const char* key, const auto& value) { (*this)(key, value); }

    static Output from(Bytes size) { return size.count(); }
    static Output from(Address address) { return address.value(); }
    static Output from(const ModelConfig& config) { return *config.values; }
    static Output from(const std::shared_ptr<const Recording>& recording) {
        return recording ? from(recording->document) : Output();
    }

    template <typename Tag>
    static Output from(const Id<Tag>& id) {
        return id.index;
    }

    template <typename T>
    static Output from(const std::optional<T>& value) {
        return value ? from(*value) : Output();
    }

    template <typename T>
    static Output from(const std::vector<T>& items) {
        Output list = Output::array();
        for (const T& item : items)
            list.push_back(from(item));
        return list;
    }

    template <typename T>
    static Output from(const T& value) {
        if constexpr (std::is_enum_v<T>) {
            return nameOf(value);
        } else if constexpr (std::is_aggregate_v<T>) {
            Writer writer;
            fields(writer, value);
            return std::move(writer.members);
        } else {
            return value;
        }
    }
};

inline void axisFields(Writer& out, const View& view) {
    for (const Axis& axis : view.axes) {
        out.members["shape"].push_back(axis.count);
        out.members["strides"].push_back(axis.stride / sizeOf(view.dtype));
        out.members["axes"].push_back(nameOf(axis.kind));
        out.members["padding"].push_back(axis.padding);
    }
    out.members["block_axis"] = view.blockAxis();
}

[[nodiscard]] Output fromResult(const Result& result);
[[nodiscard]] Output fromVerdict(const Verdict& verdict);
[[nodiscard]] Output fromSummary(const Result& result);

/// With its newline; an indent of -1 gives one line. Bytes that are not UTF-8, as in some file names, become U+FFFD.
[[nodiscard]] std::string toLines(const Output& value, int indent);

} // namespace kvatlas::json
