# The project's own statekeep::core, with the tests that need nothing more. See tools/aarch64.py.
cmake_minimum_required(VERSION 3.28)
project(statekeep_aarch64 LANGUAGES CXX)
cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../../..)

function(stand_in package target)
  file(TOUCH ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/${package}Config.cmake)
  add_library(${target} INTERFACE IMPORTED GLOBAL)
endfunction()
# The project looks for these, and nothing that is built here uses them.
stand_in(Arrow Arrow::arrow_shared)
stand_in(Parquet Parquet::parquet_shared)
stand_in(CLI11 CLI11::CLI11)

stand_in(RocksDB RocksDB::rocksdb)
target_link_libraries(RocksDB::rocksdb INTERFACE ${DEBIAN}/usr/lib/aarch64-linux-gnu/librocksdb.so)
target_include_directories(RocksDB::rocksdb INTERFACE ${DEBIAN}/usr/include)
# It asks for Debian's glibc, which it gets when it runs.
add_link_options(-Wl,--allow-shlib-undefined)

file(TOUCH ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/GTestConfig.cmake)
add_subdirectory(${DEBIAN}/usr/src/googletest googletest EXCLUDE_FROM_ALL SYSTEM)
foreach(library gtest gmock)
  target_compile_options(${library} PRIVATE -O0)
endforeach()

set(STATEKEEP_TESTS ON)
add_subdirectory(${root} statekeep EXCLUDE_FROM_ALL)
# Each overrides a method that Debian's RocksDB does not have yet.
set_source_files_properties(
  ${root}/src/engine/lsm/scratch.cc ${root}/src/versions/rocksdb/snapshot_view.cc
  TARGET_DIRECTORY statekeep_core PROPERTIES COMPILE_DEFINITIONS override=)

set(sources change_index command_simulation load_plan records repair retention_plan rocksdb_tuning
    text writer)
list(TRANSFORM sources REPLACE .+ ${root}/tests/unit/\\0_test.cc)
add_executable(core_tests ${sources})
target_compile_features(core_tests PRIVATE cxx_std_20)
set_target_properties(core_tests PROPERTIES CXX_SCAN_FOR_MODULES OFF)
target_link_libraries(core_tests PRIVATE statekeep_engine_cases RocksDB::rocksdb)
