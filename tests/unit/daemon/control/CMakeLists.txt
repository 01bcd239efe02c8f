gpuwatt_test(control_test gpuwatt_control)
target_compile_definitions(control_test PRIVATE DEFAULT_REFERENCE="${PROJECT_SOURCE_DIR}/../shared")
