# Built without the project's options: a preloaded library must not need a sanitizer's runtime.
add_library(clock_shim MODULE clock_shim.cpp)
set_target_properties(clock_shim PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
