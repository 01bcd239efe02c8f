gpuwatt_test(measure_test gpuwatt_measure)
target_compile_definitions(measure_test PRIVATE TABLES="${PROJECT_SOURCE_DIR}/tests/tables")

add_executable(replay_progress replay.cpp)
target_link_libraries(replay_progress PRIVATE gpuwatt_options gpuwatt_measure)
set_target_properties(replay_progress PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
