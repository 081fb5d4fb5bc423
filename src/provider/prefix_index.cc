#include "provider/prefix_index.h"

#include "engine/iterators.h"
#include "engine/store_core.h"
#include "rows/unsafe_row.h"

namespace statekeep::provider {
namespace {

void start_entry(std::string& entry, ByteView prefix_row) {
  entry.clear();
  append_le(entry, static_cast<std::uint32_t>(prefix_row.size()));
  entry += prefix_row;
}

}  // namespace

PrefixIndex::Shape::Shape(DataType key, std::size_t columns)
    : key_fields(key.children.size()), prefix(std::move(key)) {
  if (columns > key_fields) throw Malformed("a key's prefix has more columns than the key");
  prefix.children.resize(columns);
}

PrefixIndex::PrefixIndex(Shape shape, const std::shared_ptr<engine::Handle>& rows)
    : shape_(std::move(shape)),
      folder_(rows->core().context().folder.path),
      budget_(rows->history().budget()),
      entries_(budget_, false),
      doubted_(std::make_unique<engine::Layer>(budget_, false)) {
  for (const auto all = engine::iterate_in_any_order(rows); const auto row = all->next();)
    insert(entries_, entry_of(row->key));
}

ByteView PrefixIndex::entry_of(ByteView key) {
  start_entry(entry_, parse_file({folder_, condition::bad_key_row}, [&] {
                return copy_fields(RowView(key, shape_.key_fields), 0, shape_.prefix, prefix_);
              }));
  return entry_ += key;
}

void PrefixIndex::insert(engine::Layer& layer, ByteView key) {
  const engine::Hash hash = RowTable::hash(key);
  if (layer.table().find(key, hash) == nullptr)
    budget_->retrying([&] { layer.write(nullptr, key, hash, {}, 0, 0); });
}

void PrefixIndex::clear_out(engine::Handle& handle) {
  for (RowArena::Position at; const Row* doubted = doubted_->table().next(at);) {
    if (handle.get(doubted->key(), {})) continue;
    const ByteView entry = entry_of(doubted->key());
    const engine::Hash hash = RowTable::hash(entry);
    if (Row* row = entries_.table().find(entry, hash)) entries_.erase(row, hash);
  }
  doubted_ = budget_->retrying([&] { return std::make_unique<engine::Layer>(budget_, false); });
}

// Two attempts at one version have the same number, and other stamps.
engine::Stamp PrefixIndex::join(engine::Handle& handle) {
  engine::History& history = handle.history();
  const auto [own, base] =
      history.locked([&] { return std::pair(handle.state().stamp, history.head()->stamp); });
  const bool writes = handle.is_open();
  const std::scoped_lock lock(mutex_);
  if (writes && users_.count(base) == users_.size()) clear_out(handle);
  return *users_.insert(own);
}

void PrefixIndex::leave(engine::Stamp shown) {
  const std::scoped_lock lock(mutex_);
  users_.erase(users_.find(shown));
}

void PrefixIndex::add(ByteView key) {
  const std::scoped_lock lock(mutex_);
  const std::size_t before = entries_.size();
  insert(entries_, entry_of(key));
  if (entries_.size() > before) insert(*doubted_, key);  // Its transaction may abort.
}

void PrefixIndex::doubt(ByteView key) {
  const std::scoped_lock lock(mutex_);
  insert(*doubted_, key);
}

std::vector<std::string> PrefixIndex::keys_with(ByteView prefix_row) {
  const std::scoped_lock lock(mutex_);
  start_entry(entry_, prefix_row);
  const engine::RowOrder& order = *budget_->retrying([&] { return &entries_.order(); });
  std::vector<std::string> keys;
  for (auto place = order.find(entry_); const Row* row = order.at(place);
       place = order.after(place)) {
    if (!row->key().starts_with(entry_)) break;
    keys.emplace_back(row->key().substr(entry_.size()));
  }
  return keys;
}

}  // namespace statekeep::provider
