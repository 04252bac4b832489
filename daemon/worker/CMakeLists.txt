add_library(board STATIC board.c)
target_link_libraries(board PUBLIC base)

add_library(policy STATIC residency.c scheduler.c)
target_link_libraries(policy PUBLIC os)

add_library(worker STATIC
  compiler.c control.c dispatch.c eval.c lane.c loader.c meter.c plan.c program.c report.c step.c
  surface.c usage.c worker.c)
target_link_libraries(worker PUBLIC board policy split_engine worker_messages)

aneb_program(aneb-worker main.c)
target_link_libraries(aneb-worker PRIVATE ane_engine build_id cpu_engine worker)
