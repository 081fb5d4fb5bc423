#pragma once

#include <memory>

#include "format/zip_metadata.h"
#include "versions/store_folder.h"

namespace statekeep {

struct SnapshotFiles;

/// A `.snapshot`, or a `.zip` with its SSTs, with every file already open.
class Snapshot {
 public:
  virtual ~Snapshot() = default;
  /// Its rows; it may leave out those whose keys do not start with `prefix`. The cursor must not
  /// outlive the snapshot.
  virtual std::unique_ptr<RecordCursor> scan(ByteView prefix) const = 0;
  /// Null for the HDFS provider.
  virtual const SnapshotFiles* rocksdb_files() const { return nullptr; }
};

/// Checks each block of one SST, and each row if the folder's rows have checksums. Throws Error.
void check_sst(const StoreFolder& folder, std::shared_ptr<const ReadableFile> sst,
               const Blame& blame);

/// Visits every entry of one SST, also the deleted keys and the overwritten rows. Throws Error.
void for_each_sst_entry(const StoreFolder& folder, std::shared_ptr<const ReadableFile> sst,
                        const Blame& blame, const std::function<void(const Record&)>& visit);

/// Reads the SSTs where they are, and writes nothing anywhere.
std::unique_ptr<Snapshot> open_rocksdb_snapshot(const StoreFolder& folder, const OpenFile& zip);
/// With its SSTs open already.
std::unique_ptr<Snapshot> open_rocksdb_snapshot(const StoreFolder& folder, SnapshotFiles files);

}  // namespace statekeep
