import hashlib
import json
import threading

import numpy

matrix = numpy.random.default_rng(1).random((60, 60))
print(numpy.linalg.solve(matrix, matrix.sum(axis=1)).round(6).sum())
print(hashlib.sha256(numpy.fft.fft2(matrix).tobytes()).hexdigest())
print(json.dumps(numpy.sort(matrix, axis=None)[:5].tolist()))
try:
    numpy.linalg.inv(numpy.zeros((3, 3)))
except numpy.linalg.LinAlgError as error:
    print(error)
worker = threading.Thread(target=lambda: print(numpy.linalg.svd(matrix)[1][0].hex()))
worker.start()
worker.join()
