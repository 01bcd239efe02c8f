gpuwatt_library(gpuwatt_loadgen gpuwatt_collectors)
foreach(kernel shared stream stage units_mma units_wmma units_portable matrix)
  gpuwatt_embed(gpuwatt_loadgen kernel_${kernel} kernels/${kernel}.hip)
endforeach()
