gpuwatt_test(loadgen_test gpuwatt_loadgen)
target_compile_definitions(loadgen_test PRIVATE HIP_ON_CPU="$<TARGET_FILE:hip_on_cpu>"
                                                ROCBLAS_ON_CPU="$<TARGET_FILE:rocblas_on_cpu>")
add_dependencies(loadgen_test hip_on_cpu rocblas_on_cpu)
