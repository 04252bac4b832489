/* One line for each table of ops. table.c includes this twice, with FAMILY defined. */
FAMILY(attention_ops)
FAMILY(convolution_ops)
FAMILY(elementwise_ops)
FAMILY(layout_ops)
FAMILY(matmul_ops)
FAMILY(normalisation_ops)
FAMILY(pooling_ops)
