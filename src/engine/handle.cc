#include "engine/handle.h"

#include <fmt/format.h>

#include "engine/iterators.h"

namespace statekeep::engine {

Handle::Handle(std::shared_ptr<StoreCore> core, std::shared_ptr<History> history)
    : core_(std::move(core)),
      history_(std::move(history)),
      has_families_(core_->context().options.column_families),
      checksums_(core_->context().folder.row_checksums) {}

Handle::~Handle() {
  abort();
  const std::scoped_lock lock(history_->mutex());
  state_.reset();
}

std::shared_ptr<Handle> Handle::for_head(std::shared_ptr<StoreCore> core,
                                         std::shared_ptr<History> history,
                                         const VersionId& version) {
  auto handle = std::make_shared<Handle>(std::move(core), std::move(history));
  const bool matches = handle->history_->locked([&] {
    handle->state_ = handle->history_->head();
    return handle->state_->version == version;
  });
  return matches ? handle : nullptr;
}

State& Handle::state() const {
  if (!state_) throw misuse_error("the transaction was aborted");
  return *state_;
}

bool Handle::is_open() const {
  return history_->locked([this] { return state_ && state_->is_draft; });
}

void Handle::check_family(Family family) const {
  if (has_families_ ? state().families.with_id(family.id) == nullptr : family != Family()) {
    throw misuse_error(fmt::format("this version of the store has no column family {}", family.id));
  }
}

ByteView Handle::stored_key(ByteView key, Family family, std::string& buffer) const {
  check_family(family);
  if (!has_families_) return key;
  buffer.clear();
  append_le(buffer, family.id);
  return buffer.append(key);
}

std::optional<ByteView> Handle::look_up(ByteView key, Hash hash, std::string& from_disk) {
  const State& rows = state();
  if (const Row* row = find_newest(rows.layers, key, hash)) {
    return is_live(row) ? std::optional(row->value()) : std::nullopt;
  }
  if (!rows.disk) return std::nullopt;
  disk_has_key_.reset();
  disk_key_ = key;
  disk_has_key_ = rows.disk->get(disk_key_, from_disk);
  return *disk_has_key_ ? std::optional<ByteView>(from_disk) : std::nullopt;
}

ByteView Handle::verified(ByteView key, ByteView stored) {
  return parse_file({core_->context().folder.path, condition::row_checksum_failed}, [&] {
    Record row{key, stored};
    checksums_.accept(row);
    return checksums_.plain(stored, plain_value_);
  });
}

// Values are copied out, since rows may go to disk as soon as the mutex is free.
std::optional<ByteView> Handle::get(ByteView key, Family family) {
  const std::scoped_lock lock(history_->mutex());
  const ByteView stored = stored_key(key, family, key_);
  const auto value = look_up(stored, RowTable::hash(stored), from_disk_);
  if (!value) return std::nullopt;
  return values_.assign(plain(stored, *value));
}

std::vector<std::optional<ByteView>> Handle::get_many(std::span<const ByteView> keys,
                                                      Family family) {
  const std::scoped_lock lock(history_->mutex());
  const Layers& layers = state().layers;
  std::vector<std::string> prefixed(has_families_ ? keys.size() : 1);
  RecordBlock wanted;
  wanted.reserve(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    wanted.emplace_back(stored_key(keys[i], family, prefixed[has_families_ ? i : 0]));
  }

  std::vector<std::optional<ByteView>> found;
  found.reserve(keys.size());
  std::string values;
  const auto fetch = [&](const Record& record, Hash hash) {
    auto& value = found.emplace_back(look_up(record.key, hash, from_disk_));
    if (!value) return;
    value = plain(record.key, *value);
    values += *value;
  };
  if (layers.empty()) {
    for (const Record& record : wanted) fetch(record, 0);
  } else {
    layers.front()->table().visit_prefetched(wanted, fetch);
  }
  values_ = std::move(values);
  const char* at = values_.data();
  for (auto& value : found) {
    if (value) value = ByteView(std::exchange(at, at + value->size()), value->size());
  }
  return found;
}

KeyRange Handle::range(ByteView begin, std::optional<ByteView> end, Family family) {
  const std::scoped_lock lock(history_->mutex());
  state();
  KeyRange range{std::string(stored_key(begin, family, key_))};
  range.end = end ? std::string(stored_key(*end, family, key_))
                  : end_of_prefix(stored_key({}, family, key_));
  return range;
}

std::optional<Family> Handle::family(std::string_view name) const {
  const std::scoped_lock lock(history_->mutex());
  const auto& known = state().families.by_name;
  if (const auto found = known.find(name); found != known.end()) return Family{found->second.id};
  return name == "default" && !has_families_ ? std::optional(Family()) : std::nullopt;
}

std::int64_t Handle::key_count() const {
  const std::scoped_lock lock(history_->mutex());
  state().settle_counts();
  state().counts_each_write = true;
  return state().counts.visible;
}

StoreVersion Handle::version() const {
  const std::scoped_lock lock(history_->mutex());
  return {state().version.version, state().version.id};
}

}  // namespace statekeep::engine
