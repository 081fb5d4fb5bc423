#include "store/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace statekeep {

void Digest::add(const Record& row) {
  ++rows;
  sum += XXH3_64bits_withSeed(row.value.data(), row.value.size(),
                              XXH3_64bits(row.key.data(), row.key.size()));
}

Digest digest_of(RecordCursor& rows) {
  Digest digest;
  for (RecordBlock block; rows.next(block);) {
    for (const Record& row : block) digest.add(row);
  }
  return digest;
}

}  // namespace statekeep
