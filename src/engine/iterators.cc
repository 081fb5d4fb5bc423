#include "engine/iterators.h"

namespace statekeep::engine {
namespace {

// Merges the layers and the disk. All it relies on between calls is the last key, so it finds its
// place again in whatever has changed.
class OrderedIterator final : public RowIterator {
 public:
  OrderedIterator(std::shared_ptr<Handle> handle, KeyRange range)
      : handle_(std::move(handle)),
        next_key_(std::move(range.begin)),
        end_(std::move(range.end)),
        is_sweep_(range.is_sweep) {}

  std::optional<KeyValue> next() override {
    return handle_->history().locked([this]() -> std::optional<KeyValue> {
      const State& state = handle_->state();
      if (finished_) return std::nullopt;
      find_places(state);
      while (const auto step = take_least(state)) {
        if (!*step) continue;
        const ByteView key = ByteView(next_key_).substr(0, next_key_.size() - 1);
        return KeyValue{key.substr(handle_->prefix_size()), value_ = handle_->plain(key, value_)};
      }
      finished_ = true;
      disk_cursor_.reset();
      disk_.reset();
      return std::nullopt;
    });
  }

 private:
  struct LayerPlace {
    std::uint64_t edition = 0;
    RowOrder::Place place;
  };

  void find_places(const State& state) {
    places_.resize(state.layers.size());
    for (std::size_t i = 0; i < places_.size(); ++i) {
      Layer& layer = *state.layers[i];
      const RowOrder& order = layer.order();
      if (places_[i].edition != layer.order_edition())
        places_[i] = {layer.order_edition(), order.find(next_key_)};
    }
    if (disk_ == state.disk) return;
    disk_cursor_.reset();
    disk_.reset();
    if (state.disk) disk_cursor_ = state.disk->scan({next_key_, end_, is_sweep_});
    disk_ = state.disk;
  }

  // Steps past the least key, and says whether it is live; nothing at the end.
  std::optional<bool> take_least(const State& state) {
    const auto on_disk = disk_cursor_ ? disk_cursor_->row() : std::nullopt;
    std::optional<KeyValue> least = on_disk;
    bool live = true;
    for (std::size_t i = 0; i < places_.size(); ++i) {
      const Row* row = state.layers[i]->order().at(places_[i].place);
      if (row == nullptr || (least && row->key() > least->key)) continue;
      least = {row->key(), row->value()};
      live = is_live(row);
    }
    if (!least || (end_ && least->key >= *end_)) return std::nullopt;

    value_ = least->value;
    next_key_ = least->key;
    if (on_disk && on_disk->key == next_key_) disk_cursor_->advance();
    for (std::size_t i = 0; i < places_.size(); ++i) {
      const RowOrder& order = state.layers[i]->order();
      const Row* row = order.at(places_[i].place);
      if (row == nullptr || row->key() != next_key_) continue;
      places_[i].place = order.after(places_[i].place);
      order.prefetch_beyond(places_[i].place);
    }
    next_key_ += '\0';
    return live;
  }

  std::shared_ptr<Handle> handle_;
  std::string next_key_;  ///< The least key not yet passed: after a row, its key and a zero byte.
  std::optional<std::string> end_;
  bool is_sweep_;
  bool finished_ = false;
  std::string value_;
  std::vector<LayerPlace> places_;
  std::shared_ptr<const DiskRows> disk_;
  std::unique_ptr<DiskCursor> disk_cursor_;
};

// Walks the layers that can no longer change, in memory order, then a copy of the keys that only
// the draft had. A row that the draft has since rewritten is looked up there.
class UnorderedIterator final : public RowIterator {
 public:
  explicit UnorderedIterator(std::shared_ptr<Handle> handle) : handle_(std::move(handle)) {
    History& history = handle_->history();
    history.locked([&] {
      const State& state = handle_->state();
      if (state.open_layer != nullptr) draft_keys_ = keys_new_in(state, history.budget());
      layers_.assign(state.closed_layers().begin(), state.closed_layers().end());
      was_draft_ = state.is_draft;
    });
  }
  ~UnorderedIterator() override {
    const std::scoped_lock lock(handle_->history().mutex());
    layers_.clear();
  }
  UnorderedIterator(const UnorderedIterator&) = delete;
  UnorderedIterator& operator=(const UnorderedIterator&) = delete;

  std::optional<KeyValue> next() override {
    const std::scoped_lock lock(handle_->history().mutex());
    const State& state = handle_->state();
    while (const Row* row = rows_.next(layers_)) {
      const Row* now = is_live(row) ? as_it_is_now(state, row) : nullptr;
      if (is_live(now)) return copy_of(*now);
    }
    layers_.clear();
    while (const Row* key = draft_keys_ ? draft_keys_->next(draft_position_) : nullptr) {
      const Row* row = find_newest(state.layers, key->key(), RowTable::hash(key->key()));
      if (is_live(row)) return copy_of(*row);
    }
    draft_keys_.reset();
    return std::nullopt;
  }

 private:
  static std::unique_ptr<RowArena> keys_new_in(const State& draft,
                                               const std::shared_ptr<Budget>& budget) {
    auto keys = std::make_unique<RowArena>(budget);
    for (RowArena::Position at; const Row* row = draft.open_layer->table().next(at);) {
      const ByteView key = row->key();
      if (is_live(row) && !is_live(find_newest(draft.closed_layers(), key, RowTable::hash(key)))) {
        copy_bytes(keys->allocate(key.size(), 0)->bytes(), key);
      }
    }
    return keys;
  }

  const Row* as_it_is_now(const State& state, const Row* row) const {
    if (!was_draft_ || (state.is_draft && state.open_layer == nullptr)) return row;
    const Hash hash = RowTable::hash(row->key());
    if (!state.is_draft) return find_newest(state.layers, row->key(), hash);
    const Row* rewritten = state.open_layer->table().find(row->key(), hash);
    return rewritten != nullptr ? rewritten : row;
  }

  KeyValue copy_of(const Row& row) {
    const ByteView bytes = copy_.assign(row.key()).append(handle_->plain(row.key(), row.value()));
    return {bytes.substr(0, row.key_size), bytes.substr(row.key_size)};
  }

  std::shared_ptr<Handle> handle_;
  bool was_draft_ = false;
  Layers layers_;
  NewestRows rows_;
  std::unique_ptr<RowArena> draft_keys_;
  RowArena::Position draft_position_;
  std::string copy_;
};

}  // namespace

std::unique_ptr<RowIterator> iterate_in_order(std::shared_ptr<Handle> handle, KeyRange range) {
  return std::make_unique<OrderedIterator>(std::move(handle), std::move(range));
}

std::unique_ptr<RowIterator> iterate_in_any_order(std::shared_ptr<Handle> handle) {
  return std::make_unique<UnorderedIterator>(std::move(handle));
}

std::optional<std::string> end_of_prefix(ByteView prefix) {
  std::string end(prefix.substr(0, prefix.find_last_not_of('\xFF') + 1));
  if (end.empty()) return std::nullopt;
  end.back() = static_cast<char>(static_cast<unsigned char>(end.back()) + 1);
  return end;
}

}  // namespace statekeep::engine
