#include "rewrite/uncommitted_changes.h"

#include "rewrite/sorted_rows.h"
#include "rewrite/spreading.h"
#include "rows/unsafe_row.h"

namespace statekeep::rewriting {
namespace {

const Table& table_of(const OperatorPlan& plan, const Record& sorted) {
  return plan.tables.at(load_be<std::uint16_t>(sorted.key.data()));
}

// Calls visit(table, key, before, after) for each row that differs. Imported rows are passed over.
template <class Visit>
void compare(const OperatorPlan& plan, SortedRows& before, SortedRows& after, bool of_kept_tables,
             const Visit& visit) {
  const auto next_of = [&](SortedRows& rows) {
    const Record* row = rows.next();
    while (row != nullptr && table_of(plan, *row).is_kept != of_kept_tables) row = rows.next();
    return row;
  };
  const Record* old_row = next_of(before);
  const Record* new_row = next_of(after);
  while (old_row != nullptr || new_row != nullptr) {
    const bool has_old = new_row == nullptr || (old_row != nullptr && old_row->key <= new_row->key);
    const bool has_new = old_row == nullptr || (new_row != nullptr && new_row->key <= old_row->key);
    const Record& row = has_old ? *old_row : *new_row;
    const auto old_value = has_old ? std::optional(old_row->value) : std::nullopt;
    const auto new_value = has_new ? std::optional(new_row->value) : std::nullopt;
    if (old_value != new_value)
      visit(table_of(plan, row), row.key.substr(table_tag_size), old_value, new_value);
    if (has_old) old_row = next_of(before);
    if (has_new) new_row = next_of(after);
  }
}

}  // namespace

UncommittedChanges::UncommittedChanges(const OperatorPlan& plan, int partition,
                                       const std::vector<Run>& runs, std::uint64_t buffer_bytes,
                                       bool has_replaced_rows)
    : plan_(plan), partition_(partition), runs_(runs), buffer_bytes_(buffer_bytes) {
  if (!has_replaced_rows) return;
  for (std::size_t i = 0; i < plan.tables.size(); ++i) {
    if (plan.tables[i].import == nullptr) continue;
    std::vector<const Table*> tables = plan.derived_from(plan.tables[i]);
    tables.push_back(&plan.tables[i]);
    for (const Table* table : tables) {
      DataType columns = table->to.placement.grouping_type(table->to.encoding.key);
      columns.children.resize(table->to.placement.columns);
      readers_.emplace(table, KeyReader{i, RowDecoder(table->to.encoding), std::move(columns)});
    }
  }
  const Bucket replaced = bucket_of(plan, partition, Rows::replaced);
  {
    SortedRows before(plan, runs, replaced, buffer_bytes / 2);
    SortedRows after(plan, runs, bucket_of(plan, partition, Rows::replaced_uncommitted),
                     buffer_bytes / 2);
    compare(plan, before, after, false, [&](const Table& table, ByteView key, auto old, auto now) {
      groups_[group_of(table, key)].changes.push_back({&table, std::string(key),
                                                       std::optional<std::string>(old),
                                                       std::optional<std::string>(now)});
    });
  }
  if (groups_.empty()) return;
  for (Merge rows(runs, replaced, buffer_bytes); const Record* row = rows.next();) {
    const ByteView key = row->key.substr(table_tag_size);
    const auto group = groups_.find(group_of(table_of(plan, *row), key));
    if (group != groups_.end()) group->second.in_source.add({key, row->value});
  }
}

const std::string& UncommittedChanges::group_of(const Table& table, ByteView stored_key) {
  KeyReader& reader = readers_.at(&table);
  const DataType& type = table.to.encoding.key;
  const Placement& placement = table.to.placement;
  reader.decoder.release();
  const ByteView key = reader.decoder.key(stored_key.substr(table.prefix.size()));
  const RowView grouping(placement.grouping_key(type, key),
                         placement.grouping_type(type).children.size());
  group_.clear();
  append_be(group_, static_cast<std::uint16_t>(reader.imported_table));
  return group_ += copy_fields(grouping, 0, reader.grouping_columns, row_);
}

void UncommittedChanges::note_imported(const Table& table, const Record& row) {
  if (groups_.empty()) return;
  const auto group = groups_.find(group_of(table, row.key));
  if (group != groups_.end()) group->second.imported.add(row);
}

std::int64_t UncommittedChanges::write_to(UncommittedWriter& out) {
  SortedRows before(plan_, runs_, bucket_of(plan_, partition_), buffer_bytes_ / 2);
  SortedRows after(plan_, runs_, bucket_of(plan_, partition_, Rows::kept_uncommitted),
                   buffer_bytes_ / 2);
  compare(plan_, before, after, true, [&](const Table& table, ByteView key, auto old, auto now) {
    out.change(table, key, old, now);
  });
  std::int64_t overridden = 0;
  for (const auto& [key, group] : groups_) {
    if (group.imported != group.in_source) {
      ++overridden;
      continue;
    }
    for (const Change& change : group.changes)
      out.change(*change.table, change.key, change.before, change.after);
  }
  return overridden;
}

}  // namespace statekeep::rewriting
