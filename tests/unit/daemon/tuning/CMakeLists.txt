gpuwatt_test(tuning_test gpuwatt_tuning)
target_compile_definitions(tuning_test PRIVATE DEFAULT_REFERENCE="${PROJECT_SOURCE_DIR}/../shared"
                                               SPEED_TRACE="${CMAKE_CURRENT_SOURCE_DIR}/h200-speed.csv")
