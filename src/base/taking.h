#pragma once

#include "base/bytes.h"

// Reading from the front of a view. `ThrowCutShort` is called if it has too few bytes.
namespace statekeep {

template <void (&ThrowCutShort)()>
ByteView take_front(ByteView& bytes, std::size_t count) {
  if (count > bytes.size()) ThrowCutShort();
  const ByteView taken(bytes.data(), count);
  bytes.remove_prefix(count);
  return taken;
}

/// Bytes that follow their size, in 32 bits of little-endian.
template <void (&ThrowCutShort)()>
ByteView take_sized_front(ByteView& bytes) {
  const auto size = load_le<std::uint32_t>(take_front<ThrowCutShort>(bytes, 4).data());
  return take_front<ThrowCutShort>(bytes, size);
}

}  // namespace statekeep
