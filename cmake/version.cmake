# Included, this sets INGOT_VERSION_SOURCE to a generated source that defines base/version.h.
# Run as a script, it writes that source.

if(CMAKE_SCRIPT_MODE_FILE)
  file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/src/*)
  foreach(path ${files})
    file(SHA1 ${ROOT}/${path} hash)
    string(SHA1 sources "${sources} ${path} ${hash}")
  endforeach()
  string(SUBSTRING ${sources} 0 12 sources)

  if(EXISTS ${ROOT}/.git)
    execute_process(COMMAND git -C ${ROOT} rev-parse HEAD
      OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    execute_process(COMMAND git -C ${ROOT} --no-optional-locks status --porcelain -- src
      OUTPUT_VARIABLE changes ERROR_QUIET)
  endif()
  if(NOT commit MATCHES "^[0-9a-f]+$")
    set(commit unknown)
  elseif(changes)
    string(APPEND commit -dirty)
  endif()

  file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[
#include "base/version.h"

const std::string_view ingot::version::kNumber = "@NUMBER@";
const std::string_view ingot::version::kCommit = "@commit@";
const std::string_view ingot::version::kSources = "@sources@";
]] @ONLY)
  return()
endif()

set(INGOT_VERSION_SOURCE ${PROJECT_BINARY_DIR}/generated/version.cpp)
# It runs in every build, and leaves the file alone unless that would change.
add_custom_target(ingot_version
  COMMAND ${CMAKE_COMMAND} "-DROOT=${PROJECT_SOURCE_DIR}" -DNUMBER=${PROJECT_VERSION}
    "-DOUTPUT=${INGOT_VERSION_SOURCE}" -P ${CMAKE_CURRENT_LIST_FILE}
  BYPRODUCTS ${INGOT_VERSION_SOURCE}
  VERBATIM)
set_source_files_properties(${INGOT_VERSION_SOURCE} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
