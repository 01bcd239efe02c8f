# Each NAME.cpp here is the program fuzz_NAME, which scripts/fuzz builds. Any other build only declares them, so that
# clang-tidy knows how to compile their files.
file(GLOB fuzzers CONFIGURE_DEPENDS *.cpp)
foreach(source ${fuzzers})
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(fuzz_${name} PRIVATE gpuwatt_api gpuwatt_cli)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
