#pragma once

#include "base/bytes.h"
#include "rows/schema.h"
#include "statekeep/value.h"

namespace statekeep {

/// Reads one record of Spark's Avro state encoding. The Avro schema is never stored: it follows
/// from `written`, the Spark schema of the time. Fields are matched by name to `wanted`, and those
/// added since are null. Throws Malformed.
Values decode_avro(const DataType& written, const DataType& wanted, ByteView bytes);
/// Appends an UnsafeRow as such a record. Throws Malformed.
void encode_avro(const DataType& type, ByteView row, std::string& out);

}  // namespace statekeep
