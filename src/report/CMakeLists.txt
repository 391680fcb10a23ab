keel_layer(report
  SOURCES explanation.cc explanation_page.cc plan_text.cc timeline.cc
  USES keel_compile keel_runtime PRIVATE_USES keel_proto)
