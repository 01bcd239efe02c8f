gpuwatt_test(platforms_test gpuwatt_collectors)
target_compile_definitions(platforms_test PRIVATE STAND_INS="${PROJECT_BINARY_DIR}/tests/stand_ins")
add_dependencies(platforms_test stand_ins)

find_path(NVML_HEADERS nvml.h PATHS /usr/local/cuda/include)
if(NVML_HEADERS)
  target_include_directories(platforms_test SYSTEM PRIVATE ${NVML_HEADERS})
endif()
