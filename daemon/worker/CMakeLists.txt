add_library(board STATIC state/board.c)
target_link_libraries(board PUBLIC base)

aneb_sources(policies policy)
add_library(policy STATIC ${policies})
target_link_libraries(policy PUBLIC os)

aneb_sources(sources . evals placements)
add_library(worker STATIC ${sources} state/report.c state/worker.c)
target_link_libraries(worker PUBLIC board policy split_engine worker_messages)

aneb_program(aneb-worker main.c)
target_link_libraries(aneb-worker PRIVATE ane_engine build_id cpu_engine worker)
