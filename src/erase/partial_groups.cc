#include "erase/partial_groups.h"

#include <algorithm>

#include "rewrite/spreading.h"
#include "rows/unsafe_row.h"

namespace statekeep::erasing {
namespace {

using rewriting::Role;
using rewriting::TableWriter;

struct JoinRow {
  std::string stored_key;
  std::string value;  ///< Bare.
  bool matches = false;
};

// The rows of each join key, by their indexes.
using JoinRows = std::map<std::pair<const Table*, std::string>, std::map<std::int64_t, JoinRow>>;

TableWriter::Emit into(Rows& rows) {
  return [&rows](const Table& /*table*/, const Record& row) {
    rows.insert_or_assign(std::string(row.key), std::string(row.value));
  };
}

void renumber(const OperatorPlan& plan, const JoinRows& join_rows, Rows& rows,
              std::vector<Shrinkage>& shrunk) {
  for (const auto& [place, by_index] : join_rows) {
    if (std::ranges::none_of(by_index, [](const auto& row) { return row.second.matches; }))
      continue;
    const auto& [table, key] = place;
    Shrinkage& change = shrunk.emplace_back(table->name);
    change.before = {key, std::ssize(by_index)};
    change.after = {key};
    for (const auto& [index, row] : by_index) rows.erase(row.stored_key);
    TableWriter writer(plan, *table, into(rows));
    std::string buffer;
    for (const auto& [index, row] : by_index) {
      if (row.matches) continue;
      const auto number = static_cast<std::uint64_t>(change.after.count++);
      writer.put(key_with_index(*table, key, number, buffer), row.value);
    }
  }
}

}  // namespace

std::vector<Shrinkage> remove_matches(const OperatorPlan& plan, Matcher& matcher, Rows& rows) {
  const RowChecksums checksums = rewriting::target_checksums(plan);
  std::vector<Shrinkage> shrunk;
  JoinRows join_rows;
  std::string buffer;
  for (auto row = rows.begin(); row != rows.end();) {
    const bool matches = matcher.match({row->first, row->second}) != Matcher::Match::none;
    const Table& table = matcher.table();
    if (table.role == Role::join_rows) {
      const std::size_t fields = table.from.encoding.key.children.size();
      const auto index = RowView(matcher.bare_key(), fields)[fields - 1].as<std::int64_t>();
      join_rows[{&table, matcher.group()}][index] = {
          row->first, std::string(matcher.items_of(row->second).front().bare), matches};
    }
    if (!matches || table.role == Role::join_rows) {
      ++row;
      continue;
    }
    // The items that stay keep their bytes, since an older version may not know a newer Avro
    // schema.
    Shrinkage& change = shrunk.emplace_back(table.name);
    change.before.key = change.after.key = matcher.bare_key();
    const bool has_ttl = rewriting::has_ttl(plan, table);
    std::string kept;
    for (const Matcher::Item& item : matcher.items_of(row->second)) {
      change.before.add(table, item.bare, has_ttl);
      if (item.matches) continue;
      change.after.add(table, item.bare, has_ttl);
      if (!kept.empty()) kept += table.from.encoding.merge_delimiter;
      kept += checksums.are_present() ? checksums.protect_value(row->first, item.stored, buffer)
                                      : item.stored;
    }
    row->second = std::move(kept);
    row = change.after.count == 0 ? rows.erase(row) : std::next(row);
  }
  renumber(plan, join_rows, rows, shrunk);
  return shrunk;
}

void follow_shrinkage(const OperatorPlan& plan, const Matcher& matcher,
                      const std::vector<Shrinkage>& shrunk, Rows& rows) {
  const auto remove = [&rows](const Table& /*table*/, const Record& row) {
    rows.erase(std::string(row.key));
  };
  for (const Shrinkage& change : shrunk) {
    const Table& table = *plan.table_named(change.table);
    for (const Table* derived : plan.derived_from(table)) {
      const Table* here = matcher.table_named(derived->name);
      if (here == nullptr) continue;
      TableWriter(plan, *here, remove).derive(table, change.before);
      if (change.after.count > 0) TableWriter(plan, *here, into(rows)).derive(table, change.after);
    }
  }
}

}  // namespace statekeep::erasing
