#pragma once

#include "engine/iterators.h"

namespace statekeep::provider {

/// A scan. One in key order gives the rows as they were when it began, as RocksDB does under Spark:
/// a timer that is set while timers fire must wait for the next batch.
class Cursor {
 public:
  /// Keys are without their family's prefix.
  Cursor(const std::shared_ptr<engine::Handle>& handle, Family family, ByteView begin,
         std::optional<ByteView> end);
  /// All rows, in any order.
  explicit Cursor(const std::shared_ptr<engine::Handle>& handle);
  /// Those of the keys that exist.
  Cursor(const std::shared_ptr<engine::Handle>& handle, const std::vector<std::string>& keys);

  /// For one in key order.
  void before_write(Family family, ByteView key);
  /// Lets go of the engine's iterator between two pages, since many scans are never ended.
  void pause();
  bool is_ordered() const { return is_ordered_; }

  /// The views last until the next call.
  std::optional<KeyValue> next();

 private:
  void freeze(ByteView key, std::optional<ByteView> value);

  std::shared_ptr<engine::Handle> handle_;
  Family family_;
  bool is_ordered_ = false;
  bool is_sweep_ = false;
  std::string next_key_;  ///< The least that has not been passed.
  std::optional<std::string> end_;
  std::unique_ptr<engine::RowIterator> live_;
  bool is_paused_ = false;
  std::optional<KeyValue> waiting_;  ///< From `live_`.
  /// What keys had before they were written. These go before `live_`.
  std::map<std::string, std::optional<std::string>, std::less<>> frozen_;
  decltype(frozen_)::node_type given_;
  Charge charge_;
};

}  // namespace statekeep::provider
