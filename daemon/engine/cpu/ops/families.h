/* One line for each table of ops. table.c includes this twice, with FAMILY defined. */
FAMILY(elementwise_ops)
FAMILY(layout_ops)
FAMILY(matmul_ops)
