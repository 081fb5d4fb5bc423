#include "versions/snapshot.h"

#include <rocksdb/db.h>
#include <rocksdb/env.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/table.h>

#include "versions/rocksdb/options.h"
#include "versions/rocksdb/snapshot_view.h"

namespace statekeep {
namespace {

class IteratorCursor final : public RecordCursor {
 public:
  IteratorCursor(rocksdb::DB& db, const SnapshotView& view, ByteView prefix)
      : view_(view), prefix_(prefix) {
    rocksdb::ReadOptions options;
    options.fill_cache = false;
    options.readahead_size = 256 * kib;
    iterator_.reset(db.NewIterator(options));
    iterator_->Seek(prefix_);
  }

  bool next(RecordBlock& block) override {
    constexpr std::size_t block_records_max = 512;
    bytes_.truncate(0);
    block.clear();
    for (; iterator_->Valid() && block.size() < block_records_max && bytes_.size() < mib &&
           (prefix_.empty() || iterator_->key().starts_with(prefix_));
         iterator_->Next()) {
      const Record& record =
          block.emplace_back(iterator_->key().ToStringView(), iterator_->value().ToStringView());
      copy_bytes(copy_bytes(bytes_.extend(record.key.size() + record.value.size()), record.key),
                 record.value);
    }
    view_.check(iterator_->status());
    point_into(block, bytes_.data());
    return !block.empty();
  }

 private:
  const SnapshotView& view_;
  std::string prefix_;
  std::unique_ptr<rocksdb::Iterator> iterator_;
  Buffer bytes_;
};

rocksdb::Options reading_options(const StoreFolder& folder, rocksdb::Env& env) {
  rocksdb::Options options;
  set_common_options(options, folder.merge_delimiter);
  options.env = &env;
  rocksdb::BlockBasedTableOptions table;
  table.no_block_cache = true;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

class RocksDbSnapshot final : public Snapshot {
 public:
  RocksDbSnapshot(const StoreFolder& folder, SnapshotFiles files)
      : row_checksums_(folder.row_checksums),
        view_(std::move(files)),
        env_(rocksdb::NewCompositeEnv(view_.file_system())) {
    view_.check(
        rocksdb::DB::OpenForReadOnly(reading_options(folder, *env_), SnapshotView::folder, &db_));
    std::vector<rocksdb::LiveFileMetaData> live;
    db_->GetLiveFilesMetaData(&live);
    view_.files().require_sst_count(live.size());
  }

  std::unique_ptr<RecordCursor> scan(ByteView prefix) const override {
    return accepting(std::make_unique<IteratorCursor>(*db_, view_, prefix), row_checksums_,
                     view_.files().blame);
  }
  const SnapshotFiles* rocksdb_files() const override { return &view_.files(); }

 private:
  RowChecksums row_checksums_;
  SnapshotView view_;
  std::unique_ptr<rocksdb::Env> env_;
  std::unique_ptr<rocksdb::DB> db_;
};

struct LoneSst {
  LoneSst(const StoreFolder& folder, std::shared_ptr<const ReadableFile> sst, const Blame& blame)
      : view(SnapshotFiles(std::move(sst), blame)),
        env(rocksdb::NewCompositeEnv(view.file_system())),
        reader(reading_options(folder, *env)) {
    view.check(reader.Open(join_path(SnapshotView::folder, view.files().by_name.begin()->first)));
  }

  SnapshotView view;
  std::unique_ptr<rocksdb::Env> env;
  rocksdb::SstFileReader reader;
};

}  // namespace

void for_each_sst_entry(const StoreFolder& folder, std::shared_ptr<const ReadableFile> sst,
                        const Blame& blame, const std::function<void(const Record&)>& visit) {
  auto [view, env, reader] = LoneSst(folder, std::move(sst), blame);
  const std::unique_ptr<rocksdb::Iterator> entries = reader.NewTableIterator();
  for (entries->SeekToFirst(); entries->Valid(); entries->Next()) {
    rocksdb::ParsedEntryInfo entry;
    view.check(reader.ParseTableIteratorKey(entries->key(), &entry));
    const bool has_value = entry.type == rocksdb::kEntryPut || entry.type == rocksdb::kEntryMerge;
    parse_file(blame, [&] {
      visit({entry.user_key.ToStringView(), has_value ? entries->value().ToStringView() : "",
             has_value ? RecordType::put : RecordType::remove});
    });
  }
  view.check(entries->status());
}

void check_sst(const StoreFolder& folder, std::shared_ptr<const ReadableFile> sst,
               const Blame& blame) {
  auto [view, env, reader] = LoneSst(folder, std::move(sst), blame);
  rocksdb::ReadOptions options;
  options.readahead_size = 256 * kib;
  view.check(reader.VerifyChecksum(options));
  if (!folder.row_checksums.are_present()) return;
  const std::unique_ptr<rocksdb::Iterator> rows(reader.NewIterator(options));
  for (rows->SeekToFirst(); rows->Valid(); rows->Next()) {
    Record row{rows->key().ToStringView(), rows->value().ToStringView()};
    parse_file(blame, [&] { folder.row_checksums.accept(row); });
  }
  view.check(rows->status());
}

std::unique_ptr<Snapshot> open_rocksdb_snapshot(const StoreFolder& folder, const OpenFile& zip) {
  SnapshotFiles files(folder, zip);
  files.open_ssts(
      [&](const SstFile& sst) { return folder.file_system().open(files.blame_for(sst).file); });
  return open_rocksdb_snapshot(folder, std::move(files));
}

std::unique_ptr<Snapshot> open_rocksdb_snapshot(const StoreFolder& folder, SnapshotFiles files) {
  return std::make_unique<RocksDbSnapshot>(folder, std::move(files));
}

}  // namespace statekeep
