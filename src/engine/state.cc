#include "engine/state.h"

namespace statekeep::engine {

void State::drop_layers(const Layer* kept) {
  if (flushed) disk = flushed;
  std::erase_if(layers, [&](const auto& layer) { return layer.get() != kept; });
}

void State::count(ByteView key, int change) {
  if (change == 0) return;
  const FamilyEntry* family = families.with_id(family_of(key));
  (family != nullptr && family->internal ? counts.internal : counts.visible) += change;
}

// An uncounted row was counted as if the disk did not have its key.
void State::settle_counts() {
  if (!has_uncounted_rows) return;
  std::vector<SortEntry> rows;
  rows.reserve(open_layer->size());
  for (RowArena::Position at; Row* row = open_layer->table().next(at);) {
    if ((row->flags & uncounted) != 0) rows.push_back({.row = row});
  }
  sort_by_key(rows);
  const KeyCounts before = counts;
  try {
    disk->find_keys(rows, [this](const Row& row) { count(row.key(), -1); });
  } catch (...) {
    counts = before;
    throw;
  }
  for (const SortEntry& entry : rows) entry.row->flags &= tombstone;
  has_uncounted_rows = false;
}

DraftWriter::DraftWriter(State& draft, const std::shared_ptr<Budget>& budget, bool has_database)
    : draft_(draft), has_database_(has_database) {
  if (draft.open_layer != nullptr) return;
  draft.open_layer = draft.layers.emplace_back(std::make_shared<Layer>(budget, has_database)).get();
  draft.open_layer->expect_rows(std::ranges::min(draft.recent_batch_rows));
}

void DraftWriter::put(ByteView key, Hash hash, ByteView value, std::optional<bool> on_disk) {
  write(key, hash, value, on_disk);
}

void DraftWriter::remove(ByteView key, Hash hash, std::optional<bool> on_disk) {
  write(key, hash, std::nullopt, on_disk);
}

void DraftWriter::write(ByteView key, Hash hash, std::optional<ByteView> value,
                        std::optional<bool> on_disk) {
  Layer& layer = *draft_.open_layer;
  Row* own = layer.table().find(key, hash);
  const Row* newest = own != nullptr ? own : find_newest(draft_.closed_layers(), key, hash);
  if (newest == nullptr && draft_.disk && !on_disk && draft_.counts_each_write) {
    std::string ignored;
    on_disk = draft_.disk->get(key, ignored);
  }
  const bool unknown = newest == nullptr && draft_.disk && !on_disk;
  const bool existed = newest != nullptr ? is_live(newest) : on_disk.value_or(false);
  if (!value && !existed && !unknown) return;

  if (!value && !has_database_ && draft_.layers.size() == 1) {
    layer.erase(own, hash);
  } else {
    const bool waits = unknown || (own != nullptr && (own->flags & uncounted) != 0);
    layer.write(own, key, hash, value.value_or(ByteView()),
                (value ? 0 : tombstone) | (waits ? uncounted : 0), draft_.stamp);
    draft_.has_uncounted_rows |= waits;
  }
  draft_.count(key, (value ? 1 : 0) - (existed ? 1 : 0));
}

bool DraftWriter::merge(ByteView key, Hash hash, ByteView delimiter, ByteView item,
                        std::size_t size_max) {
  Layer& layer = *draft_.open_layer;
  Row* own = layer.table().find(key, hash);
  const Row* newest = own != nullptr ? own : find_newest(draft_.closed_layers(), key, hash);
  std::string from_disk;
  const bool on_disk = newest == nullptr && draft_.disk && draft_.disk->get(key, from_disk);
  if (!is_live(newest) && !on_disk) {
    put(key, hash, item, false);
    return true;
  }
  const ByteView old = on_disk ? from_disk : newest->value();
  const std::size_t size = old.size() + delimiter.size() + item.size();
  if (size > size_max) return false;
  char* value = layer.reshape(own, key, hash, size, own != nullptr ? own->flags : 0U, draft_.stamp)
                    ->value_bytes();
  if (own == nullptr) copy_bytes(value, old);
  copy_bytes(copy_bytes(value + old.size(), delimiter), item);
  return true;
}

}  // namespace statekeep::engine
