#include "import/bound_input.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "rows/values.h"

namespace statekeep {

BoundInput::BoundInput(const InputSource& source) : blame_(source.blame()), input_(source.open()) {}

bool BoundInput::has_column(std::string_view name) const {
  return std::ranges::count(input_->columns(), name, to_lower) > 0;
}

// Finds slots by a column's name. Exact names come first, since fields may differ only by case.
class BoundInput::SlotNames {
 public:
  explicit SlotNames(std::vector<Slot>& slots) {
    for (Slot& slot : slots) {
      exact_[0].emplace(slot.name, &slot);
      exact_[1].emplace(slot.type.name, &slot);
      lowered_[0].emplace(to_lower(slot.name), &slot);
      lowered_[1].emplace(to_lower(slot.type.name), &slot);
    }
  }

  Slot* find(const std::string& name) const {
    Slot* slot = find_in(exact_, name, name);
    return slot != nullptr ? slot : find_in(lowered_, to_lower(name), name);
  }

 private:
  /// By their full names, and by their fields' own.
  using Names = std::array<std::multimap<std::string, Slot*>, 2>;

  static Slot* find_in(const Names& names, const std::string& wanted, const std::string& given) {
    for (const auto& slots : names) {
      const auto [first, end] = slots.equal_range(wanted);
      if (first == end) continue;
      if (std::next(first) == end) return first->second;
      throw Malformed(fmt::format("the column {} may be {} or {}; give it one of those names",
                                  excerpt(given), first->second->name,
                                  std::next(first)->second->name));
    }
    return nullptr;
  }

  Names exact_;
  Names lowered_;
};

bool BoundInput::is_ignored(const std::string& name, Needs needs) const {
  const std::string lower = to_lower(name);
  if (lower == "partition_id") return true;
  const std::string start = lower.substr(0, lower.find('.'));
  if (needs == Needs::some_key_fields)
    return lower.starts_with("value.") || start == "list_value" || start == "map_value";
  return std::ranges::any_of(wanted_, [&](const Field& column) {
    return column.name == lower && column.type.kind == TypeKind::structure &&
           column.type.children.empty();
  });
}

std::set<std::size_t> BoundInput::bind_mapped(
    const SlotNames& names, const std::map<std::string, std::string>& mapping) const {
  const std::vector<std::string>& columns = input_->columns();
  std::set<std::size_t> taken;
  for (const auto& [field, column] : mapping) {
    Slot* slot = names.find(field);
    if (slot == nullptr)
      throw Malformed("the mapping names " + excerpt(field) + ", which is no field");
    const std::string full = slot->name.substr(0, slot->name.find('.') + 1) + column;
    auto found = std::ranges::find(columns, to_lower(column), to_lower);
    if (found == columns.end()) found = std::ranges::find(columns, to_lower(full), to_lower);
    if (found == columns.end())
      throw Malformed("the mapping's column " + excerpt(column) + " is missing");
    slot->column = *taken.insert(static_cast<std::size_t>(found - columns.begin())).first;
  }
  return taken;
}

void BoundInput::add_slots(const std::vector<Field>& wanted) {
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (!is_opened_column(wanted[i].name)) {
      slots_.push_back({i, std::nullopt, wanted[i].name, wanted[i]});
      continue;
    }
    const std::vector<std::string> fields = distinct_names(wanted[i].type);
    for (std::size_t field = 0; field < fields.size(); ++field) {
      slots_.push_back(
          {i, field, wanted[i].name + "." + fields[field], wanted[i].type.children[field]});
      slots_.back().type.name = fields[field];
    }
  }
}

void BoundInput::bind(const std::vector<Field>& wanted, Needs needs, const std::string& advice,
                      const std::map<std::string, std::string>& mapping) {
  wanted_ = wanted;
  add_slots(wanted);
  std::vector<std::string> names;
  names.reserve(slots_.size());
  for (const Slot& slot : slots_) names.push_back(slot.name);

  Blame blame = blame_;
  blame.next_step = fmt::format("the columns are {}{}", join(names, ", "), advice);
  const std::vector<std::string>& columns = input_->columns();
  const bool is_export = std::ranges::any_of(
      columns, [](const std::string& name) { return to_lower(name).starts_with("key."); });
  const SlotNames slot_names(slots_);
  parse_file(blame, [&] {
    const std::set<std::size_t> mapped =
        columns.empty() ? std::set<std::size_t>() : bind_mapped(slot_names, mapping);
    for (std::size_t column = 0; column < columns.size(); ++column) {
      if (mapped.contains(column)) continue;
      // In an export it is where the row was stored, even if a field has that name too.
      if (is_export && to_lower(columns[column]) == "partition_id") continue;
      Slot* slot = slot_names.find(columns[column]);
      if (slot == nullptr && is_ignored(columns[column], needs)) continue;
      if (slot == nullptr) {
        throw Malformed(fmt::format("the state has no column {}{}", excerpt(columns[column]),
                                    column == 0 ? input_->advice_on_unknown_first_column() : ""));
      }
      if (slot->column) throw Malformed("the column " + excerpt(slot->name) + " is given twice");
      slot->column = column;
    }
    if (columns.empty()) return;
    if (needs == Needs::some_key_fields && given_fields().empty())
      throw Malformed("no column is a field of the key");
    for (const Slot& slot : slots_) {
      if (needs == Needs::all_columns && !slot.column && slot.type.type.kind != TypeKind::null) {
        throw Malformed("the column " + excerpt(slot.name) + " is missing" +
                        input_->advice_on_missing_column());
      }
    }
  });
}

std::vector<std::size_t> BoundInput::given_fields() const {
  std::vector<std::size_t> fields;
  for (const Slot& slot : slots_) {
    if (slot.wanted == 0 && slot.field && slot.column) fields.push_back(*slot.field);
  }
  return fields;
}

bool BoundInput::next(Values& row) {
  const Slot* reading = nullptr;
  try {
    if (!input_->next()) return false;
    row.clear();
    auto slot = slots_.begin();
    for (std::size_t i = 0; i < wanted_.size(); ++i) {
      Values fields;
      fields.reserve(wanted_[i].type.children.size());
      for (; slot != slots_.end() && slot->wanted == i; ++slot) {
        reading = &*slot;
        fields.push_back(slot->column ? input_->value(*slot->column, slot->type.type) : Value());
      }
      const bool is_whole = reading != nullptr && reading->wanted == i && !reading->field;
      row.push_back(is_whole ? std::move(fields[0]) : Value(std::move(fields)));
    }
    return true;
  } catch (const Malformed& fault) {
    throw fault_in_row(reading == nullptr ? "" : reading->name, fault.what());
  }
}

Error BoundInput::misfit(const Values& row, const Malformed& fault) const {
  for (const Slot& slot : slots_) {
    try {
      std::string ignored;
      const Value& value = slot.field ? row[slot.wanted].list()[*slot.field] : row[slot.wanted];
      if (slot.column) encode_row(struct_of({slot.type}), {value}, ignored);
    } catch (const Malformed& own) {
      return fault_in_row(slot.name, std::string(own.what()).substr(slot.type.name.size() + 1));
    }
  }
  return fault_in_row("", fault.what());
}

Error BoundInput::fault_in_row(const std::string& column, const std::string& cause) const {
  return blamed(blame_, Malformed(fmt::format("row {}{}{}: {}", position(),
                                              column.empty() ? "" : ", column ", column, cause)));
}

}  // namespace statekeep
