# What `cmake --install` gives: the program, its completion scripts, and the CMake package.

include(CMakePackageConfigHelpers)

# The libraries are looked for where the build found them, and then in the program's own prefix,
# which is where they are once a whole environment has been moved. Left to itself, CMake would make
# room for this in the build's copy with empty entries, which stand for the working directory.
get_filename_component(library_folder ${INGOT_c10_LIBRARY} DIRECTORY)
set(origin $ORIGIN)
if(APPLE)
  set(origin @loader_path)
endif()
set_target_properties(ingot PROPERTIES
  INSTALL_RPATH "${library_folder};${origin}/../lib" BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS ingot DESTINATION bin)

function(ingot_install_completion shell path)
  string(CONFIGURE [[
    set(script "${CMAKE_INSTALL_PREFIX}/share/@path@")
    message(STATUS "Installing: $ENV{DESTDIR}${script}")
    execute_process(COMMAND "$<TARGET_FILE:ingot>" completion @shell@
      OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
    file(WRITE "$ENV{DESTDIR}${script}" "${text}")
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${script}")
  ]] code @ONLY)
  install(CODE "${code}")
endfunction()

ingot_install_completion(bash bash-completion/completions/ingot)
ingot_install_completion(zsh zsh/site-functions/_ingot)
ingot_install_completion(fish fish/vendor_completions.d/ingot.fish)

# Only ingot::ingot is public. The others are what it links.
set(libraries ingot_cli ingot_core ingot_kernels ingot_host)
if(INGOT_CUDA)
  list(APPEND libraries ingot_cuda)
endif()
set_target_properties(ingot_cli PROPERTIES EXPORT_NAME ingot)
install(TARGETS ${libraries} EXPORT ingot DESTINATION lib)
install(FILES src/ingot/ingot.h DESTINATION include/ingot)
install(FILES LICENSE DESTINATION share/doc/ingot)

set(package ${PROJECT_BINARY_DIR}/package)
configure_file(cmake/ingot-config.cmake.in ${package}/ingot-config.cmake @ONLY)
write_basic_package_version_file(${package}/ingot-config-version.cmake
  COMPATIBILITY AnyNewerVersion)
install(EXPORT ingot NAMESPACE ingot:: FILE ingot-targets.cmake DESTINATION lib/cmake/ingot)
install(FILES ${package}/ingot-config.cmake ${package}/ingot-config-version.cmake
  cmake/libraries.cmake cmake/torch.cmake DESTINATION lib/cmake/ingot)
