# For the builds of ./dev fuzz and ./dev sanitize, which pass it as CMAKE_PROJECT_INCLUDE. They start from nothing, and
# one precompiled header for all targets halves their time.
function(claimant_share_precompiled directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type MATCHES "^(EXECUTABLE|STATIC_LIBRARY|OBJECT_LIBRARY)$")
      # Otherwise programs get -fPIE, and Clang refuses a header that was compiled with -fPIC.
      set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
      target_compile_options(${target} PRIVATE -fPIC)
      get_target_property(libraries ${target} LINK_LIBRARIES)
      if(libraries MATCHES GTest)
        # Its package defines GTEST_HAS_PTHREAD, which the header has by then worked out for itself.
        target_compile_options(${target} PRIVATE -Wno-macro-redefined)
      endif()
      if(NOT target STREQUAL claimant_base)
        target_precompile_headers(${target} REUSE_FROM claimant_base)
      endif()
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    claimant_share_precompiled(${child})
  endforeach()
endfunction()

# Only other people's headers, so that no change of ours rebuilds everything.
cmake_language(DEFER CALL target_precompile_headers claimant_base PRIVATE
  <algorithm> <any> <array> <chrono> <condition_variable> <functional> <map> <memory> <mutex> <optional> <random> <set>
  <span> <string> <thread> <variant> <vector> <fmt/core.h> <gmock/gmock.h>)
cmake_language(DEFER CALL claimant_share_precompiled ${PROJECT_SOURCE_DIR})
