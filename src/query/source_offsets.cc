#include "query/source_offsets.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"
#include "base/wording.h"

namespace statekeep {
namespace {

constexpr std::size_t offset_size_max = std::size_t{16} << 20U;

std::int64_t position_in(const Json& json, const std::string& what) {
  const auto position = parse_index(json.dump());
  if (!position) throw Malformed(what + " is " + excerpt(json.dump()) + ", not a number from 0 up");
  return *position;
}

// By topic and partition, the next offset to read.
using KafkaOffset = std::map<std::pair<std::string, std::int64_t>, std::int64_t>;

KafkaOffset parse_kafka(const Json& json) {
  KafkaOffset offset;
  for (std::size_t t = 0; t < json.names().size(); ++t) {
    const std::string& topic = json.names()[t];
    const Json& partitions = json.member(t);
    if (!partitions.is_object()) throw Malformed(excerpt(topic) + " is no topic with partitions");
    for (std::size_t p = 0; p < partitions.names().size(); ++p) {
      const std::string& name = partitions.names()[p];
      const auto partition = parse_index(name);
      if (!partition) throw Malformed(excerpt(name) + " is not the number of a partition");
      offset[{topic, *partition}] =
          position_in(partitions.member(p), "the offset of partition " + name);
    }
  }
  if (offset.empty()) throw Malformed("it names no partition");
  return offset;
}

std::string format_kafka(const KafkaOffset& offset) {
  std::map<std::string, Json> topics;
  for (const auto& [place, position] : offset) {
    topics.try_emplace(place.first, Json::object())
        .first->second.set(std::to_string(place.second), position);
  }
  Json json = Json::object();
  for (auto& [topic, partitions] : topics) json.set(topic, std::move(partitions));
  return json.dump();
}

void require_only(const Json& json, std::initializer_list<std::string_view> fields) {
  for (const std::string& name : json.names()) {
    if (std::ranges::count(fields, name) == 0) throw Malformed("it has no field " + excerpt(name));
  }
}

std::int64_t parse_files(const Json& json) {
  require_only(json, {"logOffset"});
  return position_in(json.at("logOffset"), "logOffset");
}

// The files up to `index` of a table version are read. In the initial snapshot, those are all the
// files that the table has at that version, and otherwise the ones that the version added.
struct DeltaOffset {
  std::string table;
  std::int64_t version = 0;
  std::int64_t index = -1;
  bool is_initial_snapshot = false;

