# Builds the files of src/LAYER/assets into the program, as LAYER::asset, which HEADER declares.
# Included, it defines a function that sets RESULT to a generated source; run as a script, it
# writes that source.

if(CMAKE_SCRIPT_MODE_FILE)
  set(source "#include \"${HEADER}\"\n\n#include <stdexcept>\n\n")
  string(APPEND source "std::string_view ingot::${LAYER}::asset(std::string_view name) {\n")
  foreach(name ${FILES})
    file(READ "${ROOT}/${name}" text)
    string(APPEND source "  if (name == \"${name}\") return R\"asset(${text})asset\";\n")
  endforeach()
  file(WRITE "${OUTPUT}" "${source}  throw std::logic_error(\"no such asset\");\n}\n")
  return()
endif()

function(ingot_assets result layer header)
  set(folder ${PROJECT_SOURCE_DIR}/src/${layer}/assets)
  file(GLOB names CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*.*)
  list(TRANSFORM names PREPEND ${folder}/ OUTPUT_VARIABLE files)
  set(source ${PROJECT_BINARY_DIR}/generated/${layer}_assets.cpp)
  add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} "-DROOT=${folder}" "-DFILES=${names}" -DLAYER=${layer}
      -DHEADER=${header} "-DOUTPUT=${source}" -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    VERBATIM)
  set(${result} ${source} PARENT_SCOPE)
endfunction()
