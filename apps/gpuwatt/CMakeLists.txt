# The subcommands register themselves, so they are linked as objects: a static library would drop them.
file(GLOB_RECURSE commands CONFIGURE_DEPENDS commands/*.cpp)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${commands} ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)

add_library(gpuwatt_cli STATIC ${sources})
target_link_libraries(
  gpuwatt_cli
  PUBLIC gpuwatt_doctor gpuwatt_smi gpuwatt_slurm gpuwatt_measure
  PRIVATE CLI11::CLI11)

add_executable(gpuwatt main.cpp ${commands})
target_link_libraries(gpuwatt PRIVATE gpuwatt_cli)
