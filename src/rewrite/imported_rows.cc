#include <algorithm>
#include <bit>

#include "base/wording.h"
#include "import/bound_input.h"
#include "query/diagnosis.h"
#include "rewrite/spreading.h"
#include "rows/unsafe_row.h"
#include "rows/values.h"

namespace statekeep::rewriting {
namespace {

// The columns that a read gives for the table, flattened or not as the input has them.
std::vector<Field> columns_for(const OperatorPlan& plan, const Table& table,
                               const BoundInput& input) {
  const DataType& key = table.to.encoding.key;
  const DataType& value = table.to.encoding.value;
  const auto required = [](const char* name, DataType type) {
    return Field{name, std::move(type), false};
  };
  if (table.role == Role::timers || table.role == Role::map) {
    if (key.children.size() != 2) {
      throw refusal("the key of " + table.name + " is not in two parts",
                    "restore its schema file from a backup");
    }
    const Field grouping{"key", key.children[0].type};
    const DataType& second = key.children[1].type;
    if (table.role == Role::timers) return {grouping, required("expiration_timestamp_ms", second)};
    if (!input.has_column("map_value"))
      return {grouping, {"user_map_key", second}, {"user_map_value", value}};
    return {grouping, required("map_value",
                               {.kind = TypeKind::map,
                                .children = {required("key", second), required("value", value)}})};
  }
  if (table.role != Role::list || plan.op.is_join()) return {{"key", key}, {"value", value}};
  if (!input.has_column("list_value")) return {{"key", key}, {"list_element", value}};
  return {
      {"key", key},
      required("list_value", {.kind = TypeKind::array, .children = {required("element", value)}})};
}

std::vector<Field> bind(const OperatorPlan& plan, const Table& table, BoundInput& input) {
  std::vector<Field> columns = columns_for(plan, table, input);
  input.bind(columns, BoundInput::Needs::all_columns,
             plan.op.is_join()
                 ? worded("; export a join with <store_name>, since <join_side> leaves columns out")
                 : worded("; to change them, add <key_schema>, <value_schema> or <schema_from>"),
             table.import->mapping);
  return columns;
}

const Values& parts_in(const Value& value) {
  if (value.is_null()) throw Malformed("a list, a map or one of their entries is null");
  return value.list();
}

class ImportSpreader {
 public:
  ImportSpreader(const Spreader& spreader, const Table& table, const InputSource& source,
                 std::size_t file_number)
      : spreader_(spreader),
        table_(table),
        to_(table.to.encoding),
        input_(source),
        columns_(bind(spreader.plan, table, input_)),
        file_number_(file_number) {
    const OperatorPlan& plan = spreader.plan;
    const OperatorKind& kind = plan.kind();
    repeats_key_ =
        kind.value_repeats_key != nullptr &&
        kind.value_repeats_key(plan.op.batch().offsets.conf_or(kind.format_setting, "1"));
    if (table.role == Role::join_rows) {
      unindexed_ = to_.key;
      unindexed_.children.pop_back();
    }
  }

  void run() {
    for (Values row; input_.next(row);) {
      throw_if_stopped(spreader_.stop);
      try {
        normalize_key(spreader_.plan, columns_[0].type, row[0]);
        add_row(row);
      } catch (const Malformed& fault) {
        throw input_.misfit(row, fault);
      }
    }
  }

 private:
  void add_row(const Values& row) {
    const std::string& last = columns_.back().name;
    if (table_.role == Role::timers) {
      if (row[1].is_null()) throw Malformed("a timer has no time");
      add(row, Values(to_.value.children.size()));
    } else if (last == "map_value") {
      for (const Value& entry : parts_in(row[1])) {
        parts_in(entry.list()[0]);
        add({row[0], entry.list()[0]}, parts_in(entry.list()[1]));
      }
    } else if (last == "user_map_value") {
      add({row[0], row[1]}, row[2].list());
    } else if (last == "list_value") {
      for (const Value& item : parts_in(row[1])) add(row[0].list(), parts_in(item));
    } else {
      add(row[0].list(), row[1].list());
    }
  }

