# Included after project() by the build that qemu runs. CMAKE_SYSROOT is what tools/arm64-system.sh unpacked.
function(adapt_to_arm64_tests)
  # The headers are the toolchain's. Debian's older library only has to tell which instructions the processor has.
  set_target_properties(hwy::hwy PROPERTIES
    IMPORTED_LOCATION_RELEASE ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/libhwy.so.1)
  # Only the kernels differ on Arm, so only they are worth optimizing.
  target_compile_options(common PRIVATE -O0)
  target_compile_options(kernels PRIVATE -O1)
endfunction()

cmake_language(DEFER CALL adapt_to_arm64_tests)
