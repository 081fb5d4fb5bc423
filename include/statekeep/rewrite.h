#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "statekeep/checkpoint.h"
#include "statekeep/migration.h"
#include "statekeep/storage.h"
#include "statekeep/store_options.h"
#include "statekeep/verify.h"

struct ArrowArrayStream;

namespace statekeep {

/// Rows in the shape that a read gives. Set one of the two.
struct RowInput {
  /// Parquet, Arrow, JSON Lines or CSV, or a folder of such files; a path or a URI.
  std::string file;
  /// The rewrite takes it over once it starts to read it, on any thread. If its `release` is still
  /// set afterwards, the caller releases it.
  ArrowArrayStream* stream = nullptr;
};

/// Replaces one store or variable. The counts and indexes that go with it are made anew.
struct Import {
  RowInput rows;
  std::optional<std::int64_t> operator_id;  ///< May be left out if there is one operator.
  /// As in ReadOptions.
  std::string store_name = "default";
  std::optional<std::string> state_var_name;
  bool registered_timers = false;

  /// A new schema, as DDL or Spark's JSON. In DDL, a field that was NOT NULL stays so.
  std::optional<std::string> key_schema;
  std::optional<std::string> value_schema;
  /// Or both of them, from a checkpoint that the changed query wrote.
  std::optional<Checkpoint> schema_from;
  /// For a field of the new schema, the column that holds it. A new schema needs this for each
  /// name that it or the old one repeats, since `sum_2` only says where a field is.
  std::map<std::string, std::string> mapping;
};

/// Removes every row, in all of an operator's stores and variables, whose key has the fields of
/// one of these rows.
struct KeyDeletion {
  RowInput keys;
  std::optional<std::int64_t> operator_id;  ///< May be left out if there is one operator.
};

/// What is left unset stays as in the source.
struct RewriteOptions {
  std::optional<BatchId> batch_id;   ///< The last committed batch by default.
  bool accept_sink_effects = false;  ///< Needed for an older one.
  BatchIds batch_ids = BatchIds::move_forward;
  /// The query's file sink or Delta table. It is only read, and the target goes on after it.
  std::optional<Location> sink;
  /// Another checkpoint of the same query, which has got further. The target goes on after it.
  std::optional<Checkpoint> replaces;

  std::optional<Backend> provider;  ///< `memory` is Spark's HDFS-backed provider.
  std::optional<Codec> codec;
  std::optional<int> checkpoint_format;
  std::optional<int> zip_version;  ///< Spark 4.0 wants 2 in checkpoint format 2.
  std::optional<int> partitions;

  std::vector<std::int64_t> reset_operators;
  std::vector<Import> imports;
  std::vector<KeyDeletion> deletions;
  /// Imports then go by the new query's operator ids and schemas. It cannot go with the other two.
  std::optional<Migration> migration;

  /// Rows beyond this go through the temporary folder. By default, half of the machine's memory.
  std::optional<std::uint64_t> memory_bytes;
  int threads = 0;         ///< 0 is one for each core.
  StorageOptions storage;  ///< For the files of imports and deletions.
  ProgressHandler on_progress;
  std::stop_token stop;
};

/// A list counts as one row, except among those imported. Counts and indexes are not counted.
struct RewrittenOperator {
  std::int64_t id = 0;
  std::string name;
  int partitions = 0;
  std::int64_t rows_kept = 0;
  std::int64_t rows_imported = 0;
  std::int64_t rows_deleted = 0;    ///< By their keys.
  std::int64_t keys_not_found = 0;  ///< Of those to delete.
};

struct RewriteReport {
  std::string target;
  BatchId batch_id = 0;
  std::vector<RewrittenOperator> operators;
  std::uint64_t bytes_spilled = 0;
  std::vector<std::string> notes;  ///< What to know before the query starts there.
};

/// Writes a new checkpoint from one batch of `source`, which it only reads, and reads it all back.
/// `target` is empty or an unfinished rewrite. From the first write until this returns, Spark
/// refuses to start there, also if the process dies or this throws.
RewriteReport rewrite(const Checkpoint& source, const Location& target,
                      const RewriteOptions& options = {});

/// The document that `statekeep rewrite --json` prints.
std::string to_json(const RewriteReport& report);

}  // namespace statekeep
