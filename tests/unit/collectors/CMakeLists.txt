gpuwatt_test(collectors_test gpuwatt_collectors)
# Plain files cannot fail as a driver's do, so the tests stand between the collector and these two calls.
target_sources(collectors_test PRIVATE driver_spy.cpp)
target_link_options(collectors_test PRIVATE LINKER:--wrap=pread,--wrap=write)
target_compile_definitions(collectors_test PRIVATE DEFAULT_REFERENCE="${PROJECT_SOURCE_DIR}/../shared")
