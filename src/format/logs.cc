#include "format/logs.h"

#include "base/json.h"
#include "base/text.h"
#include "format/file_names.h"
#include "format/versioned_text.h"

namespace statekeep {
namespace {

constexpr std::size_t members_max = 10'000;

std::optional<std::int64_t> optional_integer(const Json& json, std::string_view name) {
  const Json* member = json.find(name);
  return member == nullptr ? std::nullopt : std::optional(member->integer());
}

const std::vector<std::string>& bounded_names(const Json& object) {
  if (object.names().size() > members_max) throw Malformed("a JSON object has over 10,000 fields");
  return object.names();
}

Json first_line_json(const VersionedText& text) {
  return text.lines.empty() || trim(text.lines[0]).empty() ? Json::object()
                                                           : Json::parse(text.lines[0]);
}

int parse_partition_count(std::string_view text) {
  const auto count = parse_index(trim(text));
  if (!count || *count < 1 || *count > partitions_max) {
    throw Malformed("the partition count " + excerpt(text) + " is not from 1 to 1,000,000");
  }
  return static_cast<int>(*count);
}

CommitEntry::OperatorIds parse_operator_ids(const Json& json) {
  CommitEntry::OperatorIds ids;
  for (const Json& partition : json.items()) {
    std::vector<std::string>& stores = ids.emplace_back();
    for (const Json& id : partition.items()) {
      if (!is_checkpoint_id(id.string())) {
        throw Malformed("the checkpoint id " + excerpt(id.string()) + " is invalid");
      }
      stores.push_back(id.string());
    }
  }
  return ids;
}

std::string source_lines(int version, const std::vector<SourceOffset>& sources) {
  std::string text;
  for (const SourceOffset& source : sources)
    text += "\n" + (version == 2 ? source.source + ":" : "") + source.offset.value_or("-");
  return text;
}

std::string with_first_line(const VersionedText& parsed, const Json& json) {
  std::string text = "v" + std::to_string(parsed.version) + "\n" + json.dump();
  for (std::size_t line = 1; line < parsed.lines.size(); ++line)
    text.append("\n").append(parsed.lines[line]);
  return text;
}

}  // namespace

std::string OffsetEntry::conf_or(std::string_view name, std::string_view legacy) const {
  const auto found = confs.find(name);
  return std::string(found == confs.end() ? legacy : trim(found->second));
}

bool OffsetEntry::has_row_checksums() const {
  return to_lower(conf_or(conf::row_checksums, {})) == "true";
}

OffsetEntry parse_offset_entry(std::string_view text) {
  const VersionedText parsed = parse_versioned_text(text, 2, "offset log");
  if (parsed.lines.empty()) throw Malformed("the offset log is cut short after its version line");
  const Json json = first_line_json(parsed);
  OffsetEntry entry{.version = parsed.version};
  if (const Json* info = json.find("sourceMetadataInfo")) entry.source_metadata_json = info->dump();
  entry.watermark_ms = optional_integer(json, "batchWatermarkMs");
  entry.timestamp_ms = optional_integer(json, "batchTimestampMs");
  if (const Json* confs = json.find("conf")) {
    for (const std::string& name : bounded_names(*confs)) {
      if (const Json* value = confs->find(name)) {
        entry.confs[name] = value->is_string() ? value->string() : value->dump();
      }
    }
  }
  if (entry.confs.contains(conf::partitions)) {
    entry.partitions = parse_partition_count(entry.conf_or(conf::partitions, {}));
  }
  for (std::size_t line = 1; line < parsed.lines.size(); ++line) {
    std::string_view offset = trim(parsed.lines[line]);
    if (offset.empty()) continue;
    SourceOffset& source = entry.sources.emplace_back();
    source.source = std::to_string(entry.sources.size() - 1);
    if (parsed.version == 2) {
      const std::size_t colon = offset.find(':');
      if (colon == std::string_view::npos)
        throw Malformed("the offset " + excerpt(offset) + " lacks its source's name");
      source.source = offset.substr(0, colon);
      offset.remove_prefix(colon + 1);
    }
    if (offset != "-") source.offset = offset;
  }
  return entry;
}

CommitEntry parse_commit_entry(std::string_view text) {
  const VersionedText parsed = parse_versioned_text(text, 3, "commit log");
  const Json json = first_line_json(parsed);
  CommitEntry entry;
  entry.next_watermark_ms = optional_integer(json, "nextBatchWatermarkMs");
  entry.checkpoint_format = parsed.version;
  if (parsed.version == 3) {
    entry.checkpoint_format = json.find("stateUniqueIds") == nullptr ? 1 : 2;
    const Json* sinks = json.find("sinkMetadataMap");
    entry.sinks_json = sinks == nullptr ? "{}" : sinks->dump();
  }
  if (const Json* ids = json.find("stateUniqueIds")) {
    for (const std::string& name : bounded_names(*ids)) {
      const auto id = parse_index(name);
      if (!id) throw Malformed("the operator id " + excerpt(name) + " is not a number");
      entry.state_ids[*id] = parse_operator_ids(ids->at(name));
    }
  }
  return entry;
}

std::string parse_query_id(std::string_view text) { return Json::parse(text).at("id").string(); }

std::string format_offset_entry(const OffsetEntry& entry) {
  Json confs = Json::object();
  for (const auto& [name, value] : entry.confs) confs.set(name, value);
  Json json = Json::object({{"batchWatermarkMs", entry.watermark_ms.value_or(0)},
                            {"batchTimestampMs", entry.timestamp_ms.value_or(0)},
                            {"conf", confs}});
  if (entry.version == 2) json.set("sourceMetadataInfo", Json::parse(entry.source_metadata_json));
  return "v" + std::to_string(entry.version) + "\n" + json.dump() +
         source_lines(entry.version, entry.sources);
}

std::string format_commit_entry(const CommitEntry& entry) {
  Json json = Json::object({{"nextBatchWatermarkMs", entry.next_watermark_ms.value_or(0)}});
  if (entry.checkpoint_format == 2) {
    Json ids = Json::object();
    for (const auto& [id, partitions] : entry.state_ids) {
      ids.set(std::to_string(id), Json::array(partitions, [](const auto& stores) {
                return Json::array(stores, [](const std::string& store) { return store; });
              }));
    }
    json.set("stateUniqueIds", ids);
  }
  if (entry.sinks_json) json.set("sinkMetadataMap", Json::parse(*entry.sinks_json));
  return "v" + std::to_string(entry.sinks_json ? 3 : entry.checkpoint_format) + "\n" + json.dump();
}

std::string with_confs(std::string_view offset_entry,
                       const std::map<std::string_view, std::string>& confs) {
  const VersionedText parsed = parse_versioned_text(offset_entry, 2, "offset log");
  if (confs.empty()) return std::string(offset_entry);
  Json json = first_line_json(parsed);
  Json all = json.find("conf") == nullptr ? Json::object() : json.at("conf");
  for (const auto& [name, value] : confs) all.set(name, value);
  json.set("conf", std::move(all));
  return with_first_line(parsed, json);
}

std::string with_watermark(std::string_view offset_entry, std::int64_t watermark_ms) {
  const VersionedText parsed = parse_versioned_text(offset_entry, 2, "offset log");
  Json json = first_line_json(parsed);
  json.set("batchWatermarkMs", watermark_ms);
  return with_first_line(parsed, json);
}

std::string with_sources(std::string_view offset_entry, const std::vector<SourceOffset>& sources) {
  const VersionedText parsed = parse_versioned_text(offset_entry, 2, "offset log");
  return "v" + std::to_string(parsed.version) + "\n" +
         std::string(parsed.lines.empty() ? "" : parsed.lines[0]) +
         source_lines(parsed.version, sources);
}

std::string format_query_id(const std::string& id) { return Json::object({{"id", id}}).dump(); }

}  // namespace statekeep
