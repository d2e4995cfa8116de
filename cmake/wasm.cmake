# The WebAssembly engines: plain or relaxed SIMD, each with and without threads, and one that also writes WGSL.
# They share all their object files but two. Objects that are compiled for threads also link without them.

# Emscripten must not see the host's whole include folder, only these header-only libraries.
find_path(host_headers hwy/highway.h REQUIRED NO_CMAKE_FIND_ROOT_PATH)
file(MAKE_DIRECTORY ${generated_dir})
foreach(library hwy flatbuffers doctest)
  file(CREATE_LINK ${host_headers}/${library} ${generated_dir}/${library} SYMBOLIC)
endforeach()

target_compile_options(gradlet_settings INTERFACE -msimd128 -pthread -fwasm-exceptions -fno-rtti)
target_compile_definitions(gradlet_settings INTERFACE NDEBUG HWY_COMPILE_ONLY_STATIC)

# The first link builds Emscripten's system libraries for minutes. In this pool its progress shows as it goes.
set(CMAKE_JOB_POOL_LINK console)

# Kernels are built for speed, and everything else for size. Engines unroll loops themselves.
add_objects(common -Oz ${common_sources})
add_objects(webgpu_objects -Oz ${webgpu_sources})
add_objects(kernels "-O2;-fno-unroll-loops" ${kernel_sources})
add_objects(simd_plain -O3 ${simd_source})
add_objects(simd_relaxed "-O3;-mrelaxed-simd" ${simd_source})
add_objects(pool_serial -O2 ${serial_pool_source})
add_objects(pool_threads -O2 ${threaded_pool_source})

# The C library's usual pow and log bring 7 kB of tables to the download. Linking with -Oz would choose these too, but
# it slows the kernels by 2%.
enable_language(C)
set(musl ${EMSCRIPTEN_ROOT_PATH}/system/lib/libc/musl)
add_library(small_math OBJECT ${musl}/src/math/pow_small.c ${musl}/src/math/log_small.c ${musl}/src/math/log2_small.c)
target_include_directories(small_math PRIVATE ${musl}/src/internal ${musl}/src/include ${musl}/arch/emscripten)
target_compile_options(small_math PRIVATE -Oz -pthread -w)

set(runtime_methods HEAPU8 HEAP32 HEAPU32 wasmMemory stackSave stackRestore stackAlloc UTF8ToString stringToUTF8
  lengthBytesUTF8)
list(JOIN runtime_methods "," runtime_methods)

function(add_engine name simd pool)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE common kernels small_math ${simd} ${pool})
  set_target_properties(${name} PROPERTIES PREFIX gradlet- SUFFIX .js RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/engines)
  # The script knows no host: js/src/engine fetches the binary and starts the workers.
  # Emscripten expects a newer Binaryen than conda-forge can install beside it, and warns.
  target_link_options(${name} PRIVATE -O3 -fwasm-exceptions -Wno-version-check --no-entry
    -sENVIRONMENT=web,worker -sFILESYSTEM=0 -sDYNAMIC_EXECUTION=0
    -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB -sSTACK_SIZE=1MB
    -sEXPORTED_FUNCTIONS=_malloc,_free -sEXPORTED_RUNTIME_METHODS=${runtime_methods}
    -sINCOMING_MODULE_JS_API=instantiateWasm,onRuntimeInitialized,wasmMemory)
  if(pool STREQUAL pool_threads)
    set(hooks ${PROJECT_SOURCE_DIR}/src/capi/threads.js)
    target_link_options(${name} PRIVATE -pthread -Wno-pthreads-mem-growth -sPTHREAD_POOL_SIZE=Module.numThreads-1
      --pre-js=${hooks})
    set_target_properties(${name} PROPERTIES LINK_DEPENDS ${hooks})
  endif()
endfunction()

if(GRADLET_TESTS)
  # The C++ tests run here too, because these kernels are not the native ones.
  add_objects(test_objects "-O0;-DDOCTEST_CONFIG_NO_POSIX_SIGNALS" ${test_sources})
  add_executable(gradlet_tests)
  target_link_libraries(gradlet_tests PRIVATE test_objects common kernels simd_relaxed pool_threads)
  set_target_properties(gradlet_tests PROPERTIES SUFFIX .cjs)
  target_link_options(gradlet_tests PRIVATE -O1 -fwasm-exceptions -Wno-version-check -pthread -Wno-pthreads-mem-growth
    -sPTHREAD_POOL_SIZE=3 -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=1MB -sEXIT_RUNTIME -sNODERAWFS)
endif()

add_engine(plain simd_plain pool_serial)
add_engine(plain-threads simd_plain pool_threads)
add_engine(relaxed simd_relaxed pool_serial)
add_engine(relaxed-threads simd_relaxed pool_threads)
add_engine(webgpu simd_plain pool_serial)
target_link_libraries(webgpu PRIVATE webgpu_objects)
