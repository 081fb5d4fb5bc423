find_package(GTest CONFIG REQUIRED)

sources_in(support_sources support)
add_library(statekeep_test_support STATIC ${support_sources})
target_include_directories(statekeep_test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(statekeep_test_support PUBLIC statekeep::core)

sources_in(unit_sources unit)
add_executable(statekeep_tests ${unit_sources})
target_compile_definitions(statekeep_tests PRIVATE STATEKEEP_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Tests compile in half the time unoptimised, and their time is spent in the library.
target_compile_options(statekeep_tests PRIVATE -O0)
target_link_libraries(statekeep_tests PRIVATE
  statekeep_test_support statekeep::statekeep Arrow::arrow_shared RocksDB::rocksdb
  GTest::gmock GTest::gtest_main)
add_test(NAME unit COMMAND statekeep_tests)

sources_in(soak_sources soak)
add_executable(statekeep_soak ${soak_sources})
target_link_libraries(statekeep_soak PRIVATE statekeep_test_support)

add_subdirectory(interop)
