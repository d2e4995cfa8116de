cmake_minimum_required(VERSION 3.25)
project(gradlet LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_program(FLATC flatc REQUIRED NO_CMAKE_FIND_ROOT_PATH)
set(generated_dir ${PROJECT_BINARY_DIR}/generated)
file(GLOB schemas CONFIGURE_DEPENDS src/format/*.fbs)
foreach(schema IN LISTS schemas)
  cmake_path(GET schema STEM name)
  add_custom_command(
    OUTPUT ${generated_dir}/${name}_generated.h
    COMMAND ${FLATC} --cpp --cpp-std c++17 -o ${generated_dir} ${schema}
    DEPENDS ${schemas})
  list(APPEND generated_headers ${generated_dir}/${name}_generated.h)
endforeach()
add_custom_target(generated_headers DEPENDS ${generated_headers})

add_library(gradlet_settings INTERFACE)
add_dependencies(gradlet_settings generated_headers)
target_include_directories(gradlet_settings INTERFACE include src)
target_include_directories(gradlet_settings SYSTEM INTERFACE ${generated_dir})
# With contraction off, the kernels alone decide where a multiplication and an addition are fused.
target_compile_options(gradlet_settings INTERFACE
  -ffp-contract=off -Wall -Wextra -Wshadow -Wno-missing-field-initializers)

# Only these files differ between the builds.
set(simd_source ${PROJECT_SOURCE_DIR}/src/cpu/simd/routines.cpp)
set(threaded_pool_source ${PROJECT_SOURCE_DIR}/src/cpu/thread_pool.cpp)
set(serial_pool_source ${PROJECT_SOURCE_DIR}/src/cpu/thread_pool_serial.cpp)

file(GLOB kernel_sources CONFIGURE_DEPENDS src/cpu/*.cpp)
file(GLOB common_sources CONFIGURE_DEPENDS src/*/*.cpp)
list(REMOVE_ITEM common_sources ${kernel_sources})
list(REMOVE_ITEM kernel_sources ${threaded_pool_source} ${serial_pool_source})

# These are in one WebAssembly engine alone, which only those who ask for WebGPU download.
file(GLOB webgpu_sources CONFIGURE_DEPENDS src/wgsl/*.cpp src/gpu/*.cpp src/capi/webgpu/*.cpp)
list(REMOVE_ITEM common_sources ${webgpu_sources})

# clang-tidy reads each of these alone, which also finds any include that is missing.
set(separate_sources ${common_sources} ${webgpu_sources} ${kernel_sources})

# Most of a file's time goes in headers that its neighbours read too, so each folder is compiled as one file.
# CMake's own unity files hold the checkout's path, so checkouts could not share ccache's results.
function(join_by_folder list_name)
  set(folders)
  foreach(source IN LISTS ${list_name})
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/src)
    cmake_path(GET source PARENT_PATH folder)
    list(APPEND folders ${folder})
    string(APPEND includes_${folder} "#include \"${source}\"\n")
  endforeach()
  list(REMOVE_DUPLICATES folders)
  set(joined)
  foreach(folder IN LISTS folders)
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/joined/${folder}.cpp CONTENT "${includes_${folder}}")
    list(APPEND joined ${PROJECT_BINARY_DIR}/joined/${folder}.cpp)
  endforeach()
  set(${list_name} ${joined} PARENT_SCOPE)
endfunction()
join_by_folder(common_sources)
join_by_folder(webgpu_sources)
join_by_folder(kernel_sources)

option(GRADLET_TESTS "Build the C++ tests" OFF)
file(GLOB test_sources CONFIGURE_DEPENDS tests/cpp/*.cpp)

function(add_objects name options)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE gradlet_settings)
  target_compile_options(${name} PRIVATE ${options})
endfunction()

if(EMSCRIPTEN)
  include(cmake/wasm.cmake)
else()
  include(cmake/native.cmake)
endif()
