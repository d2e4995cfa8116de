# The gradlet command. It sees only the public headers.
find_package(CLI11 2.6 QUIET)
find_package(nlohmann_json 3.11 QUIET)
# libzip's own package file fails where its tools are not installed.
find_path(ZIP_INCLUDE_DIR zip.h)
find_library(ZIP_LIBRARY zip)
if(NOT (CLI11_FOUND AND nlohmann_json_FOUND AND ZIP_INCLUDE_DIR AND ZIP_LIBRARY))
  message(WARNING "The gradlet command is left out, since it needs CLI11 2.6, nlohmann_json 3.11 and libzip. "
    "docs/native.md says how to get them. -DGRADLET_COMMAND=OFF builds only the library, without this warning.")
  return()
endif()

add_library(zip_library INTERFACE)
target_include_directories(zip_library SYSTEM INTERFACE ${ZIP_INCLUDE_DIR})
target_link_libraries(zip_library INTERFACE ${ZIP_LIBRARY})

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(gradlet_command ${command_sources})
set_target_properties(gradlet_command PROPERTIES OUTPUT_NAME gradlet)
target_link_libraries(gradlet_command PRIVATE gradlet::static zip_library CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_options(gradlet_command PRIVATE $<TARGET_PROPERTY:gradlet_settings,INTERFACE_COMPILE_OPTIONS> -O1)
# Only the reading of arrays takes any time.
set_source_files_properties(cli/array.cpp cli/npy.cpp PROPERTIES COMPILE_OPTIONS -O2)
find_at_run_time(gradlet_command ${hwy_library} ${ZIP_LIBRARY})
install(TARGETS gradlet_command)
