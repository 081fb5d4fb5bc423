#include "rewrite/shuffle.h"

#include <algorithm>

#include "base/errors.h"
#include "base/uuid.h"
#include "io/files.h"
#include "io/spool.h"
#include "rewrite/segments.h"

namespace statekeep::rewriting {
namespace {

constexpr std::size_t index_entry_size = 28;
constexpr std::size_t trailer_size = 12;  // The index's size and checksum.

bool comes_before(const Record& left, const Record& right) {
  const int order = left.key.compare(right.key);
  return order != 0 ? order < 0 : left.value.substr(0, 8) < right.value.substr(0, 8);
}

Record record_of(const engine::SortEntry& entry) { return {entry.row->key(), entry.row->value()}; }

template <class Visit>
void visit_in_order(std::span<engine::SortEntry> entries, const Visit& visit) {
  constexpr std::size_t lead = 8;
  engine::sort_by_key(entries);
  for (std::size_t first = 0, end = 0; first < entries.size(); first = end) {
    if (first + lead < entries.size()) {
      __builtin_prefetch(entries[first + lead].row);
      __builtin_prefetch(entries[first + lead].row->bytes() + 64);
    }
    const ByteView key = entries[first].row->key();
    for (end = first + 1; end < entries.size() && entries[end].row->key() == key;) ++end;
    const auto equal = entries.subspan(first, end - first);
    if (equal.size() > 1) std::ranges::sort(equal, comes_before, record_of);
    for (const engine::SortEntry& entry : equal) visit(record_of(entry));
  }
}

}  // namespace

Run::Run(std::shared_ptr<const ReadableFile> file, std::string file_path)
    : content(std::move(file)), path(std::move(file_path)) {
  const auto tail = [this](std::uint64_t size) {
    if (!content || size > content->size()) throw damaged_run(path);
    std::string bytes(size, '\0');
    content->read_at(content->size() - size, bytes);
    return bytes;
  };
  const std::string trailer = tail(trailer_size);
  const FileChecksum expected{load_le<std::uint64_t>(trailer.data()),
                              load_le<std::uint32_t>(&trailer[8])};
  const std::string index =
      tail(std::min(expected.size, content->size()) + trailer_size).substr(0, expected.size);
  FileChecksum found;
  found.extend(index);
  if (found != expected) throw damaged_run(path);
  for (std::size_t at = 0; at + index_entry_size <= index.size(); at += index_entry_size) {
    segments[load_le<Bucket>(&index[at])] = {
        load_le<std::uint64_t>(&index[at + 8]),
        {load_le<std::uint64_t>(&index[at + 16]), load_le<std::uint32_t>(&index[at + 24])}};
  }
}

bool RunStore::reserve(std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  if (size > memory_left_) return false;
  memory_left_ -= size;
  return true;
}

std::shared_ptr<const ReadableFile> RunStore::spill(std::uint64_t size, const Write& write) {
  std::unique_lock lock(mutex_);
  if (!spool_) spool_ = std::make_shared<Spool>(std::numeric_limits<std::uint64_t>::max());
  const std::uint64_t start = std::exchange(spool_size_, spool_size_ + size);
  lock.unlock();
  std::uint64_t end = start;
  write([&](ByteView bytes) { spool_->write_at(std::exchange(end, end + bytes.size()), bytes); },
        true);
  return part_of(spool_, start, end - start);
}

void RunStore::add(std::uint64_t size, const Write& write) {
  std::shared_ptr<const ReadableFile> content;
  std::string path;
  const bool is_in_memory = !shared_ && reserve(size);
  if (shared_) {
    path = join_path(shared_->path, random_uuid());
    const auto file = shared_->file_system->create(path);
    write([&](ByteView bytes) { file->append(bytes); }, true);
    file->sync();
    file->publish(true);
    content = shared_->file_system->open(path);
  } else if (is_in_memory) {
    std::string all;
    all.reserve(size);
    write([&](ByteView bytes) { all += bytes; }, false);
    content = file_in_memory(std::move(all));
  } else {
    content = spill(size, write);
  }
  Run run(content, path);
  const std::scoped_lock lock(mutex_);
  if (!is_in_memory) bytes_spilled += content->size();
  runs.push_back(std::move(run));
}

void Sorter::add(Bucket bucket, ByteView key, ByteView value) {
  if (!arena_) arena_.emplace(nullptr);
  Row* row = arena_->allocate(key.size(), value.size());
  copy_bytes(copy_bytes(row->bytes(), key), value);
  buckets_[bucket].push_back({.row = row});
  ++rows_;
  if (arena_->live_bytes() + 2 * sizeof(engine::SortEntry) * rows_ >= run_bytes_) flush();
}

void Sorter::flush() {
  if (!arena_) return;
  const std::uint64_t size = SegmentWriter::size_max(arena_->live_bytes(), buckets_.size()) +
                             index_entry_size * buckets_.size() + trailer_size;
  store_.add(size, [this](const RunStore::Append& append, bool compresses) {
    std::string index;
    std::uint64_t offset = 0;
    SegmentWriter writer(append, compresses);
    for (auto& [bucket, entries] : buckets_) {
      visit_in_order(entries, [&](const Record& record) { writer.add(record); });
      const FileChecksum checksum = writer.end_segment();
      for (const std::uint64_t number : {bucket, offset, checksum.size}) append_le(index, number);
      append_le(index, checksum.crc32c);
      offset += checksum.size;
    }
    FileChecksum of_index;
    of_index.extend(index);
    append_le(index, of_index.size);
    append_le(index, of_index.crc32c);
    append(index);
  });
  buckets_.clear();
  arena_.reset();
  rows_ = 0;
}

Merge::Merge(const std::vector<Run>& runs, Bucket bucket, std::uint64_t buffer_bytes) {
  for (const Run& run : runs) {
    const auto segment = run.segments.find(bucket);
    if (segment == run.segments.end()) continue;
    const std::size_t most = run.path.empty() ? 64 * kib : 4 * mib;  // Shared storage may be far.
    const std::size_t fetch_size = std::clamp(buffer_bytes / runs.size(), 4 * kib, most);
    auto cursor = std::make_unique<SegmentReader>(run, segment->second, fetch_size);
    if (cursor->advance()) heap_.push_back(std::move(cursor));
  }
}

Merge::~Merge() = default;

const Record* Merge::next() {
  const auto is_later = [](const auto& left, const auto& right) {
    return comes_before(right->record, left->record);
  };
  if (!std::exchange(has_started_, true)) {
    std::ranges::make_heap(heap_, is_later);
  } else if (!heap_.empty() && heap_.back()->advance()) {
    std::ranges::push_heap(heap_, is_later);
  } else if (!heap_.empty()) {
    heap_.pop_back();
  }
  if (heap_.empty()) return nullptr;
  std::ranges::pop_heap(heap_, is_later);
  return &heap_.back()->record;
}

}  // namespace statekeep::rewriting
