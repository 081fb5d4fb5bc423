#include "rewrite/shuffle.h"

#include <algorithm>

#include "base/errors.h"
#include "base/uuid.h"
#include "io/files.h"
#include "io/spool.h"

namespace statekeep::rewriting {
namespace {

constexpr std::size_t header_size = 8;  // A record's two sizes.
constexpr std::size_t index_entry_size = 28;
constexpr std::size_t trailer_size = 12;  // The index's size and checksum.

Error damaged_run(const std::string& path) {
  return Error({ErrorKind::failure, std::string(condition::io_failed), path,
                "a temporary file does not hold what was written to it",
                "check the health of that storage, and run the rewrite again"});
}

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

std::shared_ptr<const ReadableFile> RunStore::spill(
    std::uint64_t size, const std::function<void(const Append&)>& write) {
  std::unique_lock lock(mutex_);
  if (!spool_) spool_ = std::make_shared<Spool>(std::numeric_limits<std::uint64_t>::max());
  const std::uint64_t start = std::exchange(spool_size_, spool_size_ + size);
  lock.unlock();
  std::uint64_t end = start;
  write([&](ByteView bytes) { spool_->write_at(std::exchange(end, end + bytes.size()), bytes); });
  return part_of(spool_, start, end - start);
}

void RunStore::add(std::uint64_t size, const std::function<void(const Append&)>& write) {
  std::shared_ptr<const ReadableFile> content;
  std::string path;
  const bool is_in_memory = !shared_ && reserve(size);
  if (shared_) {
    path = join_path(shared_->path, random_uuid());
    const auto file = shared_->file_system->create(path);
    write([&](ByteView bytes) { file->append(bytes); });
    file->sync();
    file->publish(true);
    content = shared_->file_system->open(path);
  } else if (is_in_memory) {
    std::string all;
    all.reserve(size);
    write([&](ByteView bytes) { all += bytes; });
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
  const std::uint64_t size =
      arena_->live_bytes() + index_entry_size * buckets_.size() + trailer_size;
  store_.add(size, [this](const RunStore::Append& append) {
    std::string index;
    std::uint64_t offset = 0;
    Buffer buffer;
    for (auto& [bucket, entries] : buckets_) {
      FileChecksum checksum;
      const auto drain = [&] {
        checksum.extend(buffer.view());
        append(buffer.view());
        buffer.truncate(0);
      };
      visit_in_order(entries, [&](const Record& record) {
        char* at = buffer.extend(header_size + record.key.size() + record.value.size());
        store_le(at, static_cast<std::uint32_t>(record.key.size()));
        store_le(at + 4, static_cast<std::uint32_t>(record.value.size()));
        copy_bytes(copy_bytes(at + header_size, record.key), record.value);
        if (buffer.size() >= 256 * kib) drain();
      });
      drain();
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

class Merge::Cursor {
 public:
  Cursor(const Run& run, const Run::Segment& segment, std::size_t fetch_size)
      : run_(run), segment_(segment), fetch_size_(fetch_size) {}

  bool advance() {
    if (position_ == buffer_.size() && fetched_.size == segment_.checksum.size) {
      if (fetched_ != segment_.checksum) throw damaged_run(run_.path);
      return false;
    }
    const char* header = take(header_size).data();
    const std::size_t key_size = load_le<std::uint32_t>(header);
    const ByteView bytes = take(key_size + load_le<std::uint32_t>(header + 4));
    record = {bytes.substr(0, key_size), bytes.substr(key_size)};
    return true;
  }

  Record record;

 private:
  ByteView take(std::size_t count) {
    if (buffer_.size() - position_ < count) {
      buffer_.drop_front(std::exchange(position_, 0));
      const std::uint64_t left = segment_.checksum.size - fetched_.size;
      if (count - buffer_.size() > left) throw damaged_run(run_.path);
      const std::size_t size = std::min(left, std::max(fetch_size_, count - buffer_.size()));
      char* into = buffer_.extend(size);
      if (run_.content->read_at(segment_.offset + fetched_.size, {into, size}) != size)
        throw damaged_run(run_.path);
      fetched_.extend({into, size});
    }
    return buffer_.view().substr(std::exchange(position_, position_ + count), count);
  }

  const Run& run_;
  const Run::Segment& segment_;
  std::size_t fetch_size_;
  Buffer buffer_;
  std::size_t position_ = 0;
  FileChecksum fetched_;
};

Merge::Merge(const std::vector<Run>& runs, Bucket bucket, std::uint64_t buffer_bytes) {
  for (const Run& run : runs) {
    const auto segment = run.segments.find(bucket);
    if (segment == run.segments.end()) continue;
    const std::size_t most = run.path.empty() ? 64 * kib : 4 * mib;  // Shared storage may be far.
    const std::size_t fetch_size = std::clamp(buffer_bytes / runs.size(), 4 * kib, most);
    auto cursor = std::make_unique<Cursor>(run, segment->second, fetch_size);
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
