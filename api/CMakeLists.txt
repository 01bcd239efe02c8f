gpuwatt_library(gpuwatt_api gpuwatt_accounting gpuwatt_notify gpuwatt_web Boost::boost prometheus-cpp::core
                OpenSSL::SSL)
gpuwatt_embed(gpuwatt_api openapi_json openapi.json)
# Asio's headers are slow to compile and touchy about their order, so they stay in one file of their own.
set_source_files_properties(http/server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Clang 14 cannot compile coroutines with this one of UBSan's checks.
set_source_files_properties(http/server.cpp PROPERTIES COMPILE_OPTIONS
                            $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