  auto order() const { return std::tuple(version, is_initial_snapshot, index); }
};

DeltaOffset parse_delta(const Json& json) {
  const Json* initial = json.find("isStartingVersion");
  return {json.at("reservoirId").string(),
          position_in(json.at("reservoirVersion"), "reservoirVersion"),
          json.integer_or("index", -1), initial != nullptr && initial->boolean()};
}

std::string checked_delta(Json json, const std::optional<std::string>& present) {
  require_only(json,
               {"sourceVersion", "reservoirId", "reservoirVersion", "index", "isStartingVersion"});
  const Json before = Json::parse(present.value_or("{}"));
  if (json.find("reservoirId") == nullptr && present)
    json.set("reservoirId", before.at("reservoirId"));
  DeltaOffset offset = parse_delta(json);
  // Delta takes the changes of version 0 only in this form.
  offset.is_initial_snapshot = offset.is_initial_snapshot || offset.version == 0;
  return Json::object({{"sourceVersion", json.integer_or("sourceVersion", 1)},
                       {"reservoirId", offset.table},
                       {"reservoirVersion", offset.version},
                       {"index", offset.index},
                       {"isStartingVersion", offset.is_initial_snapshot}})
      .dump();
}

void require_same_shape(const Json& json, const Json& present) {
  const bool is_alike = json.is_object() && present.is_object()
                            ? std::ranges::is_permutation(json.names(), present.names())
                            : json.is_object() == present.is_object() &&
                                  json.is_array() == present.is_array() &&
                                  json.is_string() == present.is_string();
  if (!is_alike) throw Malformed("it has another shape than " + shortened(present.dump()));
}

std::string range_text(std::int64_t first, std::int64_t last) {
  return first == last ? std::to_string(first) : fmt::format("{} to {}", first, last);
}

std::vector<std::string> kafka_effects(const KafkaOffset& from, const KafkaOffset& to) {
  std::vector<std::string> effects;
  const auto add = [&](const auto& place, const std::string& what) {
    effects.push_back(
        fmt::format("Partition {} of {} {}.", place.second, shortened(place.first), what));
  };
  for (const auto& [place, position] : to) {
    const auto old = from.find(place);
    if (old == from.end()) {
      add(place, fmt::format("is new, and is read from offset {}", position));
    } else if (position > old->second) {
      add(place, fmt::format("skips {} ({})", counted(position - old->second, "offset"),
                             range_text(old->second, position - 1)));
    } else if (position < old->second) {
      add(place, fmt::format("reads {} again ({}). Unless the topic was made anew, those records "
                             "count twice",
                             counted(old->second - position, "offset"),
                             range_text(position, old->second - 1)));
    }
  }
  for (const auto& [place, position] : from) {
    if (!to.contains(place))
      add(place, "is left out. If it still exists, it is read again from its earliest offset");
  }
  return effects;
}

std::string files_effect(std::int64_t from, std::int64_t to) {
  if (to > from) {
    return fmt::format("The files in entries {} of the source's log are skipped.",
                       range_text(from + 1, to));
  }
  return fmt::format(
      "The files in entries {} of the source's log are read again, and count twice. They must "
      "still exist.",
      range_text(to + 1, from));
}

std::string delta_place(const DeltaOffset& offset) {
  const std::string place =
      fmt::format(offset.is_initial_snapshot ? fmt::runtime("the whole table as of version {}")
                                             : fmt::runtime("the changes of version {}"),
                  offset.version);
  return offset.index < 0 ? place : fmt::format("{}, after file {}", place, offset.index);
}

std::string delta_effect(const DeltaOffset& from, const DeltaOffset& to) {
  if (from.table != to.table) {
    return fmt::format(
        "The source reads another table, starting with {}. What it had not read of the old one is "
        "skipped.",
        delta_place(to));
  }
  const bool skips = to.order() > from.order() && !to.is_initial_snapshot;
  return fmt::format("The source goes on with {}, instead of {}. {}", delta_place(to),
                     delta_place(from),
                     skips ? "What lies between is skipped."
                           : "The rows that it had read from there on count twice.");
}

std::string normalized(SourceKind kind, std::string_view given,
                       const std::optional<std::string>& present) {
  if (given.size() > offset_size_max) throw Malformed("it is over 16 MiB");
  const Json json = Json::parse(given);
  if (json.is_null()) throw Malformed("it is null");
  switch (kind == SourceKind::unknown ? kind_of_offset(given) : kind) {
    case SourceKind::kafka:
      return format_kafka(parse_kafka(json));
    case SourceKind::files:
      return Json::object({{"logOffset", parse_files(json)}}).dump();
    case SourceKind::delta:
      return checked_delta(json, present);
    default:
      if (present) require_same_shape(json, Json::parse(*present));
      return json.dump();
  }
}

std::string offset_example(SourceKind kind) {
  switch (kind) {
    case SourceKind::kafka:
      return R"(give the next offset of every partition, as in {"orders": {"0": 1200, "1": 0}})";
    case SourceKind::files:
      return R"(give the last entry of its log that counts as read, as in {"logOffset": 7})";
    case SourceKind::delta:
      return R"(give the next version to read, as in {"reservoirVersion": 7}; for another )"
             R"(table, add its id from DESCRIBE DETAIL as "reservoirId")";
    default:
      return "give JSON in the source's own notation";
  }
}

template <class Parse>
bool parses(const Parse& parse, std::string_view text) {
  try {
    parse(Json::parse(text));
    return true;
  } catch (const Malformed&) {
    return false;
  }
}

}  // namespace

std::string name_of(SourceKind kind) {
  return std::array{"unknown", "kafka", "files", "delta", "other"}.at(
      static_cast<std::size_t>(kind));
}

SourceKind kind_of_offset(std::string_view offset) {
  if (parses(parse_files, offset)) return SourceKind::files;
  if (parses(parse_delta, offset)) return SourceKind::delta;
  return parses(parse_kafka, offset) ? SourceKind::kafka : SourceKind::other;
}

std::string checked_offset(SourceKind kind, std::string_view given,
                           const std::optional<std::string>& present) {
  try {
    return normalized(kind, given, present);
  } catch (const Malformed& fault) {
    throw request_error(
        condition::option_invalid,
        fmt::format("{} is no offset of this source: {}", excerpt(given), fault.what()),
        offset_example(kind) +
            (present ? worded("; or have it start as in a new query, with <reset>") : ""));
  }
}

std::string checked_start(SourceKind kind, std::string_view given) {
  if (kind != SourceKind::files && kind_of_offset(given) != SourceKind::files)
    return checked_offset(kind, given, std::nullopt);
  throw request_error(condition::option_invalid, "a new file source has no log to point into",
                      "give it no offset, and keep only unread files in its folder");
}

std::optional<std::string> not_past(const std::string& offset, const std::string& limit) {
  const SourceKind kind = kind_of_offset(limit);
  if (kind == SourceKind::other || kind != kind_of_offset(offset)) return std::nullopt;
  const Json own = Json::parse(offset);
  const Json most = Json::parse(limit);
  if (kind == SourceKind::files) return parse_files(own) > parse_files(most) ? limit : offset;
  if (kind == SourceKind::delta) {
    const DeltaOffset old = parse_delta(own);
    const DeltaOffset now = parse_delta(most);
    return old.table != now.table || old.order() > now.order() || now.is_initial_snapshot ? limit
                                                                                          : offset;
  }
  const KafkaOffset old = parse_kafka(own);
  KafkaOffset least;
  for (const auto& [place, position] : parse_kafka(most)) {
    const auto found = old.find(place);
    if (found != old.end()) least[place] = std::min(position, found->second);
  }
  if (least.empty()) return limit;
  return least == old ? offset : format_kafka(least);
}

std::optional<std::int64_t> distance(const std::optional<std::string>& from,
                                     const std::string& to) {
  if (from == to) return 0;
  const SourceKind kind = kind_of_offset(to);
  if (!from && kind == SourceKind::files) return parse_files(Json::parse(to)) + 1;
  if (!from || kind != kind_of_offset(*from)) return std::nullopt;
  if (kind == SourceKind::other) {
    const auto start = parse_index(*from);
    const auto end = parse_index(to);
    return start && end ? std::optional(*end - *start) : std::nullopt;
  }
  const Json old = Json::parse(*from);
  const Json now = Json::parse(to);
  if (kind == SourceKind::files) return parse_files(now) - parse_files(old);
  if (kind == SourceKind::delta) {
    const DeltaOffset start = parse_delta(old);
    const DeltaOffset end = parse_delta(now);
    return start.table == end.table ? std::optional(end.version - start.version) : std::nullopt;
  }
  // A new partition counts from 0, where it starts unless records have aged out.
  KafkaOffset start = parse_kafka(old);
  std::int64_t sum = 0;
  for (const auto& [place, position] : parse_kafka(now)) {
    if (__builtin_add_overflow(sum, position - start[place], &sum)) return std::nullopt;
  }
  return sum;
}

std::vector<std::string> effects_of_moving(const std::string& source,
                                           const std::optional<std::string>& from,
                                           const std::string& to) {
  const SourceKind kind = kind_of_offset(to);
  if (from == to) return {};
  if (!from) {
    return {fmt::format("Source {} starts at {}, and skips all input before that.", source,
                        shortened(to))};
  }
  if (kind == SourceKind::other || kind != kind_of_offset(*from)) {
    return {fmt::format(
        "Source {} goes on from {} instead of {}. The input between the two is skipped or read "
        "again; statekeep does not know this kind of source.",
        source, shortened(to), shortened(*from))};
  }
  const Json old = Json::parse(*from);
  const Json now = Json::parse(to);
  if (kind == SourceKind::kafka) return kafka_effects(parse_kafka(old), parse_kafka(now));
  return {kind == SourceKind::files ? files_effect(parse_files(old), parse_files(now))
                                    : delta_effect(parse_delta(old), parse_delta(now))};
}

}  // namespace statekeep
