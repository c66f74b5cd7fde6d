set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, Debug, or None for the quickest edit-and-test loop" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
# Most of a file's time goes into templates that its neighbours instantiate too.
option(CMAKE_UNITY_BUILD "Compile the files of each target as one" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# Designated initialisers leave out fields on purpose. GCC 12 reports the next two inside its own library, and the last
# because it takes the files of a unity build for headers.
add_compile_options(-Wall -Wextra -Wshadow -Werror -Wno-missing-field-initializers
                    "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-restrict;-Wno-subobject-linkage>")
# Nothing here is a shared library, so calls between our own functions may be inlined.
add_compile_options(-fstack-protector-strong -fno-semantic-interposition -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
include_directories(${PROJECT_SOURCE_DIR})

find_program(CCACHE ccache)
if(CCACHE)
  # Relative paths let checkouts in different places share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()
add_link_options(LINKER:--as-needed LINKER:-z,relro,-z,now)
