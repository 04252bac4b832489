/* One line for each test_NAME.c, which defines add_NAME_tests(). */
SUITE(elementwise)
SUITE(layout)
SUITE(matmul)
