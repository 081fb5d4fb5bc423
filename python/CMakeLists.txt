find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir COMMAND_ERROR_IS_FATAL ANY
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

sources_in(native_sources native)
nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS ${native_sources})
target_include_directories(_native PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(_native PRIVATE statekeep::statekeep fmt::fmt)
target_compile_definitions(_native PRIVATE STATEKEEP_VERSION="${PROJECT_VERSION}")
# RocksDB's symbols stay ours, whatever else the process has loaded.
target_link_options(_native PRIVATE -Wl,--exclude-libs,ALL)
foreach(library nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    target_compile_options(${library} PRIVATE -w)
  endif()
endforeach()

# With links to the Python sources, build/python can go on PYTHONPATH.
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY statekeep)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py)
foreach(module ${modules})
  cmake_path(GET module PARENT_PATH package)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${package})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
endforeach()
