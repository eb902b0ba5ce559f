#include "document/worker_protocol.h"

#include "document/json_reader.h"
#include "document/json_writer.h"

#include <fmt/core.h>

namespace kvatlas {
namespace {

constexpr Count protocolVersion = 1;

json::Writer lineOf(std::string_view type) {
    json::Writer out;
    out("kvatlas_worker", protocolVersion);
    out("type", type);
    return out;
}

/// A line may hold a config, so it is read under the same limits.
JsonDocument parseLine(std::string_view line) {
    JsonDocument parsed = parseJsonObject(line, "the worker's line");
    const auto version = JsonValue(*parsed.values)["kvatlas_worker"].as<Count>();
    if (version != protocolVersion) {
        throw InputError(fmt::format("the other side speaks version {} of the worker protocol, and this side {}; use "
                                     "the same kvatlas release on both",
                                     version, protocolVersion));
    }
    return parsed;
}

} // namespace

std::string encodeRequest(const WorkerRequest& request) {
    const auto* allocation = std::get_if<AllocateRequest>(&request);
    json::Writer out = lineOf(allocation == nullptr ? "list_devices" : allocation->fence ? "transfer" : "allocate");
    if (allocation != nullptr) {
        out("device", allocation->device);
        out("verify", allocation->verify);
        out("scenario", allocation->asked);
        out("fence", allocation->fence);
        out("decode", allocation->decode);
        out("via", allocation->via);
        out("hold", allocation->hold);
        out("names_card", allocation->namesCard);
        out("names_engine", allocation->namesEngine);
    } else {
        out("frameworks", std::get<ListDevicesRequest>(request).frameworks);
        out("via", std::get<ListDevicesRequest>(request).via);
    }
    return json::toLines(out.members, -1);
}

std::string encodeMessage(const WorkerMessage& message) {
    constexpr Names<4> types = {"progress", "devices", "result", "failure"};
    json::Writer out = lineOf(types.at(message.index()));
    if (const auto* progress = std::get_if<Progress>(&message))
        out("progress", *progress);
    else if (const auto* devices = std::get_if<std::vector<DeviceInfo>>(&message))
        out("devices", *devices);
    else if (const auto* result = std::get_if<Result>(&message))
        out.members["result"] = json::fromResult(*result);
    else
        out("failure", std::get<WorkerFailure>(message).message);
    return json::toLines(out.members, -1);
}

WorkerRequest decodeRequest(std::string_view line) {
    const JsonDocument parsed = parseLine(line);
    const JsonValue in(*parsed.values);
    const auto type = in["type"].as<std::string>();
    if (type == "list_devices")
        return ListDevicesRequest{.frameworks = in["frameworks"].isTrue(), .via = in["via"].text()};
    in["type"].expect(type == "allocate" || type == "transfer", "allocate, transfer or list_devices");
    AllocateRequest request;
    in("device", request.device);
    in("verify", request.verify);
    in("scenario", request.asked);
    in.added("via", request.via);
    in.added("hold", request.hold);
    in.added("names_card", request.namesCard);
    in.added("names_engine", request.namesEngine);
    if (type == "transfer") {
        request.fence = in["fence"].as<Fence>();
        in("decode", request.decode);
    }
    return request;
}

WorkerMessage decodeMessage(std::string_view line) {
    const JsonDocument parsed = parseLine(line);
    const JsonValue in(*parsed.values);
    const auto type = in["type"].as<std::string>();
    const JsonValue body = in[type];
    if (type == "progress")
        return body.as<Progress>();
    if (type == "devices")
        return body.as<std::vector<DeviceInfo>>();
    if (type == "result")
        return json::toResult(body);
    in["type"].expect(type == "failure", "progress, devices, result or failure");
    return WorkerFailure{body.as<std::string>()};
}

} // namespace kvatlas
