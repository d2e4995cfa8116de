# The native engine, which picks its instruction set at run time, and the programs that use it.
find_package(hwy 1.4 REQUIRED)
find_package(flatbuffers REQUIRED)
find_package(Threads REQUIRED)

# One target per vector width is enough. The kernels need that width at compile time, which rules out SVE and RVV.
set(unused_targets HWY_SSSE3 HWY_SSE4 HWY_AVX3_DL HWY_AVX3_ZEN4 HWY_AVX3_SPR HWY_AVX10_2 HWY_ALL_SVE HWY_RVV HWY_SCALAR)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND unused_targets HWY_NEON HWY_NEON_BF16)
endif()
list(JOIN unused_targets "|" unused_targets)
target_compile_definitions(gradlet_settings INTERFACE "HWY_DISABLED_TARGETS=(${unused_targets})")
target_link_libraries(gradlet_settings INTERFACE hwy::hwy Threads::Threads)
target_include_directories(gradlet_settings SYSTEM INTERFACE
  $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC also counts a constructor's parameters as shadows, and takes joined files for headers. The rest
  # are its false alarms inside the standard library.
  target_compile_options(gradlet_settings INTERFACE -Wno-shadow -Wno-subobject-linkage -Wno-restrict -Wno-maybe-uninitialized)
endif()

file(READ package.json package)
string(JSON gradlet_version GET "${package}" version)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS package.json)

# The levels are set here, so that the engine is as fast in any build type, or in none.
set(cpu_sources ${kernel_sources} ${simd_source} ${threaded_pool_source})
file(GLOB native_sources CONFIGURE_DEPENDS src/capi/native/*.cpp)
add_objects(common -O1 ${common_sources} ${native_sources})
add_objects(kernels -O3 ${cpu_sources})
set_target_properties(common kernels PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
set_source_files_properties(src/capi/native/machine.cpp PROPERTIES
  COMPILE_DEFINITIONS GRADLET_VERSION="${gradlet_version}")

include(cmake/libraries.cmake)

option(GRADLET_COMMAND "Build the gradlet command" ON)
if(GRADLET_COMMAND)
  include(cmake/command.cmake)
endif()

# For our own programs that reach past the public headers.
add_library(engine INTERFACE)
target_link_libraries(engine INTERFACE gradlet::static gradlet_settings)

if(GRADLET_TESTS)
  find_package(doctest REQUIRED)
  add_objects(test_objects "" ${test_sources})
  target_link_libraries(test_objects PRIVATE doctest::doctest)
  add_executable(gradlet_tests)
  target_link_libraries(gradlet_tests PRIVATE test_objects engine)
  include(cmake/sanitizers.cmake)

  add_executable(library_tests tests/native/library_test.cpp)
  target_link_libraries(library_tests PRIVATE gradlet::gradlet doctest::doctest Threads::Threads)

  # These are here for clang-tidy. The install test builds the example as a user would.
  add_objects(separate_objects "" ${separate_sources})
  set_target_properties(separate_objects PROPERTIES EXCLUDE_FROM_ALL ON)
  add_executable(native_example EXCLUDE_FROM_ALL examples/native/train.cpp)
  target_link_libraries(native_example PRIVATE gradlet::gradlet)
endif()

add_executable(list_operators EXCLUDE_FROM_ALL tools/list_operators.cpp)
target_link_libraries(list_operators PRIVATE engine)

add_executable(native_bench EXCLUDE_FROM_ALL bench/native.cpp)
target_link_libraries(native_bench PRIVATE engine)
