#pragma once

#include <map>

#include "erase/selection.h"

namespace statekeep::erasing {

/// Holds the stored records of one store against a selection. A group is all rows of one grouping
/// key or join key. One thread at a time; throws Malformed.
class Matcher {
 public:
  enum class Match : std::uint8_t { none, group, row };

  /// `families` is empty for a store without any.
  Matcher(const OperatorSelection& op, std::size_t store, const StoreFolder& folder,
          const FamilyMap& families);
  Matcher(const Matcher&) = delete;
  Matcher& operator=(const Matcher&) = delete;
  ~Matcher() = default;

  /// For a put, a merge or a remove that RowChecksums has accepted.
  Match match(const Record& record);

  // These are of the record that match() saw last, and last until the next.
  const Table& table() const { return route_->table; }
  ByteView bare_key() const { return key_; }
  const std::string& group() const { return group_; }

  struct Item {
    ByteView stored;  ///< Without its checksum.
    ByteView bare;
    bool matches = false;
  };
  /// A value, or each item of a list.
  std::vector<Item> items_of(ByteView stored_value);

  /// The table with this store's prefix; null if the store does not have it.
  const Table* table_named(const std::string& name) const;

 private:
  struct Route {
    Route(Table own, const std::vector<Probe>& own_probes)
        : table(std::move(own)), probes(own_probes), decoder(table.from.encoding) {}

    Table table;
    const std::vector<Probe>& probes;
    RowDecoder decoder;
  };

  const OperatorSelection& op_;
  RowChecksums checksums_;
  bool has_families_;
  std::map<std::uint16_t, Route> routes_;
  Route* route_ = nullptr;
  ByteView key_;
  std::string group_;
  std::string buffer_;
};

}  // namespace statekeep::erasing
