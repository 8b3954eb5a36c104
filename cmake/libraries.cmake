# Finds the libraries that ingot links: under CMAKE_PREFIX_PATH, or in the active conda environment.
# The installed package includes this file too.

if(DEFINED ENV{CONDA_PREFIX})
  list(APPEND CMAKE_PREFIX_PATH $ENV{CONDA_PREFIX})
endif()

foreach(package fmt hwy simdjson yaml-cpp)
  find_package(${package} CONFIG REQUIRED)
endforeach()
find_package(OpenMP REQUIRED COMPONENTS CXX)
if(INGOT_ONEDNN)
  find_package(dnnl CONFIG REQUIRED)
endif()

# Defines the target ingot::NAME from one of its headers and the names of its libraries.
function(ingot_import name header)
  find_path(INGOT_${name}_INCLUDE ${header} REQUIRED)
  add_library(ingot::${name} INTERFACE IMPORTED)
  target_include_directories(ingot::${name} INTERFACE ${INGOT_${name}_INCLUDE})
  foreach(library ${ARGN})
    find_library(INGOT_${library}_LIBRARY ${library} REQUIRED)
    target_link_libraries(ingot::${name} INTERFACE ${INGOT_${library}_LIBRARY})
  endforeach()
endfunction()

ingot_import(pcre2 pcre2.h pcre2-8)
ingot_import(utf8proc utf8proc.h utf8proc)
ingot_import(xxhash xxhash.h xxhash)
ingot_import(crypto openssl/evp.h crypto)
ingot_import(zlib zlib.h z)
ingot_import(zstd zstd.h zstd)
if(INGOT_CURL)
  ingot_import(curl curl/curl.h curl)
endif()
if(INGOT_PARQUET)
  ingot_import(parquet parquet/file_reader.h parquet arrow)
endif()
if(INGOT_SENTENCEPIECE)
  ingot_import(sentencepiece sentencepiece_processor.h sentencepiece)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/torch.cmake)
