# The native library, which picks its instruction set at run time, and the C++ tests.
find_package(hwy REQUIRED)
find_package(flatbuffers REQUIRED)
find_package(Threads REQUIRED)

add_library(gradlet STATIC ${common_sources} ${kernel_sources} ${simd_source} ${threaded_pool_source})
target_link_libraries(gradlet PUBLIC gradlet_settings hwy::hwy Threads::Threads)
target_include_directories(gradlet SYSTEM PRIVATE
  $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(gradlet PRIVATE -O1)
set_source_files_properties(${kernel_sources} ${simd_source} PROPERTIES COMPILE_OPTIONS -O3)

# One target per vector width is enough. The kernels need that width at compile time, which rules out SVE and RVV.
set(unused_targets HWY_SSSE3 HWY_SSE4 HWY_AVX3_DL HWY_AVX3_ZEN4 HWY_AVX3_SPR HWY_AVX10_2 HWY_ALL_SVE HWY_RVV HWY_SCALAR)
list(JOIN unused_targets "|" unused_targets)
target_compile_definitions(gradlet PUBLIC "HWY_DISABLED_TARGETS=(${unused_targets})")

if(GRADLET_TESTS)
  find_package(doctest REQUIRED)
  add_executable(gradlet_tests ${test_sources})
  target_link_libraries(gradlet_tests PRIVATE gradlet doctest::doctest)
endif()

add_executable(list_operators EXCLUDE_FROM_ALL tools/list_operators.cpp)
target_link_libraries(list_operators PRIVATE gradlet)

add_executable(native_bench EXCLUDE_FROM_ALL bench/native.cpp)
target_link_libraries(native_bench PRIVATE gradlet)
