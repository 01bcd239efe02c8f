# How the project's own targets are declared.

add_library(gpuwatt_options INTERFACE)
target_include_directories(gpuwatt_options INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated)
target_compile_definitions(gpuwatt_options INTERFACE _GLIBCXX_ASSERTIONS)
target_compile_options(
  gpuwatt_options INTERFACE -Wall -Wextra -Wshadow -Wno-missing-field-initializers -fstack-protector-strong
                            -ffunction-sections -fdata-sections $<$<BOOL:${GPUWATT_WERROR}>:-Werror>)
# When it optimises, GCC sees uninitialised reads in moves of std::variant and std::optional where there are none.
target_compile_options(gpuwatt_options INTERFACE $<$<AND:$<CXX_COMPILER_ID:GNU>,$<CONFIG:Release>>:-Wno-maybe-uninitialized>)
target_link_options(gpuwatt_options INTERFACE LINKER:--gc-sections,--as-needed,-z,relro,-z,now)
target_link_libraries(gpuwatt_options INTERFACE Threads::Threads)
if(GPUWATT_SANITIZE)
  target_compile_options(gpuwatt_options INTERFACE -fsanitize=${GPUWATT_SANITIZE} -fno-sanitize-recover=all
                                                   -fno-omit-frame-pointer)
  target_link_options(gpuwatt_options INTERFACE -fsanitize=${GPUWATT_SANITIZE})
endif()

# gpuwatt_library(TARGET [DEPENDENCY...]): a static library of every .cpp file in and below the current folder.
function(gpuwatt_library target)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC gpuwatt_options ${ARGN})
endfunction()

# gpuwatt_test(TARGET [DEPENDENCY...]): a GoogleTest program of every *_test.cpp file in the current folder.
function(gpuwatt_test target)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${target} ${sources})
  target_link_libraries(${target} PRIVATE gpuwatt_options GTest::gmock GTest::gtest_main ${ARGN})
  # Optimising assertions costs far more time than it saves.
  target_compile_options(${target} PRIVATE -O0)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(unit_tests ${target})
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST)
endfunction()

# gpuwatt_embed(TARGET NAME FILE): defines `std::string_view gpuwatt::embedded::NAME()` as FILE's bytes.
function(gpuwatt_embed target name file)
  get_filename_component(file ${file} ABSOLUTE)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded_${name}.cpp)
  add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DINPUT=${file} -DOUTPUT=${source} -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${file} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
