find_package(Threads REQUIRED)
find_package(Arrow CONFIG REQUIRED)
find_package(Parquet CONFIG REQUIRED)
find_package(RocksDB CONFIG REQUIRED)
find_package(Snappy CONFIG REQUIRED)
find_package(Crc32c CONFIG REQUIRED)

find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

find_package(PkgConfig REQUIRED)
pkg_check_modules(compression REQUIRED IMPORTED_TARGET liblz4 libzstd libxxhash zlib)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(http REQUIRED IMPORTED_TARGET libcurl libcrypto)

# These have CMake packages, which change how threads are found, so that the second configure would
# recompile everything.
function(statekeep_import name header)
  find_path(STATEKEEP_${name}_HEADERS ${header} REQUIRED)
  if(TARGET statekeep::${name})
    return()
  endif()
  add_library(statekeep::${name} INTERFACE IMPORTED)
  target_include_directories(statekeep::${name} INTERFACE ${STATEKEEP_${name}_HEADERS})
  foreach(library ${ARGN})
    find_library(STATEKEEP_${library} ${library} REQUIRED)
    target_link_libraries(statekeep::${name} INTERFACE ${STATEKEEP_${library}})
  endforeach()
endfunction()
statekeep_import(abseil absl/strings/escaping.h absl_strings absl_time absl_time_zone)
statekeep_import(aws aws/s3/S3Client.h aws-cpp-sdk-s3 aws-cpp-sdk-core aws-crt-cpp)
statekeep_import(azure azure/storage/blobs.hpp
                 azure-storage-blobs azure-storage-common azure-identity azure-core)
