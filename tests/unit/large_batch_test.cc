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

// Each batch adds keys, and removes those of the batch before the last.
class PassingRows : public LargeBatches {
 protected:
  static constexpr int batch_rows = 40'000;

  void commit_batch(Store& store, int batch, bool looks_up) {
    Transaction transaction = store.begin({batch});
    for (int i = batch * batch_rows; i < (batch + 1) * batch_rows; ++i) {
      transaction.put(std::to_string(i), model[std::to_string(i)] = std::string(100, 'v'));
      const std::string old = std::to_string(i - 2 * batch_rows);
      if (looks_up) {
        ASSERT_EQ(transaction.get(old).has_value(), model.contains(old));
      }
      transaction.remove(old);
      model.erase(old);
    }
    transaction.commit();
  }

  Rows model;
};

TEST_P(PassingRows, LeaveMemoryUnlessTheyAreLookedUp) {
  std::map<bool, std::size_t> held;
  for (const bool looks_up : {false, true}) {
    const std::string folder = looks_up ? "/hot" : "/cold";
    Store store(folder, options);
    model.clear();
    for (int batch = 0; batch < 3; ++batch) commit_batch(store, batch, looks_up);
    const Rows earlier = model;
    std::optional<StoreReader> reader = store.read({3});
    commit_batch(store, 3, looks_up);
    EXPECT_TRUE(rows_of(*std::exchange(reader, std::nullopt)) == earlier);
    for (int batch = 4; batch < 7; ++batch) commit_batch(store, batch, looks_up);

    store.begin({7}).abort();
    held[looks_up] = store.metrics().memory_bytes;
    EXPECT_TRUE(rows_of(store.read({7})) == model);
    store.maintain();
    EXPECT_TRUE(rows_of(Store(folder, options).read({7})) == model);
  }
  EXPECT_GT(held[true], model.size() * 100);
  EXPECT_LT(held[true], model.size() * 400);
  EXPECT_EQ(held[false] == 0, GetParam() == Backend::rocksdb);
}

INSTANTIATE_TEST_SUITE_P(Backends, PassingRows,
                         ::testing::Values(Backend::memory, Backend::rocksdb));
INSTANTIATE_TEST_SUITE_P(Backends, LargeBatches,
                         ::testing::Values(Backend::memory, Backend::rocksdb));

}  // namespace
}  // namespace statekeep
