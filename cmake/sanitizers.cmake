# The C++ tests under sanitizers, and the fuzzers. They need Clang.

function(add_checked_objects name options)
  add_objects(${name} "-O1;-gline-tables-only;-fno-omit-frame-pointer;${options}" ${ARGN})
  # clang-tidy would read each file again.
  set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
endfunction()

function(add_checked_program name sanitizers)
  add_executable(${name} EXCLUDE_FROM_ALL)
  target_link_libraries(${name} PRIVATE gradlet_settings ${ARGN})
  target_link_options(${name} PRIVATE -fsanitize=${sanitizers})
endfunction()

# One build serves the tests and the fuzzers. Coverage of the kernels would slow both, and lead nowhere.
set(memory_checks -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
add_checked_objects(common_asan "${memory_checks};-fsanitize=fuzzer-no-link" ${common_sources})
add_checked_objects(kernels_asan "${memory_checks}" ${cpu_sources})
add_checked_program(gradlet_tests_asan address,undefined test_objects common_asan kernels_asan)

# Only these folders share anything between threads.
set(shared_sources ${PROJECT_BINARY_DIR}/joined/capi.cpp ${PROJECT_BINARY_DIR}/joined/base.cpp)
add_checked_objects(shared_tsan -fsanitize=thread ${cpu_sources} ${shared_sources})
add_checked_program(gradlet_tests_tsan thread test_objects shared_tsan engine)
# The tests have an operator new of their own.
target_link_options(gradlet_tests_tsan PRIVATE -fno-sanitize-link-c++-runtime)

add_objects(fuzz_harness "-O1;-gline-tables-only" tests/fuzz/harness.cpp)
set_target_properties(fuzz_harness PROPERTIES EXCLUDE_FROM_ALL ON)
foreach(reader onnx ort checkpoint)
  add_checked_program(fuzz_${reader} address,undefined,fuzzer fuzz_harness common_asan kernels_asan)
  target_sources(fuzz_${reader} PRIVATE tests/fuzz/${reader}_target.cpp)
endforeach()
target_sources(fuzz_onnx PRIVATE tests/fuzz/mutations.cpp)

if(TARGET gradlet_command)
  add_checked_objects(npz_asan "${memory_checks};-fsanitize=float-cast-overflow,fuzzer-no-link"
    cli/array.cpp cli/npy.cpp cli/npz.cpp cli/text.cpp)
  target_link_libraries(npz_asan PRIVATE zip_library)
  add_checked_program(fuzz_npz address,undefined,fuzzer npz_asan zip_library)
  target_sources(fuzz_npz PRIVATE tests/fuzz/npz_target.cpp)
  target_include_directories(fuzz_npz PRIVATE cli)
endif()
