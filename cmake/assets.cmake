# Builds text files into the program, as ingot::LAYER::assets(): see src/base/assets.h.
# Included, it defines a function that makes such a source; run as a script, it writes that source.

if(CMAKE_SCRIPT_MODE_FILE)
  set(source "#include \"base/assets.h\"\n\nnamespace ingot::${LAYER} {\n\nAssets assets() {\n")
  string(APPEND source "  using namespace std::string_view_literals;\n")
  string(APPEND source "  static constexpr Asset kFiles[] = {\n")
  foreach(name ${FILES})
    file(READ "${ROOT}/${name}" text)
    string(APPEND source "{R\"asset(${name})asset\"sv, R\"asset(${text})asset\"sv},\n")
  endforeach()
  file(WRITE "${OUTPUT}" "${source}  };\n  return kFiles;\n}\n\n}\n")
  return()
endif()

# Sets `result` to the source with the files of `folder` that match the further arguments. A pattern
# that names a folder also matches in those below it.
function(ingot_assets result layer folder)
  cmake_path(APPEND PROJECT_SOURCE_DIR ${folder} OUTPUT_VARIABLE root)
  set(names)
  foreach(pattern ${ARGN})
    set(search GLOB)
    if(pattern MATCHES "/")
      set(search GLOB_RECURSE)
    endif()
    file(${search} found CONFIGURE_DEPENDS RELATIVE ${root} ${root}/${pattern})
    list(APPEND names ${found})
  endforeach()
  list(SORT names)
  list(TRANSFORM names PREPEND ${root}/ OUTPUT_VARIABLE files)
  set(source ${PROJECT_BINARY_DIR}/generated/${layer}_assets.cpp)
  add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} "-DROOT=${root}" "-DFILES=${names}" -DLAYER=${layer}
      "-DOUTPUT=${source}" -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    VERBATIM)
  set(${result} ${source} PARENT_SCOPE)
endfunction()
