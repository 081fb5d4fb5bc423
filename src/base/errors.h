#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "statekeep/error.h"

namespace statekeep {

/// Every condition that an Error can carry.
namespace condition {
using Name = std::string_view;
// Spark's.
constexpr Name checksum_failed = "CHECKPOINT_FILE_CHECKSUM_VERIFICATION_FAILED";
constexpr Name cannot_load = "CANNOT_LOAD_STATE_STORE.UNCATEGORIZED";
constexpr Name delta_missing = "CANNOT_LOAD_STATE_STORE.CANNOT_READ_DELTA_FILE_NOT_EXISTS";
constexpr Name delta_key_size = "CANNOT_LOAD_STATE_STORE.CANNOT_READ_DELTA_FILE_KEY_SIZE";
constexpr Name snapshot_key_size = "CANNOT_LOAD_STATE_STORE.CANNOT_READ_SNAPSHOT_FILE_KEY_SIZE";
constexpr Name snapshot_value_size = "CANNOT_LOAD_STATE_STORE.CANNOT_READ_SNAPSHOT_FILE_VALUE_SIZE";
constexpr Name snapshot_missing = "CANNOT_LOAD_STATE_STORE.CANNOT_READ_MISSING_SNAPSHOT_FILE";
constexpr Name changelog_missing = "CANNOT_LOAD_STATE_STORE.CANNOT_READ_STREAMING_STATE_FILE";
constexpr Name changelog_version = "CANNOT_LOAD_STATE_STORE.INVALID_CHANGE_LOG_READER_VERSION";
constexpr Name zip_version = "CANNOT_LOAD_STATE_STORE.CANNOT_READ_CHECKPOINT";
constexpr Name sst_size = "CANNOT_LOAD_STATE_STORE.UNEXPECTED_FILE_SIZE";
constexpr Name bad_lineage = "CANNOT_LOAD_STATE_STORE.INVALID_CHECKPOINT_LINEAGE";
constexpr Name partition_not_found = "CANNOT_LOAD_STATE_STORE.SNAPSHOT_PARTITION_ID_NOT_FOUND";
constexpr Name row_checksum_failed = "STATE_STORE_ROW_CHECKSUM_VERIFICATION_FAILED";
constexpr Name bad_key_row = "STATE_STORE_KEY_ROW_FORMAT_VALIDATION_FAILURE";
constexpr Name bad_value_row = "STATE_STORE_VALUE_ROW_FORMAT_VALIDATION_FAILURE";
constexpr Name option_required = "STDS_REQUIRED_OPTION_UNSPECIFIED";
constexpr Name option_conflict = "STDS_CONFLICT_OPTIONS";
constexpr Name option_negative = "STDS_INVALID_OPTION_VALUE.IS_NEGATIVE";
constexpr Name option_empty = "STDS_INVALID_OPTION_VALUE.IS_EMPTY";
constexpr Name option_invalid = "STDS_INVALID_OPTION_VALUE.WITH_MESSAGE";
constexpr Name batch_unavailable = "STDS_COMMITTED_BATCH_UNAVAILABLE";
constexpr Name offsets_unavailable = "STDS_OFFSET_LOG_UNAVAILABLE";
constexpr Name schema_unreadable = "STDS_FAILED_TO_READ_STATE_SCHEMA";
constexpr Name operator_unreadable = "STDS_FAILED_TO_READ_OPERATOR_METADATA";
constexpr Name concurrent_writer = "CONCURRENT_STREAM_LOG_UPDATE";
constexpr Name key_schema_differs = "STATE_STORE_KEY_SCHEMA_NOT_COMPATIBLE";
constexpr Name value_schema_differs = "STATE_STORE_VALUE_SCHEMA_NOT_COMPATIBLE";
constexpr Name ids_unsupported = "STATE_STORE_CHECKPOINT_IDS_NOT_SUPPORTED";
constexpr Name families_unsupported = "UNSUPPORTED_FEATURE.STATE_STORE_MULTIPLE_COLUMN_FAMILIES";
constexpr Name operators_differ = "STREAMING_STATEFUL_OPERATOR_NOT_MATCH_IN_STATE_METADATA";
constexpr Name query_id_missing = "STREAMING_CHECKPOINT_MISSING_METADATA_FILE";
constexpr Name malformed_log = "MALFORMED_LOG_FILE";
constexpr Name log_entry_missing = "BATCH_METADATA_NOT_FOUND";
constexpr Name no_base_snapshot = "CANNOT_LOAD_STATE_STORE.CANNOT_FIND_BASE_SNAPSHOT_CHECKPOINT";

// Ours.
constexpr Name stopped = "STATEKEEP_STOPPED";
constexpr Name version_exists = "STATEKEEP_VERSION_EXISTS";
constexpr Name rival_attempt = "STATEKEEP_RIVAL_ATTEMPT";
constexpr Name lease_held = "STATEKEEP_LEASE_HELD";
constexpr Name lease_lost = "STATEKEEP_LEASE_LOST";
constexpr Name unaccounted_state = "STATEKEEP_UNACCOUNTED_STATE";
constexpr Name query_running = "STATEKEEP_QUERY_SEEMS_RUNNING";
constexpr Name moved_on = "STATEKEEP_CHECKPOINT_MOVED_ON";
constexpr Name unfinished_change = "STATEKEEP_UNFINISHED_CHANGE";
constexpr Name damaged_checkpoint = "STATEKEEP_CHECKPOINT_DAMAGED";
constexpr Name sink_effects = "STATEKEEP_SINK_EFFECTS_NOT_ACCEPTED";
constexpr Name unfinished_rewrite = "STATEKEEP_UNFINISHED_REWRITE";
constexpr Name bad_sink = "STATEKEEP_BAD_SINK";
constexpr Name sink_differs = "STATEKEEP_SINK_DIFFERS";
constexpr Name logs_lost = "STATEKEEP_LOGS_LOST";
constexpr Name source_log_damaged = "STATEKEEP_SOURCE_LOG_DAMAGED";
constexpr Name bad_target = "STATEKEEP_BAD_TARGET";
constexpr Name cannot_rewrite = "STATEKEEP_CANNOT_REWRITE";
constexpr Name nothing_matches = "STATEKEEP_NOTHING_MATCHES";
constexpr Name bad_input = "STATEKEEP_BAD_INPUT";
constexpr Name over_budget = "STATEKEEP_MEMORY_BUDGET_EXCEEDED";
constexpr Name families_lost = "STATEKEEP_COLUMN_FAMILIES_LOST";
constexpr Name invalid_option = "STATEKEEP_INVALID_OPTION";
constexpr Name not_a_checkpoint = "STATEKEEP_NOT_A_CHECKPOINT";
constexpr Name malformed_file = "STATEKEEP_MALFORMED_FILE";
constexpr Name unsupported = "STATEKEEP_UNSUPPORTED";
constexpr Name io_failed = "STATEKEEP_IO_FAILED";
constexpr Name usage = "STATEKEEP_USAGE";
constexpr Name misuse = "STATEKEEP_MISUSE";
constexpr Name internal = "STATEKEEP_INTERNAL_ERROR";
}  // namespace condition

Error damage_error(condition::Name condition, std::string file, std::string cause,
                   std::string next_step);
Error request_error(condition::Name condition, std::string cause, std::string next_step,
                    std::string file = {});
/// For a failed system call; `action` completes "cannot ...".
Error io_error(std::string file, std::string_view action, int error_number);
/// For a caller's bug.
Error misuse_error(std::string cause);
Error unsupported_error(std::string file, std::string_view what);
/// The same error, with advice from a layer that knows more.
Error with_next_step(const Error& error, std::string next_step);

/// What a parser throws. It does not know its file's name: parse_file() adds that.
class Malformed : public std::runtime_error {
 public:
  explicit Malformed(const std::string& cause, condition::Name condition = {})
      : std::runtime_error(cause), condition_(condition) {}
  condition::Name condition() const { return condition_; }

 private:
  condition::Name condition_;
};

/// Bytes that may be sound, in a form that this release does not know. Never reported as damage.
class Unsupported : public Malformed {
 public:
  using Malformed::Malformed;
};

/// Whom parse_file() blames, and what it advises.
struct Blame {
  std::string file;
  condition::Name condition = condition::malformed_file;
  std::string next_step = "restore the file from a backup";
  ErrorKind kind = ErrorKind::damaged;
};

Error blamed(const Blame& blame, const Malformed& fault);

template <class Parse>
auto parse_file(const Blame& blame, const Parse& parse) {
  try {
    return parse();
  } catch (const Malformed& fault) {
    throw blamed(blame, fault);
  }
}

}  // namespace statekeep
