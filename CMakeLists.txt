cmake_minimum_required(VERSION 3.22)
project(gpuwatt VERSION 0.3.0 DESCRIPTION "GPU telemetry and power-cap daemon" LANGUAGES C CXX)

option(GPUWATT_TESTS "Build the tests" ON)
option(GPUWATT_WERROR "Treat compiler warnings as errors" OFF)
set(GPUWATT_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 24)

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

foreach(folder common protocol collectors daemon/work daemon/tuning daemon/policy daemon/state daemon/history daemon/control daemon/accounting
               daemon/notify web api client tools/loadgen tools/measure tools/doctor tools/smi tools/slurm apps/gpuwattd
               apps/gpuwatt systemd)
  add_subdirectory(${folder})
endforeach()

if(GPUWATT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
