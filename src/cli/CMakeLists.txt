keel_layer(npy SOURCES npy.cc USES keel_ir)

add_executable(keel_command
  check.cc checks.cc command_line.cc inspect.cc isolation.cc main.cc run.cc tiles.cc)
keel_unify(keel_command)
target_link_libraries(keel_command PRIVATE keel_api keel_import keel_npy)
keel_see_headers(keel_command plugin)
target_link_options(keel_command PRIVATE LINKER:--as-needed)
target_compile_definitions(keel_command PRIVATE KEEL_VERSION="${PROJECT_VERSION}")
set_target_properties(keel_command PROPERTIES
  OUTPUT_NAME keel EXPORT_NAME command RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS keel_command EXPORT Keel RUNTIME COMPONENT cpp)
install(TARGETS keel_command RUNTIME DESTINATION keel/bin COMPONENT python EXCLUDE_FROM_ALL)
