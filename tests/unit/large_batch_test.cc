#include <gtest/gtest.h>

#include <map>
#include <random>

#include "statekeep/store.h"
#include "support/memory_file_system.h"

namespace statekeep {
namespace {

using Rows = std::map<std::string, std::string>;

Rows rows_of(StoreReader reader) {
  Rows rows;
  for (Iterator all = reader.iterate(); const auto row = all.next();)
    rows.emplace(row->key, row->value);
  EXPECT_EQ(reader.key_count(), std::ssize(rows));
  return rows;
}

// Only batches of this size reach the pool's threads.
class LargeBatches : public ::testing::TestWithParam<Backend> {
 protected:
  std::shared_ptr<testing::MemoryFileSystem> files = std::make_shared<testing::MemoryFileSystem>();
  StoreOptions options{.backend = GetParam(),
                       .min_deltas_for_snapshot = 1,
                       .maintenance_interval = {},
                       .file_system = files};
};

TEST_P(LargeBatches, KeepEveryKindOfChange) {
  std::mt19937 random(7);
  Store store("/s", options);
  Rows model;
  for (std::int64_t version = 0; version < 3; ++version) {
    Transaction batch = store.begin({version});
    for (int i = 0; i < (version == 0 ? 120'000 : 50'000); ++i) {
      const std::string key = std::to_string(random() % 100'000);
      const auto choice = random() % 10;
      if (choice == 0) {
        batch.remove(key);
        model.erase(key);
      } else {
        batch.put(key, model[key] = std::string(choice == 1 ? 30 : 8, static_cast<char>(random())));
      }
    }
    batch.commit();
    store.maintain();
    EXPECT_TRUE(rows_of(store.read({version + 1})) == model);
  }
  EXPECT_TRUE(rows_of(Store("/s", options).read({3})) == model);
  EXPECT_TRUE(rows_of(Store("/s", options).replay(1, {3})) == model);
}

TEST_P(LargeBatches, AreAbortedByAWriteThatFailsInThePool) {
  Store store("/s", options);
  Transaction batch = store.begin({});
  files->fail_at(files->steps(), testing::Fault::error);
  EXPECT_THROW(
      {
        for (int i = 0; i < 100'000; ++i) batch.put(std::to_string(i), std::to_string(i * 7919));
        batch.commit();
      },
      Error);
  EXPECT_TRUE(store.versions().empty());
}

// Each batch adds keys, and removes those of the batch before the last. After the restart, the rows
// that are only on disk go in this way, but for one that outlasts them.
TEST_P(LargeBatches, LeaveNoTombstonesBehind) {
  constexpr int batch_rows = 40'000;

  Store store("/s", options);
  Rows model;
  for (int batch = 0; batch < 12; ++batch) {
    Transaction transaction = store.begin({batch});
    if (batch == 0) transaction.put("stays", model["stays"] = "long");
    if (batch == 9) transaction.merge("stays", "er");
    if (batch == 9) model["stays"] += ",er";
    for (int i = batch * batch_rows; i < (batch + 1) * batch_rows; ++i) {
      transaction.put(std::to_string(i), model[std::to_string(i)] = "value");
      transaction.remove(std::to_string(i - 2 * batch_rows));
      model.erase(std::to_string(i - 2 * batch_rows));
    }
    transaction.commit();
    EXPECT_TRUE(batch % 4 != 3 || rows_of(store.read({batch + 1})) == model) << batch;
    EXPECT_LT(store.metrics().memory_bytes, 450 * batch_rows) << batch;
    if (batch != 2) continue;
    store.maintain();
    store = Store("/s", options);
  }
  store.maintain();
  EXPECT_TRUE(rows_of(Store("/s", options).read({12})) == model);
}

TEST_P(LargeBatches, TrustNoKeyCountToSayThatAllRowsAreInMemory) {
  Store store("/s", options);
  Transaction first = store.begin({});
  first.put("old", "row");
  first.put("z", "row");
  first.commit();
  store.maintain();

  // Two layers then have the same key, which makes as many rows as the store has keys.
  store = Store("/s", options);
  std::vector<StoreReader> pins;
  for (int version = 1; version < 3; ++version) {
    Transaction batch = store.begin({version});
    for (int i = 0; i < (version == 1 ? 100 : 2); ++i) batch.put(std::to_string(i), "new");
    pins.push_back(store.read(batch.commit()));
  }
  store.maintain();
  EXPECT_EQ(rows_of(store.read({3})).size(), 102);
}

INSTANTIATE_TEST_SUITE_P(Backends, LargeBatches,
                         ::testing::Values(Backend::memory, Backend::rocksdb));

}  // namespace
}  // namespace statekeep
