# Only the parsers, which keeps RocksDB out of the instrumented build.
set(src ${PROJECT_SOURCE_DIR}/src)
sources_in(parser_sources ${src}/base ${src}/io ${src}/format ${src}/rows)
# These also hold code that reads a checkpoint. No target calls that, so the linker drops it.
set(partly_used backup/manifest checkpoint/erasures checkpoint/journal query/file_log
    query/metadata_files query/sink)
list(TRANSFORM partly_used REPLACE .+ ${src}/\\0.cc)
set_source_files_properties(${partly_used}
  PROPERTIES COMPILE_OPTIONS "-ffunction-sections;-fvisibility=hidden")
add_executable(statekeep_fuzz main.cc targets.cc ${parser_sources} ${partly_used}
  ${src}/read/arrow_types.cc ${src}/read/columns.cc ${src}/export/value_text.cc
  ${src}/tables/key_filter.cc ${src}/import/csv.cc ${src}/import/json_lines.cc
  ${src}/query/source_offsets.cc)
target_include_directories(statekeep_fuzz PRIVATE .. ${src} ${PROJECT_SOURCE_DIR}/include)
target_link_options(statekeep_fuzz PRIVATE -fsanitize=fuzzer -Wl,--gc-sections -Wl,-z,start-stop-gc)
target_link_libraries(statekeep_fuzz PRIVATE Arrow::arrow_shared Crc32c::crc32c fmt::fmt
  nlohmann_json::nlohmann_json PkgConfig::compression PkgConfig::http PkgConfig::utf8proc
  Snappy::snappy statekeep::abseil Threads::Threads)
