#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "statekeep/checkpoint.h"

// How a rewrite turns one query's state into another's. `statekeep.spark.migrate` works this out
// from the code of both.

namespace statekeep {

/// Where a field of the new state gets its value. A number may become a wider one.
struct FieldOrigin {
  enum class Kind : std::uint8_t {
    copy,
    copy_or_zero,  ///< Zero in place of null.
    is_null,
    constant,
  };

  Kind kind = Kind::copy;
  bool is_of_key = false;  ///< Or else of the value. Inside a struct, of that struct.
  std::size_t field = 0;
  int power_of_ten = 0;  ///< Multiplies it, since Spark keeps some decimals without their scale.
  std::vector<FieldOrigin> fields;  ///< For a struct whose own fields change.
  std::string constant;             ///< JSON, as a read spells it.
};

/// What a field becomes when two rows get the same key.
enum class Combine : std::uint8_t { either, sum, min, max };

struct TableMigration {
  std::string name;  ///< Of the store, or of the column family.
  /// One for each field of the new schema. If an import replaces the table, both are ignored.
  std::vector<FieldOrigin> key;
  std::vector<FieldOrigin> value;
  /// One for each field of the value, if keys may meet.
  std::optional<std::vector<Combine>> combine;
};

struct OperatorMigration {
  std::int64_t id = 0;
  std::optional<std::int64_t> from;    ///< Without it, the operator starts empty.
  std::vector<TableMigration> tables;  ///< Those that change.
};

struct SourceMigration {
  std::string source;
  std::optional<std::string> from;  ///< The source whose offsets it takes.
  /// Otherwise where it starts. Without either, it starts as in a new query.
  std::optional<std::string> offset;
};

struct Migration {
  /// Has the metadata and schemas of the new query's operators, and needs no state.
  Checkpoint planned;
  std::vector<OperatorMigration> operators;  ///< Those of the source that none takes are dropped.
  std::vector<SourceMigration> sources;
  std::map<std::string, std::string> source_folders;  ///< Those to keep, with their new names.
};

}  // namespace statekeep
