"""Prints the FLOP/s of TensorFlow's matrix product on the CPU: matrix_rate.py DTYPE"""

import sys
import timeit

import tensorflow as tf

SIDE = 2048

with tf.device("CPU"):
    matrix = tf.random.normal((SIDE, SIDE), dtype=sys.argv[1])
    print(2 * SIDE**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=10)))
