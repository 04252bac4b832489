# The vector kernels are built once for each instruction set; kernels/choose_*.c picks at run time.
if(ANEB_CPU STREQUAL "x86")
  set(vector_sets avx512 avx2 sse2)
else()
  set(vector_sets neon)
endif()
set(avx2_options -mavx2 -mfma -mf16c)
set(avx512_options ${avx2_options} -mavx512f -mavx512vl -mavx512bw -mavx512dq)

file(GLOB_RECURSE ops CONFIGURE_DEPENDS ops/*.c)
file(GLOB plan CONFIGURE_DEPENDS plan/*.c)
file(GLOB vector_kernels CONFIGURE_DEPENDS kernels/vector_*.c)
add_library(cpu_engine STATIC ${ops} ${plan}
  kernels/chain.c kernels/choose_${ANEB_CPU}.c kernels/gemm.c kernels/maps.c
  kernels/platform.c kernels/platform_${ANEB_OS}.c kernels/view.c
  run/blocks.c run/constants.c run/engine.c run/eval.c run/flexible.c run/load.c run/pool.c
  run/store.c)
target_link_libraries(cpu_engine PUBLIC engine mil os ${CMAKE_DL_LIBS})
# Table rows and steps leave most of their fields at zero.
target_compile_options(cpu_engine PRIVATE -Wno-missing-field-initializers)

foreach(set ${vector_sets})
  add_library(cpu_${set} OBJECT ${vector_kernels})
  target_compile_options(cpu_${set} PRIVATE -ffp-contract=fast ${${set}_options})
  target_compile_definitions(cpu_${set} PRIVATE VECTOR_SET=${set}
                             LANES_HEADER="daemon/engine/cpu/kernels/lanes/lanes_${set}.h")
  target_sources(cpu_engine PRIVATE $<TARGET_OBJECTS:cpu_${set}>)
endforeach()
