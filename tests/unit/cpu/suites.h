/* One line for each test_NAME.c, which defines add_NAME_tests(). */
SUITE(attention)
SUITE(convolution)
SUITE(elementwise)
SUITE(layout)
SUITE(matmul)
SUITE(normalisation)
SUITE(pooling)
