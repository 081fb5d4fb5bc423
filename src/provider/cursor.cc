#include "provider/cursor.h"

namespace statekeep::provider {

Cursor::Cursor(const std::shared_ptr<engine::Handle>& handle, Family family, ByteView begin,
               std::optional<ByteView> end)
    : handle_(handle),
      family_(family),
      is_ordered_(true),
      is_sweep_(begin.empty() && !end),
      next_key_(begin),
      end_(end),
      is_paused_(true),
      charge_(handle->history().budget()) {}

Cursor::Cursor(const std::shared_ptr<engine::Handle>& handle)
    : handle_(handle), live_(engine::iterate_in_any_order(handle)), charge_(nullptr) {}

Cursor::Cursor(const std::shared_ptr<engine::Handle>& handle, const std::vector<std::string>& keys)
    : handle_(handle), charge_(handle->history().budget()) {
  for (const std::string& key : keys) freeze(key, handle_->get(key, {}));
}

void Cursor::freeze(ByteView key, std::optional<ByteView> value) {
  constexpr std::size_t bytes_of_a_node = 128;
  if (frozen_.contains(key)) return;
  charge_.budget()->retrying(
      [&] { charge_.add(bytes_of_a_node + key.size() + value.value_or(ByteView()).size()); });
  frozen_.emplace(key, value);
}

void Cursor::before_write(Family family, ByteView key) {
  if (family == family_ && key >= next_key_ && (!end_ || key < *end_)) {
    freeze(key, handle_->get(key, family));
  }
}

void Cursor::pause() {
  if (!is_ordered_ || !live_) return;
  is_paused_ = true;
  waiting_.reset();
  live_.reset();
}

std::optional<KeyValue> Cursor::next() {
  if (std::exchange(is_paused_, false)) {
    engine::KeyRange rest = handle_->range(next_key_, end_, family_);
    rest.is_sweep = is_sweep_;
    live_ = engine::iterate_in_order(handle_, std::move(rest));
  }
  while (true) {
    if (live_ && !waiting_) waiting_ = live_->next();
    if (!waiting_) live_.reset();
    std::optional<KeyValue> row;
    if (frozen_.empty() || (waiting_ && waiting_->key < frozen_.begin()->first)) {
      row = std::exchange(waiting_, std::nullopt);
      if (!row) return std::nullopt;
    } else {
      given_ = frozen_.extract(frozen_.begin());
      if (waiting_ && waiting_->key == given_.key()) waiting_.reset();
      if (given_.mapped()) row = {given_.key(), *given_.mapped()};
    }
    if (is_ordered_) next_key_.assign(row ? row->key : ByteView(given_.key())) += '\0';
    if (row) return row;
  }
}

}  // namespace statekeep::provider
