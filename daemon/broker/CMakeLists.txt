add_library(broker STATIC
  app.c blame.c broker.c cache_thread.c call.c child.c connection.c device.c evals.c health.c
  history.c importer.c lane.c listener.c load.c maintenance.c model.c placement.c plan.c quota.c
  requests.c resolve.c runner.c selection.c session.c settings.c status.c supervisor.c surface.c
  trace.c upload.c watchdog.c)
target_link_libraries(broker PUBLIC board build_id cache engine iosurface worker_messages system::uv)

aneb_program(anebd main.c)
target_link_libraries(anebd PRIVATE broker)
add_dependencies(anebd aneb-import aneb-worker)
