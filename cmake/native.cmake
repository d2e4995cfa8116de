# The native library, which picks its instruction set at run time, and the C++ tests.
find_package(hwy REQUIRED)
find_package(flatbuffers REQUIRED)
find_package(Threads REQUIRED)

# One target per vector width is enough. The kernels need that width at compile time, which rules out SVE and RVV.
set(unused_targets HWY_SSSE3 HWY_SSE4 HWY_AVX3_DL HWY_AVX3_ZEN4 HWY_AVX3_SPR HWY_AVX10_2 HWY_ALL_SVE HWY_RVV HWY_SCALAR)
list(JOIN unused_targets "|" unused_targets)
target_compile_definitions(gradlet_settings INTERFACE "HWY_DISABLED_TARGETS=(${unused_targets})")
target_link_libraries(gradlet_settings INTERFACE hwy::hwy Threads::Threads)
target_include_directories(gradlet_settings SYSTEM INTERFACE
  $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)

set(cpu_sources ${kernel_sources} ${simd_source} ${threaded_pool_source})
add_objects(common -O1 ${common_sources})
add_objects(kernels -O3 ${cpu_sources})
add_library(gradlet STATIC $<TARGET_OBJECTS:common> $<TARGET_OBJECTS:kernels>)
target_link_libraries(gradlet PUBLIC gradlet_settings)

if(GRADLET_TESTS)
  find_package(doctest REQUIRED)
  add_objects(test_objects "" ${test_sources})
  target_link_libraries(test_objects PRIVATE doctest::doctest)
  add_executable(gradlet_tests)
  target_link_libraries(gradlet_tests PRIVATE test_objects gradlet)
  include(cmake/sanitizers.cmake)
endif()

add_executable(list_operators EXCLUDE_FROM_ALL tools/list_operators.cpp)
target_link_libraries(list_operators PRIVATE gradlet)

add_executable(native_bench EXCLUDE_FROM_ALL bench/native.cpp)
target_link_libraries(native_bench PRIVATE gradlet)
