#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"

namespace statekeep {

/// A store's `_metadata/schema`: two schemas in Spark's JSON.
struct SchemaFile {
  std::string key_json;
  std::string value_json;
};

/// Throws Malformed.
SchemaFile parse_schema_file(ByteView bytes);

/// One column family in a file under `_stateSchema`.
struct FamilySchema {
  std::string name;
  std::string key_json;
  int value_schema_id = 0;
  std::string value_json;
  std::string key_encoder_json;
  int key_schema_id = 0;
  std::string user_key_json;  ///< A map's, which the key has too.
};

/// Throws Malformed.
std::vector<FamilySchema> parse_family_schemas(ByteView bytes);
std::string format_family_schemas(const std::vector<FamilySchema>& families);

/// In version 2.
std::string format_schema_file(const SchemaFile& file);

}  // namespace statekeep
