# The shared and the static library, and what lets other projects find them once they are installed.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Lets an installed target find libraries that are outside the system's folders. INSTALL_RPATH_USE_LINK_PATH would miss
# those inside the checkout.
function(find_at_run_time target)
  foreach(library IN LISTS ARGN)
    cmake_path(GET library PARENT_PATH folder)
    if(NOT folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
      set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${folder})
    endif()
  endforeach()
endfunction()

get_target_property(hwy_library hwy::hwy LOCATION)

function(add_gradlet_library name kind export_name)
  add_library(${name} ${kind} $<TARGET_OBJECTS:common> $<TARGET_OBJECTS:kernels>)
  add_library(gradlet::${export_name} ALIAS ${name})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME gradlet EXPORT_NAME ${export_name})
  target_include_directories(${name} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_compile_features(${name} INTERFACE cxx_std_20)
  target_link_libraries(${name} PRIVATE hwy::hwy Threads::Threads)
  install(TARGETS ${name} EXPORT gradlet)
endfunction()

add_gradlet_library(gradlet_static STATIC static)
add_gradlet_library(gradlet_shared SHARED gradlet)
find_at_run_time(gradlet_shared ${hwy_library})
# Calls are only ever added, so the soname stays.
set_target_properties(gradlet_shared PROPERTIES VERSION ${gradlet_version} SOVERSION 0)
if(NOT APPLE)
  # Hidden visibility leaves the standard library's templates exported. The pool's threads never end, so the library
  # must not be unloaded.
  set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
  target_link_options(gradlet_shared PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
  set_target_properties(gradlet_shared PROPERTIES LINK_DEPENDS ${exports})
endif()

install(FILES include/gradlet/gradlet.h include/gradlet/gradlet.hpp include/gradlet/fit.hpp
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/gradlet)
install(FILES LICENSE TYPE DOC)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gradlet)
configure_file(cmake/gradlet-config.cmake.in gradlet-config.cmake @ONLY)
write_basic_package_version_file(gradlet-config-version.cmake VERSION ${gradlet_version} COMPATIBILITY AnyNewerVersion)
install(EXPORT gradlet NAMESPACE gradlet:: FILE gradlet-targets.cmake DESTINATION ${package_dir})
install(FILES ${PROJECT_BINARY_DIR}/gradlet-config.cmake ${PROJECT_BINARY_DIR}/gradlet-config-version.cmake
  DESTINATION ${package_dir})

# Its paths start from the file's own folder, since `cmake --install --prefix` may put it anywhere.
file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
cmake_path(GET hwy_library PARENT_PATH hwy_library_dir)
configure_file(cmake/gradlet.pc.in gradlet.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/gradlet.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
