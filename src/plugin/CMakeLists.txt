find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

add_library(keel SHARED
  api.cc buffer_api.cc client.cc client_api.cc compiled.cc device_api.cc event_api.cc
  executable_api.cc ffi_api.cc hlo_stub.cc immortal_statics.cc inspection_api.cc job.cc keel_api.cc
  layouts_api.cc loaded_executable_api.cc open_clients.cc profiler_api.cc serialization.cc
  shapes.cc topology_api.cc trace_file.cc transfer_api.cc)
keel_unify(keel)
target_link_libraries(keel PRIVATE keel_abi keel_compile keel_import keel_library keel_net keel_report
                                   keel_runtime)
target_include_directories(keel SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_compile_definitions(keel PRIVATE KEEL_VERSION="${PROJECT_VERSION}")
set_target_properties(keel PROPERTIES EXPORT_NAME cpu_plugin)
keel_plugin_library(keel)
target_link_options(keel PRIVATE LINKER:--wrap=__cxa_atexit)

if(KEEL_BUILD_TESTS)
  set(programs ${CMAKE_CURRENT_BINARY_DIR}/programs)
  add_custom_command(
    OUTPUT ${programs}/step_8
    COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/testing/programs.py ${programs}
    DEPENDS testing/programs.py
    COMMENT "Serializing the plugin's test programs with jaxlib")
  add_custom_target(plugin_programs DEPENDS ${programs}/step_8)

  keel_test(plugin
    SOURCES api_test.cc injection_sweep_test.cc profiler_test.cc stress_test.cc
            testing/c_client.cc
    USES keel ffi_headers pjrt_headers Threads::Threads)
  add_dependencies(plugin_test plugin_programs)
  target_compile_definitions(plugin_test PRIVATE KEEL_TEST_PROGRAMS="${programs}")
  target_include_directories(plugin_test SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
endif()
