keel_layer(calls
  SOURCES connection.cc raw_client.cc
  USES keel_abi keel_ir PRIVATE_USES keel_proto)
target_include_directories(keel_calls PUBLIC ${PROJECT_SOURCE_DIR}/include)

add_library(keel_api OBJECT keel.cc)
target_link_libraries(keel_api PUBLIC keel_calls)

# What users link to. It shows nothing of Abseil, PJRT or Keel's layers.
add_library(keel_client SHARED $<TARGET_OBJECTS:keel_api>)
target_link_libraries(keel_client PRIVATE keel_calls)
target_include_directories(keel_client PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(keel_client PUBLIC cxx_std_17)
set_target_properties(keel_client PROPERTIES EXPORT_NAME keel SOVERSION 0)
install(TARGETS keel_client EXPORT Keel LIBRARY COMPONENT cpp INCLUDES DESTINATION include)

keel_test(client SOURCES client_test.cc USES keel_client Threads::Threads)
if(KEEL_BUILD_TESTS)
  add_dependencies(client_test keel)
endif()
