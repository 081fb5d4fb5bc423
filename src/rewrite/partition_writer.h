#pragma once

#include <deque>

#include "engine/snapshot_builder.h"
#include "rewrite/blueprint.h"
#include "store/digest.h"

namespace statekeep::rewriting {

/// The snapshots of one of the target's partitions, one for each store.
class PartitionWriter {
 public:
  PartitionWriter(const Blueprint& print, const OperatorPlan& plan, const Location& target,
                  int partition, std::uint64_t memory_bytes);

  /// A row as it is stored, with its family's prefix and its checksums.
  void add(const Table& table, const Record& row);

  /// Publishes the snapshots, and reads them back. Returns their ids, in the order of a commit.
  std::vector<std::string> finish();

 private:
  struct Output {
    std::string store;
    StoreFolder folder;
    StateFile file;
    std::unique_ptr<engine::SnapshotBuilder> builder;
    Digest digest;
  };

  std::deque<Output> outputs_;
};

}  // namespace statekeep::rewriting
