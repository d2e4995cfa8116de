# A script that lets the installation in PREFIX run anywhere. It copies in the libraries that come from ENVIRONMENTS,
# with their licences, and has the command and the library look for them there.
cmake_minimum_required(VERSION 3.25)

set(command ${PREFIX}/bin/gradlet)
file(GLOB library ${PREFIX}/lib*/libgradlet.so.*.* ${PREFIX}/lib*/libgradlet.*.*.dylib)
cmake_path(GET library PARENT_PATH libraries)
cmake_path(GET libraries FILENAME libraries_name)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${command} LIBRARIES ${library}
  RESOLVED_DEPENDENCIES_VAR needed UNRESOLVED_DEPENDENCIES_VAR elsewhere CONFLICTING_DEPENDENCIES_PREFIX in_both)
list(TRANSFORM needed REPLACE ".*/" "")

foreach(name IN LISTS needed elsewhere in_both_FILENAMES)
  foreach(environment IN LISTS ENVIRONMENTS)
    if(NOT EXISTS ${environment}/lib/${name} OR EXISTS ${libraries}/${name})
      continue()
    endif()
    file(REAL_PATH ${environment}/lib/${name} source)
    file(COPY_FILE ${source} ${libraries}/${name})
    # conda records which package a file came from, and where it unpacked that package.
    cmake_path(GET source FILENAME file_name)
    execute_process(COMMAND grep -rlF "\"lib/${file_name}\"" ${environment}/conda-meta
      OUTPUT_VARIABLE record_file OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    file(READ ${record_file} record)
    string(JSON package GET "${record}" name)
    string(JSON licence GET "${record}" license)
    string(JSON unpacked GET "${record}" extracted_package_dir)
    file(APPEND ${PREFIX}/share/licenses/README "${name} is from conda-forge's ${package}, under ${licence}.\n")
    if(EXISTS ${unpacked}/info/licenses)
      file(COPY ${unpacked}/info/licenses/ DESTINATION ${PREFIX}/share/licenses/${package})
    endif()
  endforeach()
endforeach()

foreach(binary ${command} ${library})
  if(CMAKE_HOST_APPLE)
    execute_process(COMMAND install_name_tool -add_rpath @loader_path/../${libraries_name} ${binary}
      COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND codesign --force --sign - ${binary} COMMAND_ERROR_IS_FATAL ANY)
  else()
    file(RPATH_SET FILE ${binary} NEW_RPATH "$ORIGIN/../${libraries_name}")
  endif()
endforeach()
