find_path(JNI_HEADERS jni.h REQUIRED HINTS ENV JAVA_HOME PATH_SUFFIXES include lib/jvm/include)

sources_in(jni_sources .)
add_library(statekeep_jni MODULE ${jni_sources})
target_include_directories(statekeep_jni PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(statekeep_jni SYSTEM PRIVATE ${JNI_HEADERS} ${JNI_HEADERS}/linux)
target_link_libraries(statekeep_jni PRIVATE statekeep::core)
set_target_properties(statekeep_jni PROPERTIES CXX_VISIBILITY_PRESET hidden)
# The JVM may also hold rocksdbjni and another libstdc++, so only the entry points are exported.
# Threads and statics may outlive the class loader, so the library is never unloaded.
target_link_options(statekeep_jni PRIVATE -static-libstdc++ -static-libgcc
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map -Wl,--exclude-libs,ALL
  -Wl,--as-needed -Wl,--no-undefined -Wl,-z,nodelete)
