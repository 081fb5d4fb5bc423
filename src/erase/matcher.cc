#include "erase/matcher.h"

#include <algorithm>

#include "rows/unsafe_row.h"

namespace statekeep::erasing {

Matcher::Matcher(const OperatorSelection& op, std::size_t store, const StoreFolder& folder,
                 const FamilyMap& families)
    : op_(op), checksums_(folder.row_checksums), has_families_(has_column_families(op.plan->op)) {
  for (std::size_t i = 0; i < op.plan->tables.size(); ++i) {
    Table table = op.plan->tables[i];
    const auto family = families.by_name.find(table.name);
    if (table.store != store || (has_families_ && family == families.by_name.end())) continue;
    table.prefix.clear();
    if (has_families_) append_le(table.prefix, family->second.id);
    routes_.try_emplace(has_families_ ? family->second.id : 0, std::move(table), op.of_rows[i]);
  }
}

Matcher::Match Matcher::match(const Record& record) {
  const auto found = routes_.find(has_families_ ? family_of(record.key) : 0);
  if (found == routes_.end())
    throw Malformed("it has rows of a column family that no zip names", condition::families_lost);
  route_ = &found->second;
  route_->decoder.release();
  const Table::Side& side = table().from;
  const DataType& key_type = side.encoding.key;
  key_ = route_->decoder.key(record.key.substr(table().prefix.size()));
  const RowView grouping(side.placement.grouping_key(key_type, key_),
                         side.placement.grouping_type(key_type).children.size());
  if (side.placement.columns != op_.group_type.children.size())
    throw Malformed("its tables do not share a grouping key");
  copy_fields(grouping, 0, op_.group_type, group_);

  for (const Probe& probe : op_.of_groups) {
    if (probe.matches(op_.group_type, group_, {}, {})) return Match::group;
  }
  bool needs_value = false;
  for (const Probe& probe : route_->probes) {
    needs_value = needs_value || probe.needs_value();
    if (!probe.needs_value() && probe.matches(key_type, key_, {}, {})) return Match::row;
  }
  return needs_value && record.type != RecordType::remove &&
                 std::ranges::any_of(items_of(record.value), &Item::matches)
             ? Match::row
             : Match::none;
}

std::vector<Matcher::Item> Matcher::items_of(ByteView stored_value) {
  const RowEncoding& encoding = table().from.encoding;
  std::vector<Item> items;
  ByteView rest = checksums_.plain(stored_value, buffer_);
  if (!encoding.is_list) items.push_back({rest, route_->decoder.value(rest)});
  while (encoding.is_list && !rest.empty()) {
    const ByteView before = rest;
    const ByteView bare = route_->decoder.next_item(rest);
    const std::size_t delimiter = rest.empty() ? 0 : encoding.merge_delimiter.size();
    items.push_back({before.substr(0, before.size() - rest.size() - delimiter), bare});
  }
  for (Item& item : items) {
    item.matches = std::ranges::any_of(route_->probes, [&](const Probe& probe) {
      return probe.matches(encoding.key, key_, encoding.value, item.bare);
    });
  }
  return items;
}

const Table* Matcher::table_named(const std::string& name) const {
  for (const auto& [id, route] : routes_) {
    if (route.table.name == name) return &route.table;
  }
  return nullptr;
}

}  // namespace statekeep::erasing
