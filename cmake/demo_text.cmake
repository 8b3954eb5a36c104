# Builds the project's docs and sources into the program, as the text that `ingot demo` trains on.
# Included, it sets INGOT_DEMO_TEXT to a generated source; run as a script, it writes that source.

if(CMAKE_SCRIPT_MODE_FILE)
  set(source "#include \"cli/demo_text.h\"\n\n")
  string(APPEND source "std::vector<std::string_view> ingot::cli::demo_documents() {\n  return {\n")
  foreach(path ${FILES})
    file(READ "${ROOT}/${path}" text)
    string(APPEND source "R\"demo_text(${text})demo_text\",\n")
  endforeach()
  file(WRITE "${OUTPUT}" "${source}};\n}\n")
  return()
endif()

file(GLOB_RECURSE demo_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  docs/*.md src/*.h src/*.cpp)
list(PREPEND demo_files README.md)
set(INGOT_DEMO_TEXT ${PROJECT_BINARY_DIR}/generated/demo_text.cpp)
add_custom_command(
  OUTPUT ${INGOT_DEMO_TEXT}
  COMMAND ${CMAKE_COMMAND} "-DROOT=${PROJECT_SOURCE_DIR}" "-DFILES=${demo_files}"
    "-DOUTPUT=${INGOT_DEMO_TEXT}" -P ${CMAKE_CURRENT_LIST_FILE}
  DEPENDS ${demo_files} ${CMAKE_CURRENT_LIST_FILE}
  VERBATIM)
set_source_files_properties(${INGOT_DEMO_TEXT} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
