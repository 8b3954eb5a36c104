# Finds sources, and groups them for compiling.
#
# Most of a file's compile time goes to the templates that it shares with its neighbours, so the
# files of a folder are compiled a few at a time, as one. Names that are private to a file must
# therefore be unique in its folder.

# Larger groups take less time in all, but make a rebuild longer and leave many cores idle.
set(INGOT_GROUP_SIZE 21 CACHE STRING "How many files of a folder are compiled as one")

# These share private names with a neighbour, or specialise what it uses. Highway's kernels include
# themselves once per instruction set.
set(INGOT_COMPILED_ALONE
  "/ops/cpu/|/config/types\\.cpp|/text/(decoders|normalizers)\\.cpp|/jinja/(filters|lexer|methods)\\.cpp")

# Sets `variable` to the sources in the given folders under `root`.
function(ingot_sources variable root)
  foreach(folder ${ARGN})
    file(GLOB found CONFIGURE_DEPENDS ${root}/${folder}/*.cpp)
    list(APPEND all ${found})
    list(FILTER found EXCLUDE REGEX ${INGOT_COMPILED_ALONE})
    string(MAKE_C_IDENTIFIER ${folder} name)
    set(count 0)
    foreach(source ${found})
      math(EXPR group "${count} / ${INGOT_GROUP_SIZE}")
      math(EXPR count "${count} + 1")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name}_${group})
    endforeach()
  endforeach()
  set(${variable} ${all} PARENT_SCOPE)
endfunction()

# Has the targets of this directory use those groups. Call it after the last of them.
function(ingot_compile_in_groups)
  get_directory_property(targets BUILDSYSTEM_TARGETS)
  set_target_properties(${targets} PROPERTIES UNITY_BUILD ${INGOT_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()