  // Spark evicts by the time in the key, and joins by the one in the row.
  void require_same_time(const Values& key, const Values& value) const {
    const std::vector<Field>& fields = to_.value.children;
    const auto time = std::ranges::find_if(fields, &Field::is_event_time);
    if (std::ranges::count_if(fields, &Field::is_event_time) != 1 ||
        time->type.kind != TypeKind::timestamp)
      return;
    const Value& own = value[static_cast<std::size_t>(time - fields.begin())];
    if (!own.is_null() && own != key.back())
      throw Malformed("the time in the key is not that of value." + time->name);
  }

  // Spark finds such a row by its key, and then goes by what its value says.
  void require_same_key(const Values& key, const Values& value) const {
    const std::vector<Field>& fields = to_.value.children;
    const auto require = [&](std::size_t part, Value repeated, const std::string& name) {
      const Field& field = to_.key.children[part];
      normalize_key(spreader_.plan, field.type, repeated);
      std::array<std::string, 2> bytes;
      encode_row(struct_of({field}), {key[part]}, bytes[0], Nulls::anywhere);
      encode_row(struct_of({field}), {repeated}, bytes[1], Nulls::anywhere);
      if (bytes[0] != bytes[1])
        throw Malformed("key." + field.name + " differs from value." + name);
    };
    for (std::size_t part = 0; part < key.size(); ++part) {
      const Field& own = to_.key.children[part];
      const bool is_start = to_.key_form == KeyForm::prefix_scan && part + 1 == key.size();
      const auto twin = std::ranges::find_if(fields, [&](const Field& field) {
        return is_start ? field.is_session_window && !field.type.children.empty()
                        : field.name == own.name && same_layout(field.type, own.type);
      });
      if (twin == fields.end()) continue;
      const Value& repeated = value[static_cast<std::size_t>(twin - fields.begin())];
      require(part, is_start && !repeated.is_null() ? repeated.list()[0] : repeated,
              twin->name + (is_start ? ".start" : ""));
    }
  }

  void add(const Values& key, const Values& value) {
    const bool ends_in_own_field = table_.role == Role::join_rows || to_.key_form != KeyForm::plain;
    if (ends_in_own_field && key.back().is_null())
      throw Malformed("key." + to_.key.children.back().name + " cannot be null");
    if (to_.key_form == KeyForm::timestamp_last) require_same_time(key, value);
    if (repeats_key_) require_same_key(key, value);
    bare_key_.clear();
    encode_row(to_.key, key, bare_key_);
    std::uint64_t order = std::uint64_t{file_number_} << 40U | added_++;
    if (table_.role == Role::join_rows) {
      if (key.back().integer() < 0) throw Malformed("key.index cannot be negative");
      order = static_cast<std::uint64_t>(key.back().integer());
    }
    value_.clear();
    append_be(value_, order);
    append_le(value_, Origin{static_cast<std::uint64_t>(input_.position()) & 0xFF'FFFF'FFFFU,
                             file_number_ & 0xFF'FFFFU});
    encode_row(to_.value, value, value_);

    const OperatorPlan& plan = spreader_.plan;
    Outcome::OfOperator& outcome = spreader_.outcome;
    const bool is_deleted = spreader_.deletions != nullptr &&
                            spreader_.deletions->matches(table_, bare_key_, outcome.keys_found);
    ++(is_deleted ? outcome.deleted : outcome.imported);
    if (is_deleted) return;
    key_.clear();
    append_be(key_, static_cast<std::uint16_t>(&table_ - plan.tables.data()));
    key_ += table_.role == Role::join_rows
                ? copy_fields(RowView(bare_key_, key.size()), 0, unindexed_, part_)
                : ByteView(bare_key_);
    const int partition =
        partition_of(table_.to.placement.hash(to_.key, bare_key_), plan.partitions);
    spreader_.sorter.add(bucket_of(plan, partition), key_, value_);
  }

  const Spreader& spreader_;
  const Table& table_;
  const RowEncoding& to_;
  BoundInput input_;
  std::vector<Field> columns_;
  std::size_t file_number_;
  bool repeats_key_ = false;
  DataType unindexed_;
  std::uint64_t added_ = 0;
  std::string bare_key_;
  std::string part_;
  std::string key_;
  std::string value_;
};

}  // namespace

void check_columns(const OperatorPlan& plan, const Table& table, const InputSource& source) {
  BoundInput input(source);
  bind(plan, table, input);
}

void Spreader::spread_import(const Table& table, const InputSource& source,
                             std::size_t file_number) const {
  ImportSpreader(*this, table, source, file_number).run();
}

}  // namespace statekeep::rewriting
