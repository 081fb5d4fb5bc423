cmake_minimum_required(VERSION 3.28)
project(statekeep VERSION 0.1.0 LANGUAGES CXX)

option(STATEKEEP_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(STATEKEEP_WERROR "Treat compiler warnings as errors" OFF)
option(STATEKEEP_FUZZ "Build the fuzzer instead of the tests; needs clang" OFF)
option(STATEKEEP_PYTHON "Build the Python module" OFF)
option(STATEKEEP_JNI "Build the library of the Spark provider; needs a JDK" OFF)
set(STATEKEEP_SANITIZE "" CACHE STRING "What to pass to -fsanitize=")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers
                    -fno-semantic-interposition)
if(STATEKEEP_WERROR)
  add_compile_options(-Werror)
endif()
if(STATEKEEP_SANITIZE)
  add_compile_options(-fsanitize=${STATEKEEP_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${STATEKEEP_SANITIZE})
endif()

# A compiler from a conda environment has its libraries beside it.
cmake_path(SET compiler_prefix NORMALIZE ${CMAKE_CXX_COMPILER}/../..)
if(EXISTS ${compiler_prefix}/conda-meta)
  list(APPEND CMAKE_PREFIX_PATH ${compiler_prefix})
endif()
include(cmake/dependencies.cmake)
find_package(CLI11 CONFIG REQUIRED)

function(sources_in result)
  list(TRANSFORM ARGN APPEND /*.cc OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${patterns})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# Everything that needs no Arrow.
sources_in(core_sources src/base src/io src/format src/versions src/engine src/rows src/operators src/checkpoint
           src/query src/tables src/writer src/verify src/repair src/provider)
add_library(statekeep_core ${core_sources})
add_library(statekeep::core ALIAS statekeep_core)
target_compile_features(statekeep_core PUBLIC cxx_std_20)
target_include_directories(statekeep_core PRIVATE src
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(statekeep_core PRIVATE
  Crc32c::crc32c fmt::fmt nlohmann_json::nlohmann_json PkgConfig::compression PkgConfig::utf8proc
  RocksDB::rocksdb Snappy::snappy statekeep::abseil Threads::Threads)

sources_in(reader_sources src/cloud src/read src/export src/stats src/import src/rewrite
           src/erase src/backup src/monitor)
add_library(statekeep ${reader_sources})
add_library(statekeep::statekeep ALIAS statekeep)
target_include_directories(statekeep PRIVATE src)
target_link_libraries(statekeep PUBLIC statekeep::core PRIVATE
  Arrow::arrow_shared statekeep::aws statekeep::azure fmt::fmt Parquet::parquet_shared
  PkgConfig::compression PkgConfig::http PkgConfig::utf8proc)

sources_in(cli_sources cli)
add_executable(statekeep_cli ${cli_sources})
set_target_properties(statekeep_cli PROPERTIES OUTPUT_NAME statekeep)
target_compile_definitions(statekeep_cli PRIVATE STATEKEEP_VERSION="${PROJECT_VERSION}")
target_include_directories(statekeep_cli PRIVATE src)
target_link_libraries(statekeep_cli PRIVATE statekeep::statekeep CLI11::CLI11 fmt::fmt)

if(STATEKEEP_PYTHON)
  add_subdirectory(python)
endif()
if(STATEKEEP_JNI)
  add_subdirectory(spark/native)
endif()
include(cmake/install.cmake)

if(STATEKEEP_FUZZ)
  add_subdirectory(tests/fuzz)
elseif(STATEKEEP_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
