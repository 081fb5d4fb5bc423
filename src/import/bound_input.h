#pragma once

#include <map>
#include <optional>
#include <set>

#include "import/input.h"

namespace statekeep {

/// An input whose columns are matched by name to those that a read gives. Throws Error, which
/// names the file, the row and the column.
class BoundInput {
 public:
  enum class Needs : std::uint8_t {
    all_columns,
    some_key_fields,  ///< Of the one wanted struct. Columns that are part of no key are ignored.
  };

  explicit BoundInput(const InputSource& source);

  bool has_column(std::string_view name) const;
  /// `wanted` are a read's columns, such as `key` and `value`. A field of one of its structs may
  /// come under its bare name, where no other field has that. `mapping` gives the columns of some
  /// fields.
  void bind(const std::vector<Field>& wanted, Needs needs, const std::string& advice,
            const std::map<std::string, std::string>& mapping = {});
  /// The fields of the first wanted column that the input has, ascending.
  std::vector<std::size_t> given_fields() const;

  /// Gives a value for each wanted column; fields that the input lacks are null.
  bool next(Values& row);
  std::int64_t position() const { return input_->position(); }
  /// For a row whose values did not encode: finds the column to blame.
  Error misfit(const Values& row, const Malformed& fault) const;

 private:
  void add_slots(const std::vector<Field>& wanted);
  struct Slot {
    std::size_t wanted = 0;
    std::optional<std::size_t> field;  ///< Of an opened struct.
    std::string name;                  ///< "key.user"
    Field type;
    std::optional<std::size_t> column;
  };

  class SlotNames;

  /// Returns the columns that it has given to slots.
  std::set<std::size_t> bind_mapped(const SlotNames& names,
                                    const std::map<std::string, std::string>& mapping) const;
  bool is_ignored(const std::string& name, Needs needs) const;
  Error fault_in_row(const std::string& column, const std::string& cause) const;

  Blame blame_;
  std::unique_ptr<Input> input_;
  std::vector<Field> wanted_;
  std::vector<Slot> slots_;
};

}  // namespace statekeep
