#include "rewrite/shuffle.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "io/files.h"
#include "statekeep/error.h"

namespace statekeep::rewriting {
namespace {

using Rows = std::map<std::string, std::string>;

// Some compress and some do not, and a few are larger than a block.
Rows sorted_into(RunStore& store, int count, std::uint64_t run_bytes) {
  std::mt19937 random(3);
  Sorter sorter(store, run_bytes);
  Rows rows;
  for (int i = 0; i < count; ++i) {
    std::string value(i % 500 == 499 ? 40'000 : random() % 80, 'v');
    if (i % 1000 >= 500) std::ranges::generate(value, [&] { return static_cast<char>(random()); });
    const std::string key = std::to_string(random() % 100) + "-" + std::to_string(i);
    sorter.add(7, key, rows[key] = value);
  }
  sorter.flush();
  return rows;
}

std::vector<Rows::value_type> merged(const std::vector<rewriting::Run>& runs) {
  std::vector<Rows::value_type> rows;
  for (Merge merge(runs, 7, 0); const Record* row = merge.next();)
    rows.emplace_back(row->key, row->value);
  return rows;
}

TEST(Shuffle, MergesRunsFromMemoryAndDisk) {
  RunStore store(200 * kib, std::nullopt);
  const Rows rows = sorted_into(store, 5000, 64 * kib);
  EXPECT_GT(store.bytes_spilled, 0);
  EXPECT_TRUE(std::ranges::equal(merged(store.runs), rows));
}

TEST(Shuffle, NoticesAnyChangedByteOfARun) {
  RunStore store(0, std::nullopt);
  sorted_into(store, 100, mib);
  const std::string sound = read_all(*store.runs.at(0).content);
  for (std::size_t at = 0; at < sound.size(); ++at) {
    std::string bytes = sound;
    bytes[at] ^= 0x40;
    EXPECT_THROW(merged({{file_in_memory(bytes), "run"}}), Error) << at;
  }
}

}  // namespace
}  // namespace statekeep::rewriting
