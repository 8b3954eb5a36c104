# Finds the libraries of environment.yml: those that are linked, and those of which the build needs
# only headers.

include(${CMAKE_CURRENT_LIST_DIR}/libraries.cmake)

find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
if(INGOT_MPI)
  find_path(INGOT_MPI_INCLUDE mpi.h REQUIRED)
  find_library(INGOT_MPI_LIBRARY mpi REQUIRED)
  find_program(INGOT_MPIRUN mpirun REQUIRED)
endif()
