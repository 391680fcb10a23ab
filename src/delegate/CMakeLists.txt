# What reads the child's messages, which is fuzzed.
keel_layer(link
  SOURCES channel/ring.cc channel/shared_memory.cc parent/arena.cc parent/link.cc
          parent/soundness.cc
  USES keel_abi keel_ir)
keel_see_headers(keel_link plugin)

add_library(keel_delegate SHARED
  api.cc cuda_driver.cc signature.cc
  child/callback_handler.cc child/card_watch.cc child/describe.cc child/handlers.cc
  child/host_routes.cc child/launch.cc child/objects.cc child/partitioner.cc child/profiling.cc
  child/reporter.cc child/server.cc child/store.cc child/variables.cc child/vendor_client.cc
  in_process/arguments.cc in_process/calls.cc in_process/cuda_guard.cc in_process/deadlines.cc
  in_process/events.cc in_process/execute.cc in_process/getters.cc in_process/handles.cc
  in_process/host_calls.cc in_process/passage.cc in_process/session.cc in_process/table.cc
  in_process/vendor.cc
  parent/backend.cc parent/buffer.cc parent/callbacks.cc parent/child.cc parent/client.cc
  parent/custom_calls.cc parent/host_copy.cc parent/host_transfers.cc parent/partitioners.cc
  parent/program.cc parent/questions.cc parent/supervisor.cc)
keel_unify(keel_delegate)
target_link_libraries(keel_delegate PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,keel_plugin> keel_import
                                            keel_link keel_proto absl::time)
set_target_properties(keel_delegate PROPERTIES EXPORT_NAME delegate_plugin)
keel_plugin_library(keel_delegate)

# The delegate finds it beside itself.
add_executable(keel_vendor child/main.cc)
keel_show_headers(keel_vendor PRIVATE)
keel_see_headers(keel_vendor abi plugin)
target_link_libraries(keel_vendor PRIVATE pjrt_headers ${CMAKE_DL_LIBS})
set_target_properties(keel_vendor PROPERTIES
  OUTPUT_NAME keel-vendor RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
if(CMAKE_CROSSCOMPILING_EMULATOR)
  # The emulator hands the programs that its guest starts to this machine's kernel.
  set_target_properties(keel_vendor PROPERTIES OUTPUT_NAME keel-vendor-emulated)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
  file(GENERATE OUTPUT ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/keel-vendor
       CONTENT "#!/bin/sh\nexec '${emulator}' \"$0-emulated\" \"$@\"\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endif()
add_dependencies(keel_delegate keel_vendor)
install(TARGETS keel_vendor RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT cpp)
install(TARGETS keel_vendor RUNTIME DESTINATION keel COMPONENT python EXCLUDE_FROM_ALL)

if(NOT KEEL_BUILD_TESTS)
  return()
endif()

add_library(test_vendor SHARED testing/vendor.cc)
keel_show_headers(test_vendor PRIVATE)
target_link_libraries(test_vendor PRIVATE keel_abi)
target_compile_definitions(test_vendor PRIVATE KEEL_CPU_PLUGIN="$<TARGET_FILE:keel>")
add_dependencies(test_vendor keel)

# Under the driver's own name, so in a folder where only the tests look.
add_library(test_driver SHARED testing/driver.cc)
set_target_properties(test_driver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/driver)

keel_test(delegate SOURCES cuda_guard_test.cc delegate_test.cc USES keel_api)
keel_test(isolation SOURCES isolation_test.cc USES keel_api)
foreach(test delegate_test isolation_test)
  add_dependencies(${test} keel_delegate test_driver test_vendor)
  target_compile_definitions(${test} PRIVATE
    KEEL_DELEGATE_PLUGIN="$<TARGET_FILE:keel_delegate>" KEEL_TEST_VENDOR="$<TARGET_FILE:test_vendor>")
endforeach()
set_tests_properties(delegate PROPERTIES ENVIRONMENT TEST_DRIVER=$<TARGET_FILE:test_driver>)
add_test(NAME cuda_guard_on_real_cards COMMAND delegate_test --gtest_filter=CudaGuard*)
set_tests_properties(cuda_guard_on_real_cards PROPERTIES SKIP_REGULAR_EXPRESSION "needs two cards")

add_subdirectory(testing/cuda)
