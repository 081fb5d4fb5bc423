#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "base/bytes.h"

namespace statekeep {

/// A share of all keys, by their hash. Keys that do not fit in memory are taken a slice at a time.
struct Slice {
  std::uint64_t index = 0;
  std::uint64_t count = 1;

  bool has(ByteView key) const {
    return count == 1 || std::hash<std::string_view>()(key) % count == index;
  }
};

/// As many as it takes for each to hold no more than `budget` of `bytes`.
inline std::vector<Slice> slices_for(std::uint64_t bytes, std::uint64_t budget) {
  const std::uint64_t count = bytes / std::max<std::uint64_t>(budget, 1) + 1;
  std::vector<Slice> slices;
  slices.reserve(count);
  for (std::uint64_t index = 0; index < count; ++index) slices.push_back({index, count});
  return slices;
}

}  // namespace statekeep
