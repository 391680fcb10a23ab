find_library(GLOO_LIBRARY gloo REQUIRED)

keel_layer(net
  SOURCES address.cc join.cc link.cc switchboard.cc
  USES keel_runtime
  PRIVATE_USES ${GLOO_LIBRARY} absl::time)
