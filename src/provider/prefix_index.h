#pragma once

#include <set>

#include "engine/handle.h"
#include "rows/schema.h"

namespace statekeep::provider {

/// Finds bare keys by their first columns, which their bytes do not start with. It serves all the
/// versions of one History, so it may name keys that a version lacks. Thread-safe.
class PrefixIndex {
 public:
  struct Shape {
    Shape(DataType key, std::size_t columns);

    std::size_t key_fields;
    DataType prefix;
  };

  PrefixIndex(Shape shape, const std::shared_ptr<engine::Handle>& rows);

  /// Returns the stamp of the rows that the handle shows, for leave(). A new writer that has only
  /// readers of its own base beside it clears out the keys that are gone.
  engine::Stamp join(engine::Handle& handle);
  void leave(engine::Stamp shown);

  void add(ByteView key);
  void doubt(ByteView key);
  std::vector<std::string> keys_with(ByteView prefix_row);

 private:
  ByteView entry_of(ByteView key);
  void insert(engine::Layer& layer, ByteView key);
  void clear_out(engine::Handle& handle);

  Shape shape_;
  std::string folder_;
  std::shared_ptr<Budget> budget_;
  std::mutex mutex_;
  engine::Layer entries_;  ///< The prefix's size, the prefix, and the key.
  std::unique_ptr<engine::Layer> doubted_;
  std::multiset<engine::Stamp> users_;
  std::string prefix_;
  std::string entry_;
};

}  // namespace statekeep::provider
