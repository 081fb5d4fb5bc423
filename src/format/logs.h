#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "statekeep/checkpoint.h"

// The files under offsets/ and commits/, and `metadata`. Parsers throw Malformed.
namespace statekeep {

/// The settings that Spark freezes in the offset log.
namespace conf {
constexpr std::string_view partitions = "spark.sql.shuffle.partitions";
constexpr std::string_view provider = "spark.sql.streaming.stateStore.providerClass";
constexpr std::string_view codec = "spark.sql.streaming.stateStore.compression.codec";
constexpr std::string_view encoding = "spark.sql.streaming.stateStore.encodingFormat";
constexpr std::string_view row_checksums = "spark.sql.streaming.stateStore.rowChecksum.enabled";
constexpr std::string_view merge_version =
    "spark.sql.streaming.stateStore.rocksdb.mergeOperatorVersion";
constexpr std::string_view strict_distribution =
    "spark.sql.streaming.statefulOperator.useStrictDistribution";
constexpr std::string_view checkpoint_format =
    "spark.sql.streaming.stateStore.checkpointFormatVersion";
constexpr std::string_view aggregation_format =
    "spark.sql.streaming.aggregation.stateFormatVersion";
constexpr std::string_view group_state_format =
    "spark.sql.streaming.flatMapGroupsWithState.stateFormatVersion";
constexpr std::string_view join_format = "spark.sql.streaming.join.stateFormatVersion";
constexpr std::string_view always_nullable =
    "spark.sql.streaming.statefulOperator.alwaysNullableOutput.enabled";
}  // namespace conf

constexpr int partitions_max = 1'000'000;

struct OffsetEntry {
  int version = 1;  ///< In 2, sources have names.
  std::optional<std::int64_t> watermark_ms;
  std::optional<std::int64_t> timestamp_ms;
  std::map<std::string, std::string, std::less<>> confs;
  std::optional<int> partitions;
  std::vector<SourceOffset> sources;
  std::string source_metadata_json = "{}";  ///< Of version 2; only carried along.

  /// An absent setting means the behaviour from before it existed, not today's default.
  std::string conf_or(std::string_view name, std::string_view legacy) const;
  bool has_row_checksums() const;
  std::string merge_delimiter() const {
    return conf_or(conf::merge_version, "1") == "1" ? "," : "";
  }
};

struct CommitEntry {
  /// Checkpoint ids by partition, then by store.
  using OperatorIds = std::vector<std::vector<std::string>>;

  std::optional<std::int64_t> next_watermark_ms;
  int checkpoint_format = 1;
  std::map<std::int64_t, OperatorIds> state_ids;  ///< By operator, in checkpoint format 2.
  std::optional<std::string> sinks_json;          ///< Makes it version 3; only carried along.
};

OffsetEntry parse_offset_entry(std::string_view text);
CommitEntry parse_commit_entry(std::string_view text);
std::string parse_query_id(std::string_view text);

std::string format_offset_entry(const OffsetEntry& entry);
std::string format_commit_entry(const CommitEntry& entry);
std::string format_query_id(const std::string& id);

// These give the same entry with that part changed, and all else as it was.
std::string with_confs(std::string_view offset_entry,
                       const std::map<std::string_view, std::string>& confs);
std::string with_watermark(std::string_view offset_entry, std::int64_t watermark_ms);
std::string with_sources(std::string_view offset_entry, const std::vector<SourceOffset>& sources);

/// While a rewrite is under way, `metadata` holds this and a UUID. It is not JSON, so Spark stops
/// before it reads or writes anything else, and its message quotes the first word.
constexpr std::string_view rewrite_marker =
    "UNFINISHED_STATEKEEP_REWRITE run statekeep rewrite again ";
constexpr std::size_t rewrite_marker_size = rewrite_marker.size() + 36;

}  // namespace statekeep
