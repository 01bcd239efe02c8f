# Stand-ins for ROCm's runtime and compiler, and for rocBLAS, each in tests/NAME of the build folder.
foreach(name hip_on_cpu hip_on_cuda rocblas_on_cpu)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(${name} MODULE ${sources})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  # No sanitizer: they cannot follow the lanes' switching of stacks.
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi -Wno-unknown-pragmas
                                         -fno-strict-aliasing)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME amdhip64 LIBRARY_OUTPUT_DIRECTORY
                                                                ${PROJECT_BINARY_DIR}/tests/${name})
endforeach()
target_compile_options(hip_on_cpu PRIVATE -O2)
target_compile_options(rocblas_on_cpu PRIVATE -O2)
set_target_properties(rocblas_on_cpu PROPERTIES OUTPUT_NAME rocblas)
