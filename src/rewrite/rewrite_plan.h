// What a rewrite will do, from metadata alone. Whatever can be refused this early is refused here.
#pragma once

#include <set>

#include "checkpoint/layouts.h"
#include "format/schema_file.h"
#include "format/zip_metadata.h"
#include "query/going_back.h"
#include "rewrite/projection.h"
#include "statekeep/rewrite.h"

namespace statekeep::rewriting {

enum class Role : std::uint8_t {
  plain,
  list,  ///< A variable's, or a store's whose rows share keys.
  map,
  timers,
  join_rows,  ///< Each key ends in an index.
};

/// A store, or one column family of it.
struct Table {
  struct Side {
    RowEncoding encoding;
    Placement placement;
  };

  std::string name;
  std::size_t store = 0;  ///< Its position among the operator's.
  std::string prefix;     ///< Of its keys in the target.
  bool has_schema = true;
  bool is_index = false;  ///< It only counts or finds the rows of another.
  Role role = Role::plain;
  Side from;
  Side to;
  bool is_kept = true;
  const Import* import = nullptr;
  std::optional<SchemaFile> new_schema;

  const TableMigration* migration = nullptr;
  std::optional<Projection> new_key;  ///< Both or neither, for the rows that are kept.
  std::optional<Projection> new_value;
  std::optional<std::vector<Combine>> combine;

  bool changes_keys() const { return new_key && !new_key->keeps_key(); }
};

struct OperatorPlan {
  Operator op;  ///< The source's; for a new one, that of the migration's planned checkpoint.
  std::string name;
  std::int64_t id = op.id();  ///< In the target.
  bool is_new = false;
  std::optional<OperatorMetadata> metadata = op.metadata();  ///< For the target.
  Provider provider = Provider::hdfs;                        ///< The target's.
  int partitions_before = 0;
  int partitions = 0;
  std::optional<int> zip_version;  ///< Nothing if no zip of the source's tells.
  bool places_keys = false;        ///< Each kept key is hashed, and must be where its hash says.
  bool is_reset = false;
  FamilyMap families;
  std::vector<Table> tables;
  std::vector<const RowInput*> deletions;

  const OperatorKind& kind() const { return operator_kind_named(name); }
  /// Null if there is none.
  const Table* table_named(std::string_view table) const;
  /// Whether the source's rows of the tables that imports replace compare with the imported ones.
  bool has_comparable_imports() const;
  /// The counts and indexes that are made from a table's rows when those are imported.
  std::vector<const Table*> derived_from(const Table& table) const;
};

/// It refers to the options that it was made from.
struct RewritePlan {
  RewritePlan(const Checkpoint& source, BatchId batch_id, const RewriteOptions& options);

  Batch batch;
  Numbering numbering;  ///< The target's, if that differs from the source's. The job sets it.
  Codec codec = Codec::lz4;
  int checkpoint_format = 1;
  std::map<std::string_view, std::string> confs;  ///< Those that change in the offset log.
  std::vector<OperatorPlan> operators;
  std::vector<std::string> notes;
};

Error refusal(std::string cause, std::string next_step, std::string file = {});

/// For a file that does not hold what the rewrite wrote to it.
Error unsound_storage(std::string file, std::string cause);

/// For rows that do not fit the new query.
Blame migration_blame(const OperatorPlan& plan);

/// With its stores or families, all to be kept as they are.
OperatorPlan plan_operator(const Operator& op, bool is_reset);

std::vector<OperatorPlan> migrated_operators(const Checkpoint& source, const Batch& batch,
                                             const Migration& migration);
/// Once it is known which tables are kept.
void add_projections(OperatorPlan& plan);

/// Adds the tables of the families that it lacks: these, and those of any run up to that batch.
void add_other_families(OperatorPlan& plan, std::set<std::string> names, BatchId last);

/// Marks the table that it replaces, and gives that any new schema.
void add_import(OperatorPlan& plan, const Import& import);
/// Once all imports are added: marks the counts and indexes that are made anew from them.
void add_derived_tables(OperatorPlan& plan);

}  // namespace statekeep::rewriting
