gpuwatt_test(work_test gpuwatt_work)
target_compile_definitions(work_test PRIVATE HOLDERS_TRACE="${CMAKE_CURRENT_SOURCE_DIR}/h200-holders.csv")
