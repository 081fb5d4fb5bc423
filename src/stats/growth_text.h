#pragma once

#include <cstdlib>

#include "base/text.h"
#include "statekeep/stats.h"

namespace statekeep {

/// "+1.5 MB", or "?".
inline std::string growth_text(const LargeKey& key) {
  if (!key.growth_bytes) return "?";
  return (*key.growth_bytes < 0 ? "-" : "+") +
         size_text(static_cast<std::uint64_t>(std::abs(*key.growth_bytes)));
}

}  // namespace statekeep
