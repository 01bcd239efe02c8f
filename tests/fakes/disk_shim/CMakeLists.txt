# Built without the project's options: a preloaded library must not need a sanitizer's runtime.
add_library(disk_shim MODULE disk_shim.cpp)
set_target_properties(disk_shim PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
