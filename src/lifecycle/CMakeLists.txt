keel_layer(lifecycle
  SOURCES alarm.cc clients.cc event.cc fork.cc gate.cc host_threads.cc injection.cc interrupt.cc
          thread_state.cc
  USES keel_base ${CMAKE_DL_LIBS})

keel_test(lifecycle SOURCES lifecycle_test.cc USES keel_lifecycle)
